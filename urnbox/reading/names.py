"""The columns that urnbox knows, and how a file's headers map to them."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import BY_STEP, COLUMNS
from urnbox.reading.options import ReadOptions

LABELS = ("participant", "condition", "session")
DRAWN = "colour_drawn"
NUMBERS = {column.name for column in COLUMNS if column.kind in ("number", "whole", "probability")}
NUMBERS |= {"limited", "scale_points", "report", "count"}
KNOWN = {*LABELS, "trial", "count", DRAWN, *(column.name for column in COLUMNS)} - {"reports", "report_at"}
_OTHER_SPELLINGS = {"dtd": "draws", "colorr": "colour_r", "colorb": "colour_b", "colordrawn": DRAWN}
_NUMBERED = (
    re.compile(r"(?P<stem>.*?)(?P<trial>\d{1,6})\W*"),
    re.compile(r"(?i:t|trial)?[\W_]*(?P<trial>\d{1,6})(?P<stem>.*)"),
    re.compile(r"\w+\.(?P<trial>\d{1,6})\.(?i:player|group|subsession)\.(?P<stem>\w+)"),
)
_PERSONAL = re.compile("ip(address)?|(location)?(latitude|longitude)|email|recipient.*|externalreference")


def is_personal(header: str) -> bool:
    """Whether it is an address or the like, which survey platforms add."""
    return bool(_PERSONAL.fullmatch(key(header)))


@lru_cache(maxsize=10_000)
def key(header: str) -> str:
    """What is left of a header without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.casefold()) or header


class Names:
    """Maps headers to column names, and remembers which of the user's own names it has met."""

    def __init__(self, options: ReadOptions) -> None:
        self._standard = {key(name): name for name in KNOWN} | _OTHER_SPELLINGS
        self._own: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self.unmet: dict[str, str] = {}
        # The delimiter of each first line that has proved to be a header.
        self.header_lines: dict[tuple[str, ...], str] = {}
        for ours, theirs in options.column_pairs:
            name = self._standard.get(key(ours), ours)
            if name not in KNOWN and (meant := misspelt(name)):
                raise UrnboxError(f"--column {ours}={theirs}: did you mean {meant}={theirs}?")
            if self._own.setdefault(key(theirs), name) != name:
                raise UrnboxError(f"--column gives {theirs!r} two meanings. Copy the column to use it twice.")
            self.unmet[key(theirs)] = f"{ours}={theirs}"

    def lookup(self, header: str) -> str | None:
        """The column that a header stands for, if it is no plain covariate."""
        return self._own.get(key(header)) or self._standard.get(key(header))

    def find(self, wanted: str, columns: Collection[str]) -> str | None:
        """The column that an option means, by the user's name for it or by urnbox's."""
        alike = [name for name in columns if key(wanted) in (key(name), key(name.removesuffix(BY_STEP)))]
        return next((name for name in (self.lookup(wanted), wanted, *alike) if name in columns), None)

    def numbered(self, header: str) -> tuple[str, int] | None:
        """The stem and the number of a wide export's header, such as ``DtD2``, ``T2_choice`` or oTree's."""
        if self.lookup(header):
            return None
        for match in filter(None, (pattern.fullmatch(header) for pattern in _NUMBERED)):
            stem = match["stem"]
            for candidate in (stem, re.sub(r"(?i)[\W_](t|trial)[\W_]*$", "", stem)):
                if self.lookup(candidate) in KNOWN - {"participant", "session", "trial"}:
                    return candidate, int(match["trial"])
        return None

    def score(self, row: list[str]) -> int:
        """How much a row looks like a header: the number of cells that name a column."""
        cells = {cell.strip() for cell in row if 0 < len(cell) < 200}
        return sum(bool(self.lookup(cell) or self.numbered(cell)) for cell in cells)

    def meet(self, header: str) -> str:
        """The name of a column that is being read."""
        self.unmet.pop(key(header), None)
        return self.lookup(header) or header

    def assign(self, headers: list[str]) -> list[str]:
        """Name a file's columns. A covariate is spelt as in the first file that has it."""
        taken = {self._own[key(header)] for header in headers if key(header) in self._own}
        spellings = [re.sub(r"[\s._-]+", " ", header.casefold()) for header in headers]
        names = []
        for header, spelling in zip(headers, spellings, strict=True):
            if key(header) not in self._own and (self.lookup(header) or header) in taken:
                names.append(f"{header}_in_file")  # The user gave its name to another column.
            elif self.lookup(header) or spellings.count(spelling) > 1:
                names.append(self.meet(header))
            else:
                names.append(self._spellings.setdefault(spelling, header))
        return names


def misspelt(name: str) -> str | None:
    """The known column that a name is a slip away from."""
    return next(iter(get_close_matches(name.casefold(), KNOWN, n=1, cutoff=0.87)), None)
