"""Each service's last failure and its retry back-off, stored so that they survive a restart."""

import time
from typing import NamedTuple

from tiermem.store.meta import Meta
from tiermem.text.secrets import mask

_LOOPS = ("index", "reading", "concepts", "pipeline", "worker", "erasure")
SERVICES = ("llm", "embedder", "vocabulary", *_LOOPS)
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 900.0


def pause(failures: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(failures - 1, 20), _LONGEST_PAUSE)


class Trouble(NamedTuple):
    error: str
    at: float
    failures: int
    until: float
    setting: str  # a hash of the settings that failed; other settings need not wait
    kind: str = ""  # the name of the error's class
    not_before: float = 0  # from the service's Retry-After; `end_pause` does not shorten it


class ServiceFailures:
    def __init__(self, meta: Meta) -> None:
        self._meta = meta

    def get(self, service: str) -> Trouble | None:
        found = self._meta.get(self._meta.local(f"trouble.{service}"))
        return Trouble(*found) if found else None

    def put(self, service: str, trouble: Trouble | None) -> None:
        self._meta.set(self._meta.local(f"trouble.{service}"), trouble)

    def record(
        self,
        service: str,
        error: str,
        setting: str = "",
        spare: int = 0,
        kind: str = "",
        asked: float = 0,
    ) -> None:
        """Record a failure and set the back-off.

        The first `spare` consecutive failures cause no back-off, unless the service has asked for a
        wait of `asked` seconds.
        """
        last, now = self.get(service), time.time()
        failures = last.failures + 1 if last and last.setting == setting else 1
        until = now + pause(failures - spare) if failures > spare else 0
        least = now + asked if asked else 0
        noted = Trouble(mask(error)[:900], now, failures, max(until, least), setting, kind, least)
        self.put(service, noted)

    def pausing(self, service: str, setting: str = "") -> Trouble | None:
        last = self.get(service)
        return last if last and last.setting == setting and last.until > time.time() else None

    def end_pause(self, service: str) -> None:
        if last := self.get(service):
            self.put(service, last._replace(until=last.not_before))
