"""SPSS and Stata files, which declare their missing values and label their codes."""

from pathlib import Path

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import NUMBERS
from urnbox.reading.names import Names

SPSS, STATA = (".sav", ".zsav"), (".dta",)


def read_labelled(path: Path, names: Names) -> tuple[pd.DataFrame, list[str]]:
    """Give the cases, numbered from 1, and notes on them. Labels become categories in their codes' order."""
    import pyreadstat

    try:
        frame, about = (pyreadstat.read_sav if path.suffix.lower() in SPSS else pyreadstat.read_dta)(path)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise UrnboxError(f"The file cannot be read: {error}. Save it again, or export it as CSV.") from error
    notes = []
    for column, labels in about.variable_value_labels.items():
        if names.lookup(column) in ("participant", "trial", *NUMBERS):
            continue
        values = frame[column].mask(frame[column] == "")
        labelled = values.isin(labels)
        if (labelled | values.isna()).all():
            order = [labels[code] for code in sorted(values.dropna().unique())]
            frame[column] = pd.Categorical(values.map(labels), list(dict.fromkeys(order)), ordered=True)
        elif labelled.any():
            notes.append(f"only some values of {column!r} have labels, so its codes were read as they are.")
    for column, stored in about.readstat_variable_types.items():
        # Stata's default type would turn 0.85 into 0.8500000238.
        if stored == "float" and frame[column].dtype.kind == "f":
            frame[column] = frame[column].astype("float32")
    return frame.set_axis(range(1, len(frame) + 1)), notes
