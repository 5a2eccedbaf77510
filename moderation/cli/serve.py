"""`moderation serve` and `moderation worker`."""

import logging
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

_WELCOME = """\
Starting on {address}; the API's reference is at {address}/docs
To send a first post, run this in another terminal:

  KEY=$({command} keys create my-bot)
  ID=$(curl -s {address}/v1/posts -H "Authorization: Bearer $KEY" \\
    -H "Content-Type: application/json" -d '{{"text": "you st*pid 1diot"}}' | cut -d'"' -f4)
  sleep 1; curl -s {address}/v1/posts/$ID -H "Authorization: Bearer $KEY"
"""


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the API. With no broker set, judge the posts too."""
    import uvicorn

    from moderation.detect.moderator import Moderator
    from moderation.service.access import list_keys
    from moderation.settings import load_settings
    from moderation.store.database import Database
    from moderation.web.app import create_app

    _set_up_logging()
    settings = load_settings()
    with closing(Database(settings)) as database:
        app = create_app(settings, database, Moderator(settings))
        if not list_keys(database):
            address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            typer.echo(_WELCOME.format(address=address, command=_own_command()))
        # An access log would record whatever callers put in a path or a query.
        uvicorn.run(app, host=host, port=port, access_log=False, log_config=None)


def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Processes to run; one a core by default.")
    ] = None,
) -> None:
    """Judge posts as a Celery worker. It needs MODERATION_BROKER_URL."""
    from moderation.settings import load_settings
    from moderation.worker.celery_worker import run_worker

    _set_up_logging()
    raise typer.Exit(run_worker(load_settings(), concurrency))


def _set_up_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    for name in ("moderation", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)


def _own_command() -> str:
    """How to run this very installation, which need not be on the PATH."""
    script = Path(sys.argv[0]).absolute()
    return shlex.join(
        [sys.executable, "-m", "moderation"] if script.suffix == ".py" else [str(script)]
    )
