"""The one exception family. Each message names its cause and never quotes a post."""


class ModerationError(Exception):
    """Something that the user or operator can put right."""


class InputError(ModerationError, ValueError):
    """A post, a file or an argument cannot be used as it is."""


class ConfigError(ModerationError):
    """A setting is wrong."""


class BundleError(ModerationError):
    """A model bundle is missing, damaged or from a newer release."""


class NotFoundError(ModerationError):
    """No such post, case or key."""


class ForbiddenError(ModerationError):
    """The caller's role or communities do not allow it."""


class ConflictError(ModerationError):
    """The request no longer fits what is stored."""


class TooSoonError(ModerationError):
    """The caller must wait before trying again."""

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds


class StoreError(ModerationError):
    """The database cannot be used at the moment."""


class BacklogFullError(TooSoonError, StoreError):
    """Too many posts wait. An adapter outwaits it as it does a database that is down."""


def cause_of(error: BaseException) -> str:
    """Safe to show: a library's own message can hold a post, or an address with a token in it."""
    return str(error) if isinstance(error, ModerationError) else type(error).__name__
