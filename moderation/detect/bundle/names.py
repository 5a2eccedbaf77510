"""The names of a bundle's files."""

from moderation.domain.verdicts import Language

MANIFEST = "manifest.json"
VOCABULARY = "vocabulary.json"
READINGS = "readings.npz"
WORD_PAIRS = "word-pairs.npz"
RESTORER = "restorer.onnx"
TRANSLATOR_ENCODER = "translator-encoder.onnx"
TRANSLATOR_DECODER = "translator-decoder.onnx"
CLASSIFIER = "classifier.onnx"
CORRECTION = "correction.npz"  # only an adapted bundle has it


def second_opinion_files(language: Language) -> tuple[str, str]:
    """The network and its tokenizer."""
    return f"second-opinion-{language}.onnx", f"second-opinion-{language}.json"


def linear_file(language: Language) -> str:
    return f"linear-{language}.npz"


FILES = (
    *(
        VOCABULARY,
        READINGS,
        WORD_PAIRS,
        RESTORER,
        TRANSLATOR_ENCODER,
        TRANSLATOR_DECODER,
        CLASSIFIER,
    ),
    *(name for language in Language for name in second_opinion_files(language)),
    *map(linear_file, Language),
)
