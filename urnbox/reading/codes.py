"""A lab's own codes for colours and urns."""

import re

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import Column
from urnbox.reading.cells import MISSING, per_value
from urnbox.reading.options import ReadOptions
from urnbox.reading.sheet import Sheet

_COLOURS = {"r": "R", "b": "B", "red": "R", "blue": "B"}
_URNS = {"h1": "H1", "h2": "H2", "1": "H1", "0": "H2"}
_SEPARATORS = r"""[\s,;|/>\[\]()'"_-]*"""


def _fold(code: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", code.lower())


def _own_codes(options: ReadOptions, standard: dict[str, str]) -> dict[str, str]:
    own: dict[str, str] = {}
    first, second = list(standard.values())[:2]
    for ours, theirs in options.code_pairs:
        if ours.lower() not in standard:
            raise UrnboxError(
                f"--code {ours}={theirs} must start with {first} or {second}, as in --code {first}={ours}."
            )
        if own.setdefault(_fold(theirs), standard[ours.lower()]) != standard[ours.lower()]:
            raise UrnboxError(
                f"--code gives {theirs!r} to both {first} and {second}. Keep one. "
                "Colours that change sides between trials go in the columns colour_r and colour_b."
            )
    return own


def asks_to_draw(choice: pd.Series, options: ReadOptions) -> pd.Series:
    """Which responses are the user's code for another draw."""
    codes = [_fold(code) for code in options.draw_codes]
    return per_value(choice, lambda values: values.map(_fold).isin(codes))


def urns(sheet: Sheet, name: str, options: ReadOptions) -> pd.Series:
    """1 for H1, 0 for H2 and NaN for no answer."""
    own = _own_codes(options, _URNS)
    # A lab that codes its urns 1 and 2 may well use 0 for no answer.
    codes = {"h1": "H1", "h2": "H2"} | own if own else _URNS
    named = per_value(sheet.text(name), lambda values: values.map(_fold).map(codes))
    sheet.flag(
        named.isna() & ~sheet.blank(name),
        name,
        "An urn is 1 (H1), 0 (H2) or empty. Name your own codes with --code H1=... --code H2=..., "
        "and a code for no answer with --missing.",
    )
    return named.map({"H1": 1.0, "H2": 0.0}).astype(float)


def colours(sheet: Sheet, column: Column, options: ReadOptions) -> pd.Series:
    """A column as text of R and B: empty where it gives none, and missing where it cannot be read."""
    standard = _COLOURS | {sign: str(side) for sign, side in column.words.items()}
    text, own = sheet.text(column.name), _own_codes(options, _COLOURS | {"n": "N"})
    # A code for an uninformative draw has no place in a column that allows none.
    own = {code: side for code, side in own.items() if side in standard.values()}
    pairs = pd.DataFrame({"R": sheet.text("colour_r"), "B": sheet.text("colour_b")})
    parts = []
    for (red, blue), positions in pairs.groupby(["R", "B"]).indices.items():
        named = {_fold(name): side for name, side in ((red, "R"), (blue, "B")) if name.lower() not in MISSING}
        if len(named) == 1:
            problem = "colour_r and colour_b must name two different colours. Give both, or neither."
            sheet.flag(text.index.isin(positions), "colour_r" if "colour_r" in sheet else "colour_b", problem)
        parts.append(per_value(text.iloc[positions], _Decoder(named or own, standard)))
    decoded, remedy = pd.concat(parts).sort_index(), "Name your own colours with --code R=... --code B=..."
    if column.kind == "sequence":
        neutral = ", and N for an uninformative draw" if "n" in standard else ""
        problem = f"A sequence holds only the two colours, R and B{neutral}. {remedy}"
    else:
        decoded = decoded.where(decoded.str.len() <= 1)
        problem = f"This must be R, B or empty. {remedy}, and a blank's code with --missing."
    sheet.flag(decoded.isna(), column.name, problem)
    return decoded


def sides(sheet: Sheet, column: Column, options: ReadOptions) -> pd.Series:
    """Read a column that names a jar or an urn, as 1 for R or H1 and 0 for the other."""
    if column.kind == "urn":
        return urns(sheet, column.name, options)
    return colours(sheet, column, options).map({"R": 1.0, "B": 0.0}).astype(float)


def holds_colours(text: pd.Series, options: ReadOptions) -> bool:
    """Whether every cell is one colour or empty, and some are colours."""
    lengths = _Decoder(_own_codes(options, _COLOURS))(text.drop_duplicates()).str.len()
    return bool((lengths <= 1).all() and lengths.any())


class _Decoder:
    """Spells runs of colour codes, with or without separators, in R and B."""

    def __init__(self, own: dict[str, str], standard: dict[str, str] = _COLOURS) -> None:
        # Once "blue" stands for R, "red" cannot be taken for R as well.
        moved = any(_COLOURS.get(code, side) != side for code, side in own.items())
        self.codes = {code: side for code, side in standard.items() if len(code) == 1 or not moved} | own
        self.plain = not own.keys() & {"r", "b"}
        code = "|".join(map(re.escape, sorted(self.codes, key=len, reverse=True)))
        self.code = re.compile(code)

    def __call__(self, values: pd.Series) -> pd.Series:
        decoded = values.copy()
        foreign = ~(values.str.fullmatch("[RB]*") & self.plain)
        decoded[foreign] = pd.array([self._spell(_fold(value)) for value in values[foreign]], dtype="str")
        return decoded

    def _spell(self, text: str) -> str | None:
        if text in MISSING and text not in self.codes:
            return ""
        rest = self.code.sub("", text)
        # The minus of -1 separates nothing: that is another code than 1.
        if not re.fullmatch(_SEPARATORS, rest) or (re.search(r"(?<!\w)-\d", text) and "-1" not in self.codes):
            return None
        return "".join(self.codes[code] for code in self.code.findall(text))
