"""Write the records of all runs from one thread, so that neither a disk nor the indexer's lock stalls the loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from sqlalchemy import Connection

from ledger.models.errors import Unavailable
from ledger.store.database import Database

Step = Callable[[Connection], Any]
MAX_WAIT_SECONDS = 0.01


class Recorder:
    """Steps are written in the order given. Those that wait together share one commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._waiting: list[tuple[Step, asyncio.Future[Any]]] = []
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._timer: asyncio.TimerHandle | None = None

    def write[Value](self, step: Callable[[Connection], Value], *, may_wait: bool = False) -> asyncio.Future[Value]:
        """The step is written even if nobody waits for it any more. With `may_wait` it gives the next time to join."""
        loop = asyncio.get_running_loop()
        done: asyncio.Future[Value] = loop.create_future()
        self._waiting.append((step, done))
        if not may_wait:
            self._start()
        elif self._timer is None:
            self._timer = loop.call_later(MAX_WAIT_SECONDS, self._start)
        return done

    async def close(self) -> None:
        self._start()
        while not self._is_idle.is_set():
            await self._is_idle.wait()
        self._thread.shutdown()

    def _start(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._waiting and self._is_idle.is_set():
            batch, self._waiting, loop = self._waiting, [], asyncio.get_running_loop()
            steps = [step for step, _ in batch]
            # A task around `run_in_executor` would add three turns of the loop to each model call.
            self._thread.submit(lambda: loop.call_soon_threadsafe(self._report, batch, self._commit(steps)))
            self._is_idle.clear()

    def _report(self, batch: list[tuple[Step, asyncio.Future[Any]]], results: list[Any]) -> None:
        for (_, done), result in zip(batch, results, strict=True):
            if not done.cancelled():
                (done.set_exception if isinstance(result, Exception) else done.set_result)(result)
        self._is_idle.set()
        self._start()

    def _commit(self, steps: list[Step]) -> list[Any]:
        try:
            with self._database.write(in_turn=True) as connection:
                return [step(connection) for step in steps]
        except Exception as error:
            if len(steps) == 1 or isinstance(error, Unavailable):
                return [error] * len(steps)
            # One run's fault must not fail the others.
            return [self._commit([step])[0] for step in steps]
