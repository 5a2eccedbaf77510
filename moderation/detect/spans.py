"""Point at the stretches of the original text that a verdict rests on."""

from collections.abc import Iterable, Sequence

from moderation.detect.classify.classifier import Assessment
from moderation.detect.restore.restoration import Restoration
from moderation.domain.verdicts import Span, SpanKind
from moderation.text.fold import Folded

_TELLING = -1.0  # the evidence logit from which a word is pointed at


def evidence_in(restoration: Restoration, windows: Sequence[Assessment]) -> list[tuple[int, int]]:
    """The telling words of each window, or at least its most telling one."""
    return [
        (word.start, word.end)
        for window in windows
        for least in [min(_TELLING, window.evidence.max())]
        for word, evidence in zip(
            restoration.words[window.places], window.evidence.tolist(), strict=True
        )
        if evidence >= least
    ]


def spans_of(
    folded: Folded, stretches: Iterable[tuple[int, int]], kind: SpanKind
) -> tuple[Span, ...]:
    """Stretches of the folded text as spans of the original, joined where they touch."""
    return joined_spans((folded.origin(*stretch) for stretch in stretches), kind)


def joined_spans(stretches: Iterable[tuple[int, int]], kind: SpanKind) -> tuple[Span, ...]:
    merged: list[list[int]] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return tuple(Span(start=start, end=end, kind=kind) for start, end in merged)


def masked(text: str, spans: Iterable[Span]) -> str:
    signs = list(text)
    for span in spans:
        signs[span.start : span.end] = "*" * len(signs[span.start : span.end])
    return "".join(signs)
