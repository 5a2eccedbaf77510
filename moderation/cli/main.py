"""The `moderation` command."""

import io
import signal
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from moderation.cli import check, config
from moderation.cli.lab import attack, evaluate, train
from moderation.cli.service import accounts, backtest, database, export, model, serve
from moderation.domain.errors import ModerationError

# Typer's own tracebacks can show local variables, which hold posts and secrets.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    check.check,
    config.init,
    serve.serve,
    serve.worker,
    serve.doctor,
    database.migrate,
    database.backup,
    database.restore,
    database.erase,
    database.compact,
    backtest.backtest,
    evaluate.evaluate,
    attack.attack,
    train.train,
    export.export,
):
    app.command()(command)
app.add_typer(model.model, name="model")
app.add_typer(accounts.keys, name="keys")
app.add_typer(accounts.users, name="users")


def _show_version(asked: bool) -> None:
    if asked:
        from moderation.detect.bundle.manifest import FORMAT
        from moderation.store.migrate import latest_schema

        typer.echo(f"{version('moderation')} (database {latest_schema()}, bundle format {FORMAT})")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version and its formats."),
    ] = False,
) -> None:
    """Content moderation for Chinese and English that sees through disguises."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A post may hold any character, and the terminal's encoding may lack it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unlike Ctrl-C, these two would skip the clean-up and leave temporary files full of posts.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    try:
        app(prog_name="moderation")
    except ModerationError as error:
        _fail(error)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error)


def _fail(cause: object) -> NoReturn:
    typer.secho(f"error: {cause}", fg="red", err=True)
    sys.exit(2)
