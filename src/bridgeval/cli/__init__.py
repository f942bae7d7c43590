"""The `bridgeval` command. Its modules import the numerical stack only inside functions, so help is quick."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from ..core.errors import BridgevalError
from ..core.signals import on_stop
from .compare import compare
from .demo import demo
from .diagnose import diagnose
from .evaluate import evaluate
from .experiment import experiment
from .inspect import inspect
from .output import name_flags, tell
from .simulate import simulate

app = App(
    name="bridgeval",
    help="The value of a policy that was never run, from a log whose actions had unrecorded causes.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)
for command in (compare, demo, diagnose, evaluate, experiment, inspect, simulate):
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        # A closed terminal or a job scheduler's kill then removes drafts and stops workers, as Ctrl-C does.
        with on_stop(signal.default_int_handler):
            app(arguments)
        sys.stdout.flush()
    except CycloptsError as error:
        usage = " ".join(["bridgeval", *(error.command_chain or ()), "--help"])
        tell(f"Error: {error}\nSee '{usage}'.")
        return 2
    except BridgevalError as error:
        tell(f"Error: {name_flags(str(error))}")
        return 2
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            tell("Interrupted.")
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`; Python must not flush to it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
