"""`moderation keys` and `moderation users`."""

from typing import Annotated

import typer

from moderation.cli.service.database import opened_database
from moderation.domain.callers import CallerKind, Grant, Role

keys = typer.Typer(no_args_is_help=True, help="Manage the API's keys.")
users = typer.Typer(no_args_is_help=True, help="Manage the console's users.")

_Role = Annotated[Role, typer.Option(help="What they may do.")]
_Communities = Annotated[
    list[str] | None, typer.Option(help="Confine them to this community; repeat it for several.")
]


@keys.command()
def create(name: str, role: _Role = Role.PLATFORM, community: _Communities = None) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from moderation.service.accounts.access import create_key

    with opened_database(upgrading=True) as database:
        typer.echo(create_key(database, name, _grant(role, community)))


@users.command()
def invite(role: _Role = Role.MODERATOR, community: _Communities = None) -> None:
    """Print a link that makes one user. It works for two days, and starts with `public_url`."""
    from moderation.service.accounts import sign_in
    from moderation.settings import load_settings
    from moderation.web.console.pages.account import invitation_link

    with opened_database(upgrading=True) as database:
        invitation = sign_in.invite(database, _grant(role, community))
    typer.echo(invitation_link(load_settings().address(""), invitation))


def _add_listing_and_revoking(group: typer.Typer, kind: CallerKind) -> None:
    @group.command("list")
    def list_() -> None:
        """Show each one's role, name and communities."""
        from moderation.service.accounts.access import list_callers

        with opened_database() as database:
            for caller in list_callers(database, kind):
                where = f"  (in {', '.join(caller.communities)})" if caller.communities else ""
                typer.echo(f"{caller.role:<11}{caller.name}{where}")

    @group.command()
    def revoke(name: str) -> None:
        """Refuse one from now on."""
        from moderation.service.accounts import access

        with opened_database() as database:
            access.revoke(database, kind, name)


_add_listing_and_revoking(keys, CallerKind.KEY)
_add_listing_and_revoking(users, CallerKind.USER)


def _grant(role: Role, communities: list[str] | None) -> Grant:
    return Grant(role=role, communities=tuple(communities) if communities else None)
