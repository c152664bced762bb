"""Turn a lab's own files into a checked `Study`."""

from typing import TYPE_CHECKING

import lazy_loader

# The command line imports the options for its help, and must not wait for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={"options": ["ReadOptions"], "reader": ["Source", "check", "read"], "verdict": ["Check"]},
)

if TYPE_CHECKING:
    from urnbox.reading.options import ReadOptions as ReadOptions
    from urnbox.reading.reader import Source as Source
    from urnbox.reading.reader import check as check
    from urnbox.reading.reader import read as read
    from urnbox.reading.verdict import Check as Check
