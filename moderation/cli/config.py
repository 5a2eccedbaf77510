"""`moderation init`, and where a command finds its configuration and its data."""

from contextlib import closing
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer

from moderation.domain.errors import InputError, StoreError
from moderation.new_file import new_file


class Preset(StrEnum):
    GAMES = "games"
    FORUM = "forum"
    STRICT = "strict"


def init(
    file: Annotated[
        Path | None, typer.Argument(help="The file to make; by default, in the data folder.")
    ] = None,
    preset: Annotated[
        Preset | None, typer.Option(help="Start from a policy for this kind of community.")
    ] = None,
) -> None:
    """Write a short configuration file with comments, to start from."""
    from moderation.service.policy.toml import rewritten
    from moderation.settings import config_path, home_config

    path = (file or config_path() or home_config()).absolute()
    if path.exists():
        raise InputError(f"{path} exists: edit it, or name another file")
    text = files(__package__).joinpath("sample.toml").read_text("utf-8")
    if preset:
        before, heading, _ = text.partition("\n[policy]\n")
        text = (
            before
            + heading
            + files(__package__).joinpath(f"presets/{preset}.toml").read_text("utf-8")
        )
    if saved := _saved_in_the_console():
        if preset:
            typer.echo("The preset replaces the console's policy, which stays in its history.")
        else:
            text = rewritten(text, saved)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with new_file(path) as draft:
        draft.write_text(text, "utf-8")
    typer.echo(f"Wrote {path}")
    if (in_use := config_path()) is None or in_use.resolve() != path.resolve():
        typer.echo(f"To use it from here, set MODERATION_CONFIG={path}")


def _saved_in_the_console() -> dict[str, Any]:
    """While there is no file, only the database holds it, and a first edit would replace it."""
    from moderation.domain.policy import Policy
    from moderation.service.policy.live import policy_in_force
    from moderation.settings import config_path, parse_settings
    from moderation.store.database import Database, Opening

    if (in_use := config_path()) and in_use.exists():
        return {}
    try:
        with closing(Database(parse_settings("", "the defaults"), Opening.CURRENT)) as database:
            return policy_in_force(database, Policy()).written()
    except StoreError:
        return {}


def show_places() -> None:
    from moderation.settings import config_path, hidden_config, home

    path = config_path()
    typer.echo(f"Configuration: {path or 'the defaults; `moderation init` writes a file'}")
    if hidden := hidden_config(path):
        typer.echo(f"Not read, because the file above comes first: {hidden}")
    typer.echo(f"Data folder: {home().absolute()}\n")
