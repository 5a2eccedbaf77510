"""Write a file that appears only once it is whole, and never takes another's place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from moderation.domain.errors import InputError


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields where to write it."""
    taken = InputError(f"{path} exists: delete it, or name another file")
    if path.exists():
        raise taken
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            yield (draft := Path(folder, "draft"))
            path.touch(exist_ok=False)  # someone may have taken the name meanwhile
            draft.replace(path)
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
