"""Who each row belongs to, and which session it is of, where the files' names have a say in that."""

import os
import re

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen
from urnbox.reading.names import LABELS, Names, key
from urnbox.reading.options import Settings
from urnbox.reading.sheet import Sheet, listing, name_of_stack
from urnbox.reading.sources import Item

_LIKE_AN_ID = re.compile(
    r"sub(j.*|id)?|.*(particip|person|patient|worker|prolific).*|(p|pp|s|user|response)?id|ppn?|vp"
)
_OF_PEOPLE = ("group", "site", "centre", "center", "lab", "cohort", "sample", "diagnosis", "arm", "sex")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_IN_TIME = f"base|pre|before|test|mid|post|after|retest|follow|{_MONTHS}".split("|")
_YEAR, _MONTH, _GAP = r"(?:19|20)\d\d", rf"(?:{_MONTHS})[a-z]*", r"[-_. ]?"
_DATE = re.compile(
    rf"(?i)(?<!\d)({_YEAR}{_GAP}(?:\d\d|{_MONTH}){_GAP}\d\d|\d\d?{_GAP}{_MONTH}{_GAP}{_YEAR})"
    r"(?:[-_. T]?\d[\dh]+)*"
)


def label_rows(sheet: Sheet, items: list[Item], names: Names, options: Settings) -> None:
    """Add the columns that file names and a mapping's keys give, and the id where nothing else does."""
    files = sheet.places["file"].to_numpy()
    for given in items[files[0]].labels:
        column = names.find(given, sheet.cells) or names.lookup(given) or given
        values = pd.array([item.labels.get(given, "") for item in items], dtype="str")[files]
        problem = f"The file's name or label gives another {column}. Correct one, or rename this column."
        sheet.flag((sheet.text(column) != "") & (sheet.text(column) != values), column, problem)
        sheet.put(column, values)
    if "participant" in sheet or not (options.responses and items[files[0]].stem):
        return
    for column in sheet.cells:
        if _LIKE_AN_ID.fullmatch(key(column)) and sheet.cells[column].groupby(files).nunique().max() > 1:
            raise UrnboxError(
                f"There is no column 'participant', and {column!r} seems to tell several people apart. Use "
                f"--column participant={column}. If each file is one person, name the files with a pattern "
                "such as 'data/{participant}.csv'."
            )
    sheet.put("participant", np.array([as_seen(item.stem) for item in items])[files])
    sheet.note("there is no column 'participant', so each file is one person, named as the file is.")


def qualify_ids(sheet: Sheet, names: Names, options: Settings) -> None:
    """Put her group or site in front of an id that is unique only within it."""
    if options.id_within and (column := names.find(options.id_within, sheet.cells)):
        who = sheet.text("participant")
        sheet.put("participant", who.mask(who != "", sheet.text(column) + "/" + who))
        sheet.findings.used.add("id_within")


def refuse_shared_ids(sheets: list[Sheet], items: list[Item]) -> None:
    """One id in two groups, in the same trial, is two people."""
    placeholders = {key(name) for item in items for name in item.labels}.intersection(_OF_PEOPLE)
    keys = [*LABELS, "trial"]
    for name in {name for sheet in sheets for name in sheet.cells if key(name) in ("group", *placeholders)}:
        rows = pd.concat(sheet.cells.reindex(columns=[*keys, name], fill_value="") for sheet in sheets)
        rows = rows[(rows[name] != "") & (rows["participant"] != "")].drop_duplicates()
        if len(shared := rows.loc[rows.duplicated(keys), "participant"].unique()):
            raise UrnboxError(
                f"Participant {listing(shared, 5)} is in more than one {name}. If those are different "
                f"people, use --id-within {name}. If each is one person, correct it, or call the column "
                "'condition' or 'session'."
            )


def name_sessions(sheets: list[Sheet], chosen: list[Sheet], items: list[Item]) -> None:
    """Files whose ``chosen`` rows hold the same people in the same task are sessions."""
    unlabelled = [sheet for sheet in sheets if "session" not in sheet]
    if len(items) == 1 or not unlabelled:
        return
    held = pd.concat(
        sheet.places[["file"]].assign(who=sheet.text("participant"), beads="ratio" in sheet).drop_duplicates()
        for sheet in chosen
    ).sort_values("file", kind="stable", ignore_index=True)
    held = held if (held["who"] == "").all() else held[held["who"] != ""]
    if not held.duplicated(["who", "beads"]).any():
        return
    session = _sessions(held, items)
    by_file = session.groupby(held["file"]).first()
    files = [name_of_stack([items[k].name for k in own.index]) for _, own in by_file.groupby(by_file)]
    if any(item.stem for item in items):
        which = [f"{name} is {file}" for name, file in zip(session.cat.categories, files, strict=False)]
        sheets[0].findings.notes.append(f"People recur, so the files are sessions: {'; '.join(which[:6])}.")
    for sheet in unlabelled:
        sheet.put("session", by_file.reindex(sheet.places["file"]).astype("str").fillna(""))
        if not session.cat.categories.str.isdigit().all():
            sheet.categories["session"] = session.dtype


def _sessions(held: pd.DataFrame, items: list[Item]) -> pd.Series:
    """Number the sources as they were listed, or name a person's files by what differs, or go by dates."""
    person, argument = [held["who"], held["beads"]], held["file"].map(lambda k: items[k].argument)
    paths = held["file"].map(lambda k: os.path.splitext(items[k].name)[0])
    paths = paths.str[len(os.path.dirname(os.path.commonprefix(list(paths)))) :]  # noqa: RUF071
    undated, differs = (
        _what_differs(text, held) for text in (paths.str.replace(_DATE, "", regex=True), paths)
    )
    if differs.str.contains("(?i)control").any() and differs.str.contains("(?i)patient").any():
        raise UrnboxError(
            "Controls and patients have the same ids. Name the files with a pattern such as "
            "'data/{group}/{participant}.csv', and use --id-within group."
        )
    dates = pd.to_datetime(
        paths.str.extract(_DATE)[0].str.replace("[_.]", " ", regex=True), format="mixed", errors="coerce"
    )
    phase = (
        differs.str.lower().str.extract(f"(?<![a-z])({'|'.join(_IN_TIME)})")[0].map(_IN_TIME.index, "ignore")
    )
    when = dates if dates.notna().all() else phase.fillna(0)
    is_listed = not pd.concat([*person, argument], axis=1).duplicated().any()
    is_one_each = held["file"].is_unique and argument.is_unique and all(item.stem for item in items)
    if is_listed and not is_one_each and when.groupby(person).is_monotonic_increasing.all():
        return _numbered(argument.groupby(held["beads"]).rank(method="dense"))
    for names in (undated, differs):
        is_distinct = (names != "").all() and not pd.concat([*person, names], axis=1).duplicated().any()
        most = held.groupby(person).size().max()
        if is_distinct and names.nunique() <= (max(most, len(held) / 2) if names is undated else most):
            return names.astype(pd.CategoricalDtype(names[when.sort_values(kind="stable").index].unique()))
    if held["file"].is_unique and (dates.notna().all() or differs.str.fullmatch(r"\d*").all()):
        return _numbered(when.groupby(person).rank(method="first"))
    recur = listing(held.loc[held.duplicated(["who", "beads"]), "who"].unique(), 5)
    raise UrnboxError(
        f"Several files hold participant {recur}, and their names do not say which session each is. Mark "
        "that part of the names with {session} in a pattern, or add a column 'session'."
    )


def _numbered(ranks: pd.Series) -> pd.Series:
    return ranks.astype(int).astype("category").cat.rename_categories(str)


def _what_differs(paths: pd.Series, held: pd.DataFrame) -> pd.Series:
    """Keep the words of each path that tell some person's files apart."""
    words = paths.str.findall(r"[^\W_]+")
    for own, who in zip(words, held["who"], strict=True):
        if who in own and held["file"].is_unique:
            own.remove(who)
    telling = set()
    for _, own in words.map(set).groupby([held["who"], held["beads"]]):
        telling |= set.union(*own) - set.intersection(*own)
    return words.map(lambda own: "_".join(dict.fromkeys(word for word in own if word in telling))).astype(
        "str"
    )
