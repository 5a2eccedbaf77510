"""`moderation check`."""

import sys
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from moderation.domain.errors import InputError
from moderation.domain.verdicts import Verdict


def check(
    texts: Annotated[list[str] | None, typer.Argument(help="The texts to judge.")] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="JSON Lines (.jsonl), or one text a line; - is standard input."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a verdict.")] = False,
    community: Annotated[str, typer.Option(help="Apply this community's rules.")] = "",
    channel: Annotated[str, typer.Option(help="And those of this channel in it.")] = "",
) -> None:
    """Judge texts, with no database or broker."""
    from pydantic import TypeAdapter

    from moderation.cli.display import show_verdict
    from moderation.detect.moderator import Moderator
    from moderation.lab.rows import read_rows

    if bool(texts) == bool(file):
        raise InputError("give either texts to judge or --file FILE")
    judged, shown = tee((row.text for row in read_rows(file)) if file else texts or ())
    to_json = TypeAdapter(Verdict).dump_json
    verdicts = Moderator().stream(judged, community=community, channel=channel)
    for verdict, text in zip(verdicts, shown, strict=True):
        if as_json:
            sys.stdout.buffer.write(to_json(verdict) + b"\n")
        else:
            show_verdict(text, verdict)
