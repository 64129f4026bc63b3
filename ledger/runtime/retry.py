"""Try again what may work the next time."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager

from ledger.models.errors import Unavailable

ATTEMPTS = 3
RETRIED_STATUSES = (429, 500, 502, 503, 504)
FIRST_WAIT, LONGEST_WAIT, JITTER = 0.3, 2.0, 0.2
BLOCK_SECONDS = 300
_PASSING = ("temporarily unavailable", "timeout", "network", "spawn")
_LASTING = ("credentials required", "consent required")


class Transient(Unavailable):
    """A failure that is worth another attempt, if the call is safe to repeat."""


class NotSent(Transient):
    """The request never left, so even a call with side effects can be made again."""


async def retrying[Value](attempt: Callable[[], Awaitable[Value]], after: type[Transient] = Transient) -> Value:
    for failures in range(ATTEMPTS - 1):
        try:
            return await attempt()
        except after:
            await asyncio.sleep(min(LONGEST_WAIT, FIRST_WAIT * 2**failures) + random.random() * JITTER)
    return await attempt()


def may_pass(message: str, is_said_to: bool = False) -> bool:
    """Whether a failure that another party reported is a passing one."""
    text = message.lower().replace("_", " ")
    return not any(sign in text for sign in _LASTING) and (is_said_to or any(sign in text for sign in _PASSING))


class Breaker:
    """Two passing failures within five minutes block a tool for five minutes after the second."""

    def __init__(self) -> None:
        # When each last failed, and whether it had failed shortly before that too.
        self._failures: dict[Hashable, tuple[float, bool]] = {}

    @contextmanager
    def guarding(self, which: Hashable, name: str) -> Iterator[None]:
        last, is_second = self._failures.get(which, (0.0, False))
        if is_second and (left := last + BLOCK_SECONDS - time.monotonic()) > 0:
            raise Unavailable(f"{name} failed twice in a row, and is blocked for another {int(left) + 1} s.")
        try:
            yield
        except Transient:
            now = time.monotonic()
            self._failures = {key: each for key, each in self._failures.items() if each[0] > now - BLOCK_SECONDS}
            self._failures[which] = now, which in self._failures
            raise
        self._failures.pop(which, None)
