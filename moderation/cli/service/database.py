"""The commands that look after the database, and the way that others open it."""

from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.domain.errors import InputError

if TYPE_CHECKING:
    from moderation.store.database import Database


def opened_database(*, upgrading: bool = False) -> AbstractContextManager["Database"]:
    """Only a command that can be an installation's first one creates or upgrades it."""
    from moderation.settings import load_settings
    from moderation.store.database import Database, Opening

    return closing(Database(load_settings(), Opening.UPGRADING if upgrading else Opening.CURRENT))


def chosen_communities(database: "Database", names: list[str] | None) -> tuple[str, ...] | None:
    """A mistyped name would give a confident, empty answer."""
    from moderation.service.accounts.communities import known_communities
    from moderation.settings import load_settings

    if not names:
        return None
    settings = load_settings()
    known = known_communities(database, settings, settings.policy)
    for name in names:
        known.refuse_slip(name)
    return tuple(names)


def migrate() -> None:
    """Create or upgrade the tables, and stop. `serve` and `worker` do it too."""
    with opened_database(upgrading=True):
        typer.echo("The database is up to date.")


def backup(file: Annotated[Path, typer.Argument(help="The file to make.")]) -> None:
    """Copy the whole database, as it is, to a file. The service can keep running."""
    from moderation.settings import load_settings
    from moderation.store.backup import back_up
    from moderation.store.database import Database, Opening

    with closing(Database(load_settings(), Opening.AS_IT_IS)) as database:
        database.require_tables()
        typer.echo(f"Saved {back_up(database, file):,} posts.")


def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or an embedded database's file.")],
) -> None:
    """Fill a new database, SQLite or PostgreSQL, from a backup."""
    from moderation.store import backup

    with opened_database(upgrading=True) as database:
        typer.echo(f"Restored {backup.restore(file, database):,} posts.")


def erase(
    author: Annotated[str, typer.Argument(help="The author, as the posts name them.")],
    community: Annotated[str, typer.Option(help="The posts' community, if they have one.")] = "",
    all_communities: Annotated[
        bool, typer.Option("--all-communities", help="Wherever an author has this name.")
    ] = False,
) -> None:
    """Erase an author's texts for good. Verdicts, decisions and the audit log stay."""
    from moderation.cli.display import printable
    from moderation.domain.posts import storable
    from moderation.service.erase import erase_author

    communities = None if all_communities else (storable(community),)
    with opened_database() as database:
        done = erase_author(database, storable(author), communities)
    typer.echo(f"Texts erased: {done.erased:,}.")
    for name, texts in done.elsewhere.items():
        place = f"the community {printable(name)}" if name else "no community"
        typer.echo(f"Not erased: {texts:,} in {place}. Name its --community, or --all-communities.")
    _show_left(done.left)


def compact() -> None:
    """Rewrite SQLite's file, to clear all traces of erased texts. New posts wait meanwhile."""
    from moderation.store.scrub import scrub

    with opened_database() as database:
        if not database.file:
            raise InputError("this is for SQLite; in PostgreSQL, run VACUUM FULL")
        left = scrub(database, at_any_size=True)
    _show_left(left)
    if left:
        raise typer.Exit(1)
    typer.echo("The database's files hold no erased text.")


def _show_left(places: list[str]) -> None:
    for place in places:
        typer.echo(f"Left: {place}.")
