"""Which rows are trials (``--where``), and who is analysed (``--exclude``)."""

import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.reading.cells import as_seen, to_number
from urnbox.reading.draw_rows import DRAWN, trial_numbers
from urnbox.reading.filters import Filter, is_condition, parse_filter
from urnbox.reading.names import Names
from urnbox.reading.options import ReadOptions
from urnbox.reading.sheet import Findings, Sheet, listing
from urnbox.reading.study import EXCLUDED_COLUMNS

BY_ID = "excluded by id"


class Selection:
    """Applies the options to each sheet, and keeps count of what they remove."""

    def __init__(self, options: ReadOptions, names: Names) -> None:
        self.names = names
        self.where = [parse_filter(text, "--where") for text in options.where]
        self.conditions = [parse_filter(text, "--exclude") for text in options.exclude if is_condition(text)]
        self.ids = [as_seen(text) for text in options.exclude if not is_condition(text)]
        self._removed: list[pd.DataFrame] = []
        self._reasons: dict[str, str] = {}
        self._seen: set[str] = set()
        self._unknown: dict[str, set[str]] = {}
        self._rows = {condition.text: [0, 0] for condition in self.where}

    def pick_rows(self, sheet: Sheet) -> Sheet:
        self._seen.update(sheet.text("participant").unique())
        for condition in self.where:
            met = condition.holds(sheet, self.names)
            if sheet.findings:
                # Only the cells that the condition reads matter in a row that it drops whole.
                whole = ~met.groupby([sheet.places["file"], sheet.places["row"]]).transform("any")
                sheet.findings.forgive(sheet.places[whole])
                condition.holds(sheet, self.names)
            _note_lost_draws(sheet, met, condition)
            self._count(
                sheet.text("participant")[~met], _trials_lost(sheet, met), f"outside {condition.text}"
            )
            self._rows[condition.text][0] += int(met.sum())
            self._rows[condition.text][1] += len(met)
            sheet = sheet.take(met)
        return sheet

    def find_excluded(self, sheet: Sheet, listed: list[str]) -> None:
        """Decide who is excluded. ``listed`` are the participants table's columns."""
        who = sheet.text("participant")
        for name in set(self._listed_ids()).intersection(who.unique()):
            self._reasons.setdefault(name, BY_ID)
        for condition in self.conditions:
            met = condition.holds(sheet, self.names)
            self._check_is_of_people(condition, sheet, met, listed)
            for name in who[met].unique():
                self._reasons.setdefault(name, f"excluded: {condition.text}")

    def is_excluded(self, sheet: Sheet) -> pd.Series:
        return sheet.text("participant").isin(self._reasons)

    def drop_excluded(self, sheet: Sheet) -> Sheet:
        excluded = self.is_excluded(sheet)
        who = sheet.text("participant")[excluded]
        trials = _counts(sheet)
        if "report" in sheet and "draws" in sheet and "choice" not in sheet:
            trials *= ~trial_numbers(sheet).duplicated()
        self._count(who, trials[excluded], who.map(self._reasons))
        return sheet.take(~excluded)

    def finish(self, findings: Findings, listed_people: list[str]) -> None:
        """Say what the options did, and refuse those that must be slips."""
        for text, (kept, rows) in self._rows.items():
            findings.notes.append(f"{kept:,} of {rows:,} rows meet the condition {text}.")
            if rows and not kept:
                findings.add("", f'No row meets --where "{text}". Check the spelling of its values.')
        if unknown := [name for name in self._listed_ids() if name not in self._seen.union(listed_people)]:
            findings.add(
                "",
                f"--exclude names {listing(unknown)}, but there is no such participant. The ids are "
                f"{listing(sorted(self._seen), 5)}.",
            )
        for condition in self.conditions:
            if f"excluded: {condition.text}" not in self._reasons.values():
                findings.notes.append(f"The condition {condition.text} excludes nobody further.")
        for column, people in self._unknown.items():
            if kept_people := sorted(people - self._reasons.keys()):
                findings.notes.append(
                    f"Participant {listing(kept_people)} has no {column!r} to compare, and was not excluded."
                )

    @property
    def removed(self) -> pd.DataFrame:
        """The trials removed, by participant and reason."""
        if not self._removed:
            return pd.DataFrame(columns=EXCLUDED_COLUMNS)
        table = pd.concat(self._removed, ignore_index=True).astype({"trials": "int64"})
        return table.groupby(["participant", "reason"], sort=False, as_index=False)["trials"].sum()

    def _listed_ids(self) -> list[str]:
        """Commas separate ids, unless the whole text is one."""
        parts = (part for text in self.ids for part in ([text] if text in self._seen else text.split(",")))
        return [part.strip() for part in parts if part.strip()]

    def _count(self, who: pd.Series, trials: pd.Series, reason: pd.Series | str) -> None:
        if len(who):
            self._removed.append(pd.DataFrame({"participant": who, "reason": reason, "trials": trials}))

    def _check_is_of_people(self, condition: Filter, sheet: Sheet, met: pd.Series, listed: list[str]) -> None:
        who = sheet.text("participant")
        for comparison in condition.comparisons:
            if comparison.relation == "missing":
                continue
            column = condition.column(comparison, sheet, self.names)
            self._unknown.setdefault(column, set()).update(
                who[sheet.missing(column).groupby(who).transform("all")]
            )
            if column not in listed and (mixed := met.groupby(who).nunique() > 1).any():
                raise UrnboxError(
                    f"{condition} holds in only some rows of participant {listing(mixed.index[mixed], 3)}. "
                    "--exclude removes whole people. To pick rows, use --where."
                )


def _counts(sheet: Sheet) -> pd.Series:
    return to_number(sheet.text("count")).fillna(1)


def _note_lost_draws(sheet: Sheet, met: pd.Series, condition: Filter) -> None:
    if (lost := ~met & ~sheet.blank(DRAWN) & ~sheet.blank("choice")).any():
        trial = trial_numbers(sheet)
        if (lost := lost & trial.isin(trial[met])).any():
            sheet.note(
                f"{condition} drops answered draws of trials that it keeps ({sheet.name_rows(lost)}). Those "
                "trials are read as shorter, unless the rows were repeats or practice."
            )


def _trials_lost(sheet: Sheet, met: pd.Series) -> pd.Series:
    """How many trials go with each row that is dropped. Instructions and other screens are no trials."""
    marker = next((name for name in (DRAWN, "draws", "n_blue", "choice") if name in sheet), None)
    lost = ~met if marker is None else ~met & ~sheet.blank(marker)
    if "trial" in sheet:
        trial = trial_numbers(sheet)
        lost &= ~sheet.blank("trial") & ~trial.isin(trial[met]) & ~trial.where(lost).duplicated()
    return (_counts(sheet) * lost)[~met]
