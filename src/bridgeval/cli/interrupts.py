"""Making sure that Ctrl-C is heard."""

import sys
from _thread import interrupt_main
from functools import cache
from threading import Timer


@cache
def repeat_lost_interrupts() -> None:
    """Python discards a Ctrl-C that arrives during a finalizer, and a log in parts runs thousands of them."""
    report, interrupted = sys.unraisablehook, False

    def hook(problem: "sys.UnraisableHookArgs") -> None:
        nonlocal interrupted
        if isinstance(problem.exc_value, KeyboardInterrupt):
            interrupted = True
            Timer(0.05, interrupt_main).start()
        elif not interrupted:  # later faults come from the finalizer that was cut short
            report(problem)

    sys.unraisablehook = hook
