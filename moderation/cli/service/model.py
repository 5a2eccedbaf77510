"""`moderation model`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.service.database import opened_database
from moderation.domain.errors import InputError

if TYPE_CHECKING:
    from moderation.service.models.rollout import Rollout

model = typer.Typer(no_args_is_help=True, help="Try, promote and roll back the service's model.")

_Folder = Annotated[Path | None, typer.Argument(help="A bundle's folder.")]


@model.command()
def status() -> None:
    """Show the model in force, the earlier ones, and how the candidate fares."""
    from moderation.detect.bundle.folder import Bundle
    from moderation.service.models import rollout
    from moderation.settings import load_settings

    with opened_database() as database:
        found = rollout.status(database)
    models = [
        f"{m.version}  promoted {m.since:%Y-%m-%d %H:%M} UTC" for m in found.deployments.promoted
    ]
    in_force, *earlier = *models, f"{Bundle(load_settings().model).version}  configured"
    lines = [f"in force   {in_force}", *(f"before it  {each}" for each in earlier)]
    if (candidate := found.deployments.candidate) and (figures := found.figures):
        lines += [
            f"in shadow  {candidate.version}  disagrees on "
            f"{sum(figures.changes.values()):,} of {figures.posts:,} posts",
            *(f"  {did} to {would}: {n:,}" for (did, would), n in figures.changes.items()),
        ]
        if figures.decided:
            nearer = f"{figures.candidate_nearer:,} of {figures.decided:,}"
            lines.append(f"  nearer to the moderators' decision in {nearer}")
    typer.echo("\n".join(lines))


@model.command()
def shadow(
    folder: _Folder = None,
    stop: Annotated[bool, typer.Option("--stop", help="Drop the candidate.")] = False,
) -> None:
    """Let a candidate judge live posts too, with no effect on them."""
    from moderation.detect.bundle.folder import Bundle

    if bool(folder) == stop:
        raise InputError("give either a bundle's folder or --stop")
    with _rollout() as rollout:
        if stop:
            typer.echo(f"Model {rollout.end_shadow()} has left the shadow.")
            return
        rollout.shadow(bundle := Bundle(folder))
    typer.echo(f"Model {bundle.version} is in the shadow. The console's Model page compares it.")


@model.command()
def promote(folder: _Folder = None) -> None:
    """Put a bundle in force, in the service and every worker: by default, the candidate."""
    from moderation.detect.bundle.folder import Bundle

    with _rollout() as rollout:
        typer.echo(f"Model {rollout.promote(Bundle(folder) if folder else None)} is in force.")


@model.command()
def rollback() -> None:
    """Go back to the model that was in force before the last promotion."""
    with _rollout() as rollout:
        typer.echo(f"Model {rollout.roll_back()} is in force again.")


@contextmanager
def _rollout() -> Iterator["Rollout"]:
    from moderation.detect.moderator import Moderator
    from moderation.service.models.rollout import Rollout

    with opened_database(upgrading=True) as database:
        yield Rollout(database, Moderator())
