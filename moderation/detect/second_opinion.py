"""Compact pretrained transformers, one a language, for the windows that the fast network doubts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tokenizers import Tokenizer

from moderation.detect.bundle import Bundle, second_opinion_files
from moderation.detect.runtime import Floats, open_network, thread_count
from moderation.domain.verdicts import Language
from moderation.text.words import is_han, is_latin


class Reader:
    def __init__(self, network: bytes, tokenizer: bytes, threads: int = 1) -> None:
        self._network = open_network(network, threads)
        self._tokenizer = Tokenizer.from_buffer(tokenizer)

    def read(self, keys: Sequence[str]) -> Floats:
        # One text a run: 8-bit activations are scaled by their whole batch, so that in a larger
        # one a post's neighbours would move its score.
        pieces = np.array([self._tokenizer.encode(" ".join(keys)).ids])
        logits: Floats = self._network.run(None, {"pieces": pieces})[0][0]
        return logits


class SecondOpinions:
    def __init__(self, model: Bundle, threads: int | None) -> None:
        self._threads = thread_count(threads)
        self._readers: dict[Language, Reader] = {}
        for language in Language:
            network, tokenizer = second_opinion_files(language)
            if network in model.manifest.files:
                self._readers[language] = Reader(model.read(network), model.read(tokenizer))

    def ask(self, windows: Sequence[tuple[Sequence[str], Floats]]) -> list[Floats | None]:
        """Logits for each window, given its words and the fast network's evidence for them."""
        if min(len(windows), self._threads) <= 1:
            return [self._opinion(*window) for window in windows]
        # One short text cannot keep several cores busy, so each core takes texts of its own.
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(lambda window: self._opinion(*window), windows))

    def _opinion(self, keys: Sequence[str], evidence: Floats) -> Floats | None:
        """A mixed window goes to the reader of most of its words and to that of its worst one."""
        chinese = sum(map(is_han, keys)) > sum(map(is_latin, keys))
        worst = keys[int(evidence.argmax())]
        opinions = []
        if (chinese or is_han(worst)) and (reader := self._readers.get(Language.CHINESE)):
            opinions.append(reader.read(keys))
        if (not chinese or is_latin(worst)) and (reader := self._readers.get(Language.ENGLISH)):
            opinions.append(reader.read([key for key in keys if not is_han(key)]))
        return max(opinions, key=lambda logits: logits[0], default=None)
