"""Polling with a deadline."""

import time
from typing import Callable, Optional, TypeVar

T = TypeVar("T")


def wait_until(probe: Callable[[], Optional[T]], what: str, explain: Callable[[], object] = str,
               timeout: float = 120) -> T:
    """The first true value of `probe`. On a time-out, the error has `what` and what `explain` gives."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}\n{explain()}")
        time.sleep(0.1)
    return value
