"""The signals that ask a command to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

# Ctrl-C, and the closing of the terminal, which Windows has no signal for. Both reach every process.
FROM_TERMINAL = [signal.Signals[name] for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def on_stop(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Handle those and a kill during the block, but not a signal that is being ignored, as under nohup."""
    with ExitStack() as stack:
        for number in (*FROM_TERMINAL, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
