"""Participants and sessions that come from the files themselves: their names, and their order."""

import re

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen
from urnbox.reading.names import Names, key
from urnbox.reading.sheet import Sheet, listing
from urnbox.reading.sources import Item

_LIKE_AN_ID = re.compile(
    r"sub(j.*|id)?|.*(particip|person|patient|worker|prolific).*|(p|pp|s|user|response)?id|ppn?|vp"
)


def label_from_names(sheet: Sheet, items: list[Item], names: Names, responses: bool) -> None:
    """Add the columns that file names and a mapping's keys give, and the id where nothing else does."""
    files = sheet.places["file"].to_numpy()
    first = items[files[0]]
    for given in first.labels:
        column = names.lookup(given) or given
        values = pd.Series([item.labels.get(given, "") for item in items], dtype="str").array[files]
        problem = f"The file's name or label gives another {column}. Correct one, or rename this column."
        sheet.flag((sheet.text(column) != "") & (sheet.text(column) != values), column, problem)
        sheet.put(column, values)
    if "participant" in sheet or not (responses and first.stem):
        return
    for column in sheet.cells:
        if _LIKE_AN_ID.fullmatch(key(column)) and sheet.cells[column].groupby(files).nunique().max() > 1:
            raise UrnboxError(
                f"There is no column 'participant', and {column!r} seems to tell several people apart. Use "
                f"--column participant={column}. If each file is one person, name the files with a pattern "
                "such as 'data/{participant}.csv'."
            )
    sheet.put("participant", pd.Series([as_seen(item.stem) for item in items], dtype="str").array[files])
    sheet.note(
        f"there is no column 'participant', so each file is one person, named as the file is: "
        f"{listing(sheet.text('participant').unique(), 3)}."
    )


def number_sessions(sheets: list[Sheet], items: list[Item]) -> None:
    """Files that hold the same people in the same task are sessions. Other files are just stacked."""
    unlabelled = [sheet for sheet in sheets if "session" not in sheet]
    if len(items) == 1 or not unlabelled:
        return
    people = pd.concat(
        sheet.places[["file"]].assign(who=sheet.text("participant"), beads="ratio" in sheet).drop_duplicates()
        for sheet in sheets
    ).sort_values("file", kind="stable", ignore_index=True)
    again = people.duplicated(["who", "beads"]) & ((people["who"] != "") | (people["who"] == "").all())
    if not again.any():
        return
    arguments = np.array([item.argument for item in items])
    if 1 < arguments.max() < len(items):
        order, among, rule = arguments[people["file"]], ["beads"], "The folders or patterns"
    elif people["file"].is_unique:
        order, among, rule = people["file"].to_numpy(), ["beads", "who"], "Each person's files"
    else:
        order, among, rule = people["file"].to_numpy(), ["beads"], "The files"
    session = np.zeros(len(items), np.int64)
    session[people["file"]] = people.assign(order=order).groupby(among)["order"].rank(method="dense")
    if any(item.stem for item in items):
        sheets[0].findings.notes.append(
            f"{rule} are sessions 1, 2 and so on, in order, since several files hold participant "
            f"{listing(people.loc[again, 'who'].unique(), 5)}."
        )
    for sheet in unlabelled:
        sheet.put("session", session.astype(str)[sheet.places["file"]])
