"""A search's time apart from its compiling, which would fall on whichever algorithm came first."""

import threading
from time import time
from typing import Self

from jax import monitoring

from jaxfs._utils.threads import POOL_NAME


class Stopwatch:
    seconds: float
    compile_seconds: float

    def __enter__(self) -> Self:
        self._thread, self._started = threading.current_thread(), time()
        self._spans: list[tuple[float, float]] = []
        monitoring.register_event_time_span_listener(self._listen)
        return self

    def __exit__(self, *error: object) -> None:
        monitoring.unregister_event_time_span_listener(self._listen)
        self.compile_seconds, covered = 0.0, self._started
        for start, end in sorted(self._spans):  # which nest, and overlap between threads
            self.compile_seconds += max(0, end - max(start, covered))
            covered = max(covered, end)
        self.seconds = time() - self._started - self.compile_seconds

    def _listen(self, event: str, start_time: float, end_time: float, **details: object) -> None:
        thread = threading.current_thread()
        if event.startswith("/jax/core/compile/") and (thread is self._thread or POOL_NAME in thread.name):
            self._spans.append((start_time, end_time))
