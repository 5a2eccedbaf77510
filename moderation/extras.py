"""Say what to install when an optional part is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from moderation.domain.errors import ConfigError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f'this needs {error.name}: run `pip install ".[{extra}]"` in the project\'s folder'
        ) from None
