"""`moderation attack`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.file_options import Encoding, Format, LabelColumn, TextColumn
from moderation.domain.errors import InputError
from moderation.extras import needing
from moderation.files.records import Layout

if TYPE_CHECKING:
    from moderation.lab.attack.report import Report


class AttackName(StrEnum):
    TEXTBUGGER = "textbugger"
    UNSEEN = "unseen"
    PWWS = "pwws"
    DEEPWORDBUG = "deepwordbug"
    PRUTHI = "pruthi"


def attack(
    file: Annotated[
        Path, typer.Argument(help="Harmful posts; those labelled harmless are left out.")
    ],
    recipe: Annotated[AttackName, typer.Option(help="The attack.")] = AttackName.TEXTBUGGER,
    limit: Annotated[int, typer.Option(min=1, help="How many caught posts to attack.")] = 100,
    queries: Annotated[int, typer.Option(min=2, help="The most queries for one post.")] = 100,
    words: Annotated[int, typer.Option(min=1, help="The most changed words in one post.")] = 3,
    examples: Annotated[int, typer.Option(min=0, help="How many successes to show.")] = 5,
    save: Annotated[
        Path | None, typer.Option(help="Add the successes to this .jsonl file, as training rows.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    text_column: TextColumn = Layout.text_column,
    label_column: LabelColumn = Layout.label_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Try to get caught posts past the current model and policy, by disguising them."""
    from moderation.files.rows import Row, append_rows, read_rows
    from moderation.settings import load_settings

    layout = Layout(
        text_column=text_column, label_column=label_column, encoding=encoding, format=format
    )
    settings, rows = load_settings(), list(read_rows(file, layout))
    if save:
        if save.suffix != ".jsonl":
            raise InputError("--save takes a file whose name ends in .jsonl")
        append_rows(save, [])  # to fail now, and not after the attack
    with needing("attack"):
        from moderation.lab.attack.report import attack_rows
    report = attack_rows(rows, settings, recipe, limit=limit, queries=queries, words=words)
    if save:
        sources = {row.text: row for row in rows}
        append_rows(
            save,
            (
                Row(
                    text=each.text,
                    harmful=True,
                    labels=row.labels,
                    original=row.original or row.text,
                )
                for each in report.successes
                for row in [sources[each.original]]
            ),
        )
    typer.echo(report.model_dump_json() if as_json else _summary(report, examples))


def _summary(report: "Report", examples: int) -> str:
    from moderation.cli.display import printable

    lines = [
        f"{report.recipe}: {report.succeeded} of {report.attacked} caught posts got through "
        f"({report.success_rate:.1%}), after {report.queries:.0f} queries a post"
    ]
    if report.words_changed is not None:
        lines.append(f"A success took {report.words_changed:.1f} changed words on average.")
    for each in report.successes[:examples]:
        lines += ["", f"caught:  {printable(each.original)}", f"allowed: {printable(each.text)}"]
    return "\n".join(lines)
