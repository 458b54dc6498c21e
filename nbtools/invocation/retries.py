"""Whether a failed model call is made again, and after how long."""

from __future__ import annotations

from ..models.errors import ModelFailure

#: Seconds between the attempts after a transient failure. Together they outlast a per-minute quota.
TRANSIENT = (0.5, 1.5, 3.0, 6.0, 12.0, 24.0, 48.0)
#: The same after a failure of unknown kind, where nobody is waiting who could try again.
UNKNOWN = (0.5, 1.5, 3.0, 6.0)
#: A provider that asks for a longer wait, in seconds, is not waited for.
LONGEST_WAIT = 3600


class Retries:
    """Counts the failures since a call last succeeded."""

    def __init__(self, *, unattended: bool) -> None:
        self.failures = 0
        self._unattended = unattended

    def delay_after(self, failure: ModelFailure) -> float | None:
        """The seconds to wait before the next attempt; None if there is to be none."""
        is_worth_retrying = self._unattended and failure.kind in ("unknown", "no_reply")
        delays = TRANSIENT if failure.kind == "transient" else UNKNOWN if is_worth_retrying else ()
        self.failures += 1
        if self.failures > len(delays) or (failure.wait or 0) > LONGEST_WAIT:
            return None
        return max(delays[self.failures - 1], failure.wait or 0)
