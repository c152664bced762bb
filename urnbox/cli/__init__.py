"""The command line. Each command is a thin layer over the Python function of the same name."""

import atexit
import codecs
import gc
import io
import os
import sys
import threading
from collections.abc import Sequence

from urnbox.cli import bayesian, frequentist, inspecting, simulating  # noqa: F401  They register commands.
from urnbox.cli.shared import app
from urnbox.models.errors import UrnboxError

_SPELT_OUT = str.maketrans(
    {"−": "-", "≤": "<=", "≥": ">=", "α": "alpha", "β": "beta", "γ": "gamma", "η": "eta"}
)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Stand in for the characters that a terminal's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_SPELT_OUT)
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("urnbox", _spell_out)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out takes a third of a second.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="urnbox")
    try:
        return app(arguments) or 0
    except (UrnboxError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. No result was left half-written.", file=sys.stderr, flush=True)
        if arguments is None and any(t.name.startswith("urnbox") for t in threading.enumerate()):
            os._exit(130)  # Python would wait for these threads, and one may be compiling for a minute.
        return 130
