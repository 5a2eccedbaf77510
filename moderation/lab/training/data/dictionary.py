"""Chinese words that the corpus may lack, from jieba's dictionary."""

from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

from moderation.text.words import is_han


def chinese_words() -> Counter[str]:
    """Those of several characters, with how often they are used."""
    # Importing jieba would only add its start-up and its warnings.
    path = Path(str(distribution("jieba").locate_file("jieba/dict.txt")))
    entries = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    return Counter({w: int(uses) for w, uses, _ in entries if w[1:] and all(map(is_han, w))})
