"""Cells as text, and numbers as people write them."""

import unicodedata
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CellError

# "None" and "-" can be levels of a factor, so they mean "missing" only among numbers and colours.
ABSENT = ("", "na", "n/a", "#n/a", "nan", "<na>", "null", "#null!")
_STATA_MISSING = tuple(f".{letter}" for letter in ascii_lowercase)
MISSING = (*ABSENT, "none", ".", "-", "–", "—", *_STATA_MISSING)
SPREADSHEET_ERROR = r"#(?:DIV/0!|NAME\?|NUM!|REF!|VALUE!|SPILL!|CALC!|GETTING_DATA|#{2,})|Err:\d{3}"

# Soft hyphens, zero-width spaces and joiners, marks of direction, and the byte-order mark.
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x202A, 0x202F), 0x2060, 0xFEFF])
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_AS_SEEN = _INVISIBLE | _FULL_WIDTH
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_PERCENT = r"(?:\s*%)?"
_TWO_READINGS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"


def per_value(column: pd.Series, function: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply a function to each distinct value once: trials repeat few values many times."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return function(pd.Series(values)).take(codes).set_axis(column.index)


def cell_text(value: Any) -> str:
    """A typed cell as a text file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(map(cell_text, value))
    if pd.isna(value):
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    # Spreadsheets keep 15 digits, so a longer id must show that it was rounded.
    is_long = abs(float(value)) >= 1e15
    return np.format_float_scientific(value, trim="-") if is_long else str(value).removesuffix(".0")


def as_seen(text: str) -> str:
    """One spelling for all texts that look alike: single spaces, composed accents, nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_AS_SEEN)).split())


def column_as_seen(text: pd.Series) -> pd.Series:
    odd = text.str.contains("[^!-~]")
    return text.mask(odd, per_value(text[odd], lambda values: values.map(as_seen))) if odd.any() else text


def column_text(column: pd.Series) -> pd.Series:
    """A typed column as text, empty where it is missing."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("")

    def convert(values: pd.Series) -> pd.Series:
        return pd.Series([cell_text(value) for value in values.array], index=values.index, dtype="str")

    # Objects may be lists, which cannot be hashed.
    return convert(column) if column.dtype == object else per_value(column, convert)


def is_missing(text: pd.Series, words: tuple[str, ...] = MISSING) -> pd.Series:
    """Which cells are empty or say so."""
    return text.str.lower().isin(words)


def to_number(text: pd.Series) -> pd.Series:
    """Plainly written finite numbers as floats, and anything else as NaN."""

    def convert(values: pd.Series) -> pd.Series:
        numbers = values.where(values.str.fullmatch(_PLAIN)).astype(float)
        return numbers.where(np.isfinite(numbers))

    return per_value(text, convert)


def to_probability(text: pd.Series, percent: bool) -> pd.Series:
    """Read 0.85, 85%, 17/20, 85:15 and 85/15."""
    numbers = to_number(text.str.removesuffix("%"))
    # Rounding makes 33.3% the very same float as 0.333.
    numbers = numbers.mask(text.str.endswith("%") | percent, (numbers / 100).round(15))
    parts = text.str.extract(r"^([0-9]+) *([:/]) *([0-9]+)$")
    first, second = parts[0].astype(float), parts[2].astype(float)
    # Parts that add up to 100, as in 85/15 and 30/70, are the two sides' percentages.
    odds = (parts[1] == ":") | (first + second == 100)
    return numbers.fillna(first / second.mask(odds, first + second))


def folded(text: pd.Series) -> pd.Series:
    """One spelling for 2, 02 and 2.0, and for words whatever their case and spacing."""
    numbers = to_number(text)
    return text.str.lower().str.replace(r"[\s_-]", "", regex=True).mask(numbers.notna(), column_text(numbers))


def written_with(text: pd.Series, mark: str) -> pd.Series:
    """Which cells are numbers if `mark` is the decimal mark, and the other one groups thousands."""
    other = "," if mark == "." else "."
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '’\xa0{chr(0x202F)}][0-9]{{3}})+)"
    number = rf"[+−-]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?{_PERCENT}"
    return text.str.fullmatch(number)


def has_two_readings(text: pd.Series) -> pd.Series:
    """Which cells, like 1,250, could have either a decimal mark or a thousands separator."""
    return text.str.replace("−", "-").str.fullmatch(_TWO_READINGS + _PERCENT)


def respell(text: pd.Series, decimal: str) -> pd.Series:
    """Write numbers plainly, with a point. `decimal` settles those that have two readings."""
    spelled = text
    for mark in (".", ",") if decimal == "," else (",", "."):
        plain = text.str.replace("−", "-").str.replace(rf"[^0-9eE+%{mark}-]", "", regex=True)
        spelled = spelled.mask(written_with(text, mark), plain.str.replace(",", "."))
    return spelled


def to_covariate(text: pd.Series) -> pd.Series:
    """Numbers if every value is one (whole, if they all are and none is missing), else text."""
    text = text.fillna("")
    numbers = to_number(text)
    if (numbers.notna() | is_missing(text)).all() and (
        numbers.notna().any() or is_missing(text, ABSENT).all()
    ):
        whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.astype("int64") if whole else numbers
    return text.mask(is_missing(text, ABSENT))
