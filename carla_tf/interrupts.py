"""Lets a training loop save before it obeys Ctrl-C or SIGTERM."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, and its state is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__("Stopped and saved. Run the same command again to resume.")
        self.exit_status = 128 + signal_number


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Collects stop signals in the yielded list, and raises `Interrupted` on leaving if any came.

    A second signal acts at once.
    """
    received: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()  # Only it gets signals.
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def note(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
    if received:
        raise Interrupted(received[0])
