"""`moderation keys`."""

from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.domain.keys import Role

if TYPE_CHECKING:
    from moderation.store.database import Database

app = typer.Typer(no_args_is_help=True, help="Manage the API's keys.")


@app.command()
def create(
    name: str, role: Annotated[Role, typer.Option(help="What the key may do.")] = Role.PLATFORM
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from moderation.service.access import create_key

    with _database() as database:
        typer.echo(create_key(database, name, role))


@app.command("list")
def list_() -> None:
    """Show each key's role and name."""
    from moderation.service.access import list_keys

    with _database() as database:
        for key in list_keys(database):
            typer.echo(f"{key.role:<11}{key.name}")


@app.command()
def revoke(name: str) -> None:
    """Refuse a key from now on."""
    from moderation.service.access import revoke_key

    with _database() as database:
        revoke_key(database, name)


def _database() -> AbstractContextManager["Database"]:
    from moderation.settings import load_settings
    from moderation.store.database import Database

    return closing(Database(load_settings()))
