"""Compact pretrained transformers, one a language, for the windows that the fast network doubts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from moderation.detect.bundle.folder import Bundle
from moderation.detect.bundle.names import second_opinion_files
from moderation.detect.runtime import Floats, Network
from moderation.domain.verdicts import Language
from moderation.text.words import is_han, is_latin


def to_pieces(
    tokenizer: Tokenizer, keys: Sequence[str], disguised: Sequence[bool]
) -> NDArray[np.int64]:
    """Two rows: the ids of the words' pieces, and 1 for each piece of a disguised word."""
    pieces = tokenizer.encode(keys, is_pretokenized=True)
    return np.array([pieces.ids, [at is not None and disguised[at] for at in pieces.word_ids]])


class Reader:
    def __init__(self, network: bytes, tokenizer: bytes) -> None:
        self._network = Network(network)
        self._tokenizer = Tokenizer.from_buffer(tokenizer)

    def read(self, keys: Sequence[str], disguised: Sequence[bool]) -> Floats:
        # One text a run: 8-bit activations are scaled by their whole batch, so that in a larger
        # one a post's neighbours would move its score.
        pieces, marks = to_pieces(self._tokenizer, keys, disguised)[:, None]
        logits: Floats = self._network(pieces=pieces, marks=marks)[0][0]
        return logits


class SecondOpinions:
    def __init__(self, model: Bundle) -> None:
        self._readers: dict[Language, Reader] = {}
        for language in Language:
            network, tokenizer = second_opinion_files(language)
            if network in model.manifest.files:
                self._readers[language] = Reader(model.read(network), model.read(tokenizer))

    def ask(self, keys: Sequence[str], disguised: Sequence[bool], worst: str) -> Floats | None:
        """A mixed window goes to the reader of most of its words and to that of its worst one."""
        han = list(map(is_han, keys))
        chinese = sum(han) > sum(map(is_latin, keys))
        opinions = []
        if (chinese or is_han(worst)) and (reader := self._readers.get(Language.CHINESE)):
            opinions.append(reader.read(keys, disguised))
        if (not chinese or is_latin(worst)) and (reader := self._readers.get(Language.ENGLISH)):
            places = [place for place in range(len(keys)) if not han[place]]
            opinions.append(
                reader.read([keys[at] for at in places], [disguised[at] for at in places])
            )
        return max(opinions, key=lambda logits: logits[0], default=None)
