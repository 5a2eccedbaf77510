"""`moderation export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.service.database import chosen_communities, opened_database

if TYPE_CHECKING:
    from moderation.files.rows import Row

Communities = Annotated[
    list[str] | None, typer.Option(help="Only this community's decisions; repeat it for several.")
]


def export(
    out: Annotated[
        Path | None, typer.Option(help="A new .csv or .jsonl file; by default, standard output.")
    ] = None,
    community: Communities = None,
) -> None:
    """Write the moderators' decisions as a labelled file, which `train` and `evaluate` read."""
    from moderation.files.results import write_rows

    rows = stored_rows(community)
    if out:
        write_rows(out, decisions := list(rows))
        typer.echo(f"Wrote {len(decisions):,} decisions to {out}")
        return
    for row in rows:
        typer.echo(row.as_json().encode())


def stored_rows(communities: list[str] | None) -> Iterator["Row"]:
    from moderation.lab.reviews import reviewed_rows

    with opened_database() as database:
        yield from reviewed_rows(database, chosen_communities(database, communities))
