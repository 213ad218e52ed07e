"""Work that waits until it is needed."""

import threading
from collections.abc import Callable


class Deferred[T]:
    """A value that the first thread to ask for it works out. Then its job is let go."""

    def __init__(self, job: Callable[[], T]) -> None:
        self._job, self._lock = job, threading.Lock()
        self.is_done = False

    @staticmethod
    def ready[V](value: V) -> Deferred[V]:
        return Deferred(lambda: value)

    def __call__(self) -> T:
        with self._lock:
            value = self._job()
            self._job, self.is_done = lambda: value, True
        return value
