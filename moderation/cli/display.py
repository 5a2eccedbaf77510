"""A verdict for a person at a terminal."""

import regex
from rich import get_console
from rich.text import Text

from moderation.domain.verdicts import Action, SpanKind, Verdict

_COLOURS = {Action.ALLOW: "green", Action.REVIEW: "yellow", Action.BLOCK: "red"}
_SPAN_STYLES = {SpanKind.DISGUISE: "underline", SpanKind.EVIDENCE: "bold red"}
_MARGIN = " " * 14
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]")


def show_verdict(text: str, verdict: Verdict) -> None:
    post = Text(printable(text))
    for span in verdict.spans:
        post.stylize(_SPAN_STYLES[span.kind], span.start, span.end)
    action = (f"{verdict.action:<8}", f"bold {_COLOURS[verdict.action]}")
    shown = Text.assemble(action, f"{verdict.score:.2f}  ", post)
    notes = [f"reads as: {printable(verdict.restored)}"] if verdict.restored != text else []
    notes += verdict.reasons
    if verdict.vote_ratio is not None:
        notes.append(f"vote ratio {verdict.vote_ratio:.2f}")
    for note in notes:
        shown.append(f"\n{_MARGIN}{note}", "dim")
    get_console().print(shown, soft_wrap=True)


def printable(text: str) -> str:
    """A post must not be able to move the cursor or recolour the terminal. Positions are kept."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)
