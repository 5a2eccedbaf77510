"""`moderation evaluate`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.file_options import Encoding, Format, LabelColumn, TextColumn
from moderation.files.records import Layout

if TYPE_CHECKING:
    from moderation.lab.evaluate import Report


def evaluate(
    files: Annotated[list[Path], typer.Argument(help="Labelled files.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a file.")] = False,
    text_column: TextColumn = Layout.text_column,
    label_column: LabelColumn = Layout.label_column,
    encoding: Encoding = Layout.encoding,
    format: Format = None,
) -> None:
    """Measure the current model and policy on labelled files."""
    from moderation.detect.moderator import Moderator
    from moderation.lab.evaluate import evaluate_file

    moderator = Moderator()
    layout = Layout(
        text_column=text_column, label_column=label_column, encoding=encoding, format=format
    )
    reports = (evaluate_file(moderator, path, layout) for path in files)
    if as_json:
        for report in reports:
            typer.echo(report.model_dump_json())
    else:
        _show(reports)


def _show(reports: Iterable["Report"]) -> None:
    from rich import box, get_console
    from rich.table import Column, Table
    from rich.text import Text

    headings = ["Rows", "ROC AUC", "Caught", "Wrongly\nflagged", "Wrongly\nblocked"]
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    table = Table(Column("File", overflow="fold"), "Label", *columns, box=box.SIMPLE_HEAD)
    notes = []
    for report in reports:
        name = Path(report.file).name
        overall = {"harmful": report} if report.rows else {}
        for row, (label, figures) in enumerate({**overall, **report.categories}.items()):
            shares = (figures.caught, figures.wrongly_flagged, figures.wrongly_blocked)
            table.add_row(
                Text("" if row else name),
                label,
                f"{figures.rows:,}",
                "-" if figures.auc is None else f"{figures.auc:.3f}",
                *("-" if share is None else f"{share:.1%}" for share in shares),
            )
        if report.unassessed:
            notes.append(f"{name}: the model does not assess {', '.join(report.unassessed)}")
        if errors := report.restoration:
            notes.append(f"{name}: restoring leaves {errors.after:,} of {errors.before:,} errors")
    if table.rows:
        get_console().print(table)
    for note in notes:
        typer.echo(note)
