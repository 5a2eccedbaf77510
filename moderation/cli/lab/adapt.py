"""Adaptation at a terminal: its progress, and its report."""

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from moderation.cli.service.database import opened_database

if TYPE_CHECKING:
    from moderation.files.rows import Row
    from moderation.lab.adapt.compare import Report

_POSTS_SHOWN = 8
_CHARACTERS_SHOWN = 60


def adapt_and_report(rows: Iterable["Row"], out: Path, from_reviews: bool) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from moderation.lab.adapt.pipeline import adapt, report_path
    from moderation.settings import load_settings

    settings = load_settings()
    if from_reviews:
        from moderation.service.policy.live import policy_in_force

        with opened_database() as database:
            policy = policy_in_force(database, settings.policy)
        settings = settings.model_copy(update={"policy": policy})
    with Progress(console=Console(stderr=True)) as bar:
        report = adapt(
            rows, out, settings, lambda items, stage: bar.track(items, description=stage)
        )
    _show(report)
    typer.echo(f"\nWrote bundle {report.new_version}. The whole report is {report_path(out)}")
    typer.echo(f"To try it on live posts: moderation model shadow {shlex.quote(str(out))}")


def _show(report: "Report") -> None:
    from rich import box, get_console
    from rich.table import Column, Table

    from moderation.cli.display import printable

    headings = ["Your rows\nold", "\nnew", "General posts\nold", "\nnew"]
    table = Table("", *(Column(each, justify="right") for each in headings), box=box.SIMPLE_HEAD)
    for own, (_, *general) in zip(report.held_back.table(), report.general.table(), strict=True):
        table.add_row(*own, *general)
    get_console().print(table)
    changed = report.held_back.changed
    typer.echo(f"Held-back posts whose verdict changed: {len(changed):,}")
    for row, old, new in changed[:_POSTS_SHOWN]:
        label, text = "harmful" if row.harmful else "harmless", row.text[:_CHARACTERS_SHOWN]
        typer.echo(f"  {old.action:>6} to {new.action:<6}  {label:<8}  {printable(text)}")
    typer.echo("\n" + "\n".join(report.notes()))
    typer.secho(report.conclusion, bold=True)
