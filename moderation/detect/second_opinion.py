"""Compact pretrained transformers, one a language, for the windows that the fast network doubts."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from moderation.detect.bundle import Bundle, second_opinion_files
from moderation.detect.runtime import Floats, Network, open_network
from moderation.domain.verdicts import Language
from moderation.text.words import is_han, is_latin


class SecondOpinions:
    def __init__(self, model: Bundle, threads: int | None) -> None:
        self._readers: dict[Language, tuple[Network, Tokenizer]] = {}
        for language in Language:
            weights, tokenizer = second_opinion_files(language)
            if weights in model.manifest.files:
                self._readers[language] = (
                    open_network(model.read(weights), threads),
                    Tokenizer.from_buffer(model.read(tokenizer)),
                )

    def ask(self, windows: Sequence[tuple[Sequence[str], Floats]]) -> list[Floats | None]:
        """Logits for each window, given its words and the fast network's evidence for them."""
        return [self._opinion(*window) for window in windows]

    def _opinion(self, keys: Sequence[str], evidence: Floats) -> Floats | None:
        """A mixed window goes to the reader of most of its words and to that of its worst one."""
        chinese = sum(map(is_han, keys)) > sum(map(is_latin, keys))
        worst = keys[int(evidence.argmax())]
        opinions = []
        if (chinese or is_han(worst)) and Language.CHINESE in self._readers:
            opinions.append(self._read(Language.CHINESE, keys))
        if (not chinese or is_latin(worst)) and Language.ENGLISH in self._readers:
            opinions.append(self._read(Language.ENGLISH, [k for k in keys if not is_han(k)]))
        return max(opinions, key=lambda logits: logits[0], default=None)

    def _read(self, language: Language, keys: Sequence[str]) -> Floats:
        # One text a run: 8-bit activations are scaled by their whole batch, so that in a larger
        # one a post's neighbours would move its score.
        network, tokenizer = self._readers[language]
        pieces = np.array([tokenizer.encode(" ".join(keys)).ids])
        logits: Floats = network.run(None, {"pieces": pieces})[0][0]
        return logits
