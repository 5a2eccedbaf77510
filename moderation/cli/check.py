"""`moderation check`."""

import sys
from itertools import tee
from pathlib import Path
from typing import Annotated

import typer

from moderation.cli.file_options import Encoding, Format, TextColumn
from moderation.domain.errors import InputError
from moderation.domain.verdicts import Verdict
from moderation.files.records import Layout


def check(
    texts: Annotated[list[str] | None, typer.Argument(help="The texts to judge.")] = None,
    file: Annotated[
        Path | None,
        typer.Option(help="JSON Lines, CSV, TSV, xlsx, or one text a line; - is standard input."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a verdict.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the verdicts beside the input's columns: .csv or .jsonl."),
    ] = None,
    community: Annotated[str, typer.Option(help="Apply this community's rules.")] = "",
    channel: Annotated[str, typer.Option(help="And those of this channel in it.")] = "",
    author: Annotated[str | None, typer.Option(help="Their author, who may be exempt.")] = None,
    text_column: TextColumn = Layout.text_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Judge texts, with no database or broker."""
    from pydantic import TypeAdapter

    from moderation.cli.display import show_verdict
    from moderation.detect.moderator import Moderator
    from moderation.files.results import write_results
    from moderation.files.rows import read_posts

    if bool(texts) == bool(file):
        raise InputError("give either texts to judge or --file FILE")
    layout = Layout(text_column=text_column, encoding=encoding, format=format)
    judged, shown = tee(
        read_posts(file, layout) if file else ((t, {"text": t}) for t in texts or ())
    )
    verdicts = Moderator().stream(
        (text for text, _ in judged), community=community, channel=channel, author=author
    )
    results = zip(verdicts, shown, strict=True)
    if out:
        write_results(out, ((record, verdict) for verdict, (_, record) in results))
        return
    to_json = TypeAdapter(Verdict).dump_json
    for verdict, (text, _) in results:
        if as_json:
            sys.stdout.buffer.write(to_json(verdict) + b"\n")
        else:
            show_verdict(text, verdict)
