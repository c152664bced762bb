"""The command line. Each command is a thin layer over the Python function of the same name."""

import atexit
import codecs
import gc
import io
import os
import re
import sys
import threading
from collections.abc import Sequence

from cyclopts import CycloptsError

from urnbox.cli.app import app
from urnbox.cli.config import apply_config
from urnbox.models.errors import UrnboxError

app.config = [apply_config]

_SPELT_OUT = str.maketrans(
    {"−": "-", "≤": "<=", "≥": ">=", "α": "alpha", "β": "beta", "γ": "gamma", "η": "eta"}
)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Stand in for the characters that a terminal's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_SPELT_OUT)
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("urnbox", _spell_out)


def _with_negative_values(arguments: Sequence[str]) -> list[str]:
    """Join a value such as -100,100 to its option, or it would be taken for another option."""
    joined: list[str] = []
    for word in arguments:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-\.?\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out takes a third of a second.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="urnbox")
    try:
        words = _with_negative_values(sys.argv[1:] if arguments is None else arguments)
        return app(words, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        print(f"Error: {error}", file=sys.stderr)
        # A group of options that refuses its own values is wrapped as an error of usage.
        return 1 if isinstance(error.__cause__, UrnboxError) else 2
    except (UrnboxError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. No result was left half-written.", file=sys.stderr, flush=True)
        if arguments is None and any(t.name.startswith("urnbox") for t in threading.enumerate()):
            os._exit(130)  # Python would wait for these threads, and one may be compiling for a minute.
        return 130
