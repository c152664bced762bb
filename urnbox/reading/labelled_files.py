"""SPSS and Stata files, which declare their missing values and label their codes."""

import re
from pathlib import Path

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import cell_text, to_number
from urnbox.reading.names import KNOWN, NUMBERS, Names, key

SPSS, STATA = (".sav", ".zsav"), (".dta",)


def read_labelled(path: Path, names: Names) -> tuple[pd.DataFrame, dict[int, dict[str, str]], list[str]]:
    """Give the cases, numbered from 1; the codes of the columns that became factors; and notes."""
    import pyreadstat

    try:
        frame, about = (pyreadstat.read_sav if path.suffix.lower() in SPSS else pyreadstat.read_dta)(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UrnboxError(f"The file cannot be read: {error}. Save it again, or export it as CSV.") from error
    codes, notes = {}, []
    for column, labels in about.variable_value_labels.items():
        name, values = names.lookup(column) or key(column), frame[column].mask(frame[column] == "")
        used = {code: labels.get(code, cell_text(code)) for code in sorted(values.dropna().unique())}
        is_scale = about.variable_measure[column] == "scale" and len(labels) > 2
        are_numbers = to_number(pd.Series(list(used.values()), dtype="str")).notna().mean() > 0.5
        if name == "participant" or are_numbers or any(_overrules(name, *pair) for pair in used.items()):
            frame[column] = values.map(used)  # As after Stata's encode, the labels are the values.
        elif (is_scale and name not in (*KNOWN, "group")) or name in (*NUMBERS, "trial"):
            continue
        elif used.keys() <= labels.keys():
            frame[column] = pd.Categorical(values.map(used), list(dict.fromkeys(used.values())), ordered=True)
            codes[frame.columns.get_loc(column)] = {label: cell_text(code) for code, label in used.items()}
        elif used.keys() & labels.keys():
            notes.append(f"only some values of {column!r} have labels, so its codes were read as they are.")
    for column, stored in about.readstat_variable_types.items():
        # Stata's default type would turn 0.85 into 0.8500000238.
        if stored == "float" and frame[column].dtype.kind == "f":
            frame[column] = frame[column].astype("float32")
    return frame.set_axis(range(1, len(frame) + 1)), codes, notes


def _overrules(name: str, code: float | str, label: str) -> bool:
    """Whether the label of one of the task's numbers says that it is something other than its code."""
    if name == "limited":
        says_no = re.search(r"(?i)unlim|\b(no|not|n|false|free)\b", label)
        says_yes = re.search(r"(?i)limit|\b(yes|y|true)\b", label)
        return code != 0 if says_no else bool(says_yes) and code != 1
    numbers = [float(number) for number in re.findall(r"\d+\.?\d*", label)]
    if name not in NUMBERS or not numbers or isinstance(code, str):
        return False
    return not {round(code, 6), round(100 * code, 4)}.intersection(numbers) and name != "report"
