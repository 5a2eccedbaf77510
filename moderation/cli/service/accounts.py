"""`moderation keys` and `moderation users`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.service.database import opened_database
from moderation.domain.callers import CallerKind, Grant, Role
from moderation.domain.errors import InputError
from moderation.domain.posts import storable

if TYPE_CHECKING:
    from moderation.store.database import Database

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
        typer.echo(create_key(database, name, _grant(database, role, community)))


@users.command()
def invite(role: _Role = Role.MODERATOR, community: _Communities = None) -> None:
    """Print a link that makes one user. It works for two days, and starts with `public_url`."""
    from moderation.service.accounts import invitations

    with opened_database(upgrading=True) as database:
        _print_link(invitations.invite(database, _grant(database, role, community)))


@users.command()
def reset(name: str) -> None:
    """Print a link at which a user chooses a new password. It works once, for two days."""
    from moderation.service.accounts import invitations

    with opened_database() as database:
        _print_link(invitations.reset_password(database, name))


@users.command()
def edit(
    name: str,
    role: Annotated[Role | None, typer.Option(help="What they may do from now on.")] = None,
    community: _Communities = None,
    all_communities: Annotated[
        bool, typer.Option("--all-communities", help="Confine them no longer.")
    ] = False,
) -> None:
    """Change a user's role or communities. What you do not give stays as it is."""
    from moderation.service.accounts import access

    if community and all_communities:
        raise InputError("give --community or --all-communities, not both")
    with opened_database() as database:
        with database.reading() as db:
            user = access.named(db, CallerKind.USER, name)
        grant = _grant(database, role or user.role, community)
        if not (community or all_communities):
            grant = replace(grant, communities=user.communities)
        access.change_access(database, name, grant)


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


def _grant(database: "Database", role: Role, communities: list[str] | None) -> Grant:
    """A community may be named before its first post, so a new name is only pointed out."""
    from moderation.service.accounts.communities import known_communities
    from moderation.settings import load_settings

    settings, names = load_settings(), tuple(dict.fromkeys(map(storable, communities or ())))
    known = known_communities(database, settings, settings.policy)
    for name in names:
        if name not in known:
            known.refuse_slip(name)
            typer.echo(f"No post has come from a community named {name!r} yet.", err=True)
    return Grant(role=role, communities=names or None)


def _print_link(token: str) -> None:
    from moderation.settings import load_settings
    from moderation.web.console.addresses import invitation_link

    typer.echo(invitation_link(load_settings().address(""), token))
