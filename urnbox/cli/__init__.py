"""The command line. Each command is a thin layer over the Python function of the same name."""

import atexit
import gc
import sys
from collections.abc import Sequence

from urnbox.cli import bayesian, frequentist, inspecting, simulating  # noqa: F401  They register commands.
from urnbox.cli.shared import app
from urnbox.models.errors import UrnboxError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out takes a third of a second.
    try:
        return app(arguments) or 0
    except (UrnboxError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted. No result was left half-written.", file=sys.stderr)
        return 130
