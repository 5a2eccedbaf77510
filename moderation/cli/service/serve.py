"""`moderation serve`, `worker` and `doctor`."""

import shlex
import signal
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from moderation.cli.config import show_places
from moderation.cli.logs import set_up_logging

if TYPE_CHECKING:
    from moderation.store.database import Database

_FIRST_ADMIN = """\
To make the first admin, open this link. It works once:

  {link}
"""
_FIRST_POST = """\
To send a first post, run this in another terminal:

  KEY=$({command} keys create my-bot)
  ID=$(curl -s {address}/v1/posts -H "Authorization: Bearer $KEY" \\
    -H "Content-Type: application/json" -d '{{"text": "you st*pid 1diot"}}' | cut -d'"' -f4)
  sleep 1; curl -s {address}/v1/posts/$ID -H "Authorization: Bearer $KEY"
"""


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    demo: Annotated[
        bool, typer.Option("--demo", help="Use a throwaway database with sample posts.")
    ] = False,
) -> None:
    """Serve the API and the console. With no broker set, judge the posts too."""
    from pydantic import HttpUrl, SecretStr

    from moderation.detect.moderator import Moderator
    from moderation.service.demo import fill_demo
    from moderation.settings import load_settings
    from moderation.store.database import Database
    from moderation.web.app import create_app
    from moderation.web.server import run_server
    from moderation.worker.warm_up import warm_up

    # Uvicorn raises the signal again once it has stopped, and the default would skip our clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    show_places()
    settings = load_settings()
    set_up_logging(settings.log_format)
    if "public_url" not in settings.model_fields_set:
        settings = settings.model_copy(update={"public_url": HttpUrl(_own_address(host, port))})
        # Only an address that the operator chose goes into links and allows plain HTTP.
        settings.model_fields_set.remove("public_url")
    with ExitStack() as stack:
        if demo:
            folder = stack.enter_context(TemporaryDirectory(prefix="moderation-demo-"))
            url = SecretStr(f"sqlite:///{folder}/demo.db")
            settings = settings.model_copy(
                update={"database_url": url, "broker_url": None, "inlet": None, "connections": {}}
            )
        database = stack.enter_context(closing(Database(settings)))
        moderator = Moderator(settings)
        if demo:
            fill_demo(database, moderator, settings)
        app = create_app(settings, database, moderator, rewrites_file=not demo)
        _welcome(database, settings.address(""))
        warm_up(moderator)
        run_server(app, host, port)


def _own_address(host: str, port: int) -> str:
    host = "localhost" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _welcome(database: "Database", address: str) -> None:
    from moderation.domain.callers import CallerKind
    from moderation.service.accounts.access import list_callers
    from moderation.service.accounts.invitations import invite_first_admin
    from moderation.web.console.addresses import invitation_link

    typer.echo(f"The console is at {address}, and the API's reference at {address}/docs\n")
    if invitation := invite_first_admin(database):
        typer.echo(_FIRST_ADMIN.format(link=invitation_link(address, invitation)))
    if not list_callers(database, CallerKind.KEY):
        typer.echo(_FIRST_POST.format(address=address, command=_own_command()))


def worker(
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1, help="Processes to run; by default, one for each core that it may use."
        ),
    ] = None,
    heartbeat: Annotated[
        Path | None, typer.Option(help="A file to touch at each sweep, for a health check.")
    ] = None,
) -> None:
    """Judge posts as a Celery worker. It needs MODERATION_BROKER_URL."""
    from moderation.settings import load_settings
    from moderation.worker.celery_worker import run_worker
    from moderation.worker.child import Setup

    settings = load_settings()
    setup = Setup(settings, start_logging=partial(set_up_logging, settings.log_format))
    setup.start_logging()
    raise typer.Exit(run_worker(setup, concurrency, heartbeat))


def doctor() -> None:
    """Check the database, the model, the broker and each connection, and say what to fix."""
    from moderation.cli.display import printable
    from moderation.settings import load_settings
    from moderation.worker.doctor import examine

    show_places()
    healthy = True
    for part, problems in examine(load_settings()):
        healthy &= not problems
        for line in [f"FIX  {part}: {problem}" for problem in problems] or [f"ok   {part}"]:
            typer.echo(printable(line))
    raise typer.Exit(0 if healthy else 1)


def _own_command() -> str:
    """How to run this very installation, which need not be on the PATH."""
    script = Path(sys.argv[0]).absolute()
    return shlex.join(
        [sys.executable, "-m", "moderation"] if script.suffix == ".py" else [str(script)]
    )
