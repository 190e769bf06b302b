"""The `fewatoms` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from ._arguments import parse
from ._output import note, one_line

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else one_line(error)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    options = vars(parse(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack the letters of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported late, so that --help and mistakes in usage do not wait for scikit-learn.
        from . import _commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"fewatoms: warning: {one_line(message)}")
            getattr(_commands, options.pop("command"))(**options)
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
