"""Work on a thread of its own. An executor would hold up an exit, and refuses work once the main thread has ended."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


class Background[Value](Thread):
    """It starts at once, and does not keep the process alive."""

    def __init__(self, work: Callable[[], Value], name: str | None = None) -> None:
        super().__init__(name=name, daemon=True)
        self._work, self.outcome = work, Future[Value]()
        self.start()

    def run(self) -> None:
        try:
            self.outcome.set_result(self._work())
        except BaseException as error:
            self.outcome.set_exception(error)
