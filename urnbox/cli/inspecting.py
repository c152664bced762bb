"""The commands that fit nothing."""

from pathlib import Path

import urnbox
from urnbox.cli.shared import READING, Reading, app, keywords


@app.command(sort_key=4)
def check(files: list[Path], /, *, responses: bool = True, reading: Reading = READING) -> int:
    """Say what was understood of a file, and list every problem in it.

    Parameters
    ----------
    files
        The trials; several files are sessions 1, 2, and so on.
    responses
        Pass --no-responses for a design.
    """
    verdict = urnbox.check(files, responses=responses, **keywords(reading))
    print(verdict)
    return 0 if verdict.ok else 1
