"""The configured database, for the commands that need one."""

from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moderation.store.database import Database


def opened_database() -> AbstractContextManager["Database"]:
    from moderation.settings import load_settings
    from moderation.store.database import Database

    return closing(Database(load_settings()))
