"""The `fewatoms` command."""

import gc
import importlib
import inspect
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr

from ._arguments import parse
from ._output import note, one_line

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else one_line(error)


def _command(name: str) -> Callable[..., None]:
    """Imported late, so that only the commands that need scikit-learn wait for it."""
    # Imports make many objects and no garbage. Searching them, now and at exit, takes a fifth of a short run.
    gc.disable()
    try:
        command: Callable[..., None] = getattr(importlib.import_module(f"._{name}", __name__), name)
        gc.freeze()
    finally:
        gc.enable()
    return command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    options = vars(parse(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack the letters of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = _command(options.pop("command"))
        quiet = options["quiet"]
        if "quiet" not in inspect.signature(command).parameters:  # It has no progress to save time on.
            del options["quiet"]
        with warnings.catch_warnings(), redirect_stderr(io.StringIO() if quiet else sys.stderr):
            warnings.showwarning = lambda message, *_, **__: note(f"fewatoms: warning: {one_line(message)}")
            command(**options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        note("fewatoms: interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (OSError, ValueError, TypeError, ImportError, MemoryError, RuntimeError) as error:
        note(f"fewatoms: error: {_reason(error)}")
        return 1
    return 0
