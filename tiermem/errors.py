"""Every failure that a caller can act on. Each message says what happened and what to do next."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

PAUSED = "The user has paused memory here, so nothing is stored or recalled until they resume it."


class TiermemError(Exception):
    """The root of the package's errors."""


class InputError(TiermemError):
    """The caller's text, flags or file cannot be used. Nothing was written."""


class ConfigError(TiermemError):
    """A settings file is wrong, or switches off what was asked for."""


class NotFoundError(TiermemError):
    """Nothing that the caller may see has this id or name."""


class NotOwnerError(TiermemError):
    """The memory is visible to the caller but belongs to another agent."""


class StoreError(TiermemError):
    """The database could not be opened, read or written."""


class WorkerError(TiermemError):
    """Background work could not be started or finished."""


class UnavailableError(TiermemError):
    """A model or an endpoint cannot be used now. The same request may succeed later."""


class BusyError(UnavailableError):
    """An endpoint has said for how many seconds it is to be left alone."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class QuotaError(UnavailableError):
    """An endpoint has had too many requests, or the account has no credit."""


class NoSuchModelError(UnavailableError):
    """An endpoint does not have the model that the settings name."""


class DownloadError(UnavailableError):
    """A model or a vocabulary could not be fetched."""


class OtherEmbedderError(ConfigError):
    """A server's vectors are of another model than this host's."""


class RefusedError(TiermemError):
    """An endpoint rejected this one request, or gave an unusable reply to it."""


class RejectedError(RefusedError):
    """The refusal came as an HTTP error. Several in a row suggest that none will succeed."""


class TooLongError(RefusedError):
    """The endpoint wants a shorter prompt."""


class CutShortError(TooLongError):
    """The reply ran out of room. A shorter prompt, or more room, may give a whole one."""


class PipelineError(TiermemError):
    """A node broke a rule of the bus. Trying again would not help."""


def asked_pause(error: BaseException) -> float:
    return error.seconds if isinstance(error, BusyError) else 0


def describe(error: BaseException) -> str:
    """For a failure that any user may be shown. An unforeseen error may quote another's text."""
    if isinstance(error, TiermemError | OSError | ImportError):
        return str(error)
    frame = error.__traceback__
    while frame and frame.tb_next:
        frame = frame.tb_next
    place = f" at {frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}" if frame else ""
    return type(error).__name__ + place


@contextmanager
def needing_extra(name: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"This needs the {name} extra ({error.name} is missing). In the checkout, run: "
            f"{sys.executable} -m pip install '.[{name}]'"
        ) from None


def by_name(name: str, default: type[TiermemError]) -> type[TiermemError]:
    found = globals().get(name)
    return found if isinstance(found, type) and issubclass(found, TiermemError) else default
