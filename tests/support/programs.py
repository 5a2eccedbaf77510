"""The server programs that the tests start, fetched once from conda-forge into a cache folder."""

import asyncio
import fcntl
import os
from functools import cache
from pathlib import Path

import platformdirs
import rattler

PACKAGES = ["postgresql >=16", "redis-server >=7", "rabbitmq-server >=4", "docker-compose >=2"]
# PostgreSQL refuses to run as root, and the user that we run it as cannot read root's home.
AS_ROOT = os.geteuid() == 0


@cache
def programs() -> Path:
    folder = platformdirs.site_cache_path if AS_ROOT else platformdirs.user_cache_path
    prefix = folder("moderation-test-servers")
    installed = prefix / "installed.txt"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the tests run in several processes
        if not installed.exists() or installed.read_text() != repr(PACKAGES):
            asyncio.run(_install(prefix))
            installed.write_text(repr(PACKAGES))
    return prefix / "bin"


async def _install(prefix):
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)
