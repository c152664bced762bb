"""Which rows are trials (``--where``), and who is analysed (``--exclude``)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.tasks.columns import Layout
from urnbox.reading.cells import as_seen, to_number
from urnbox.reading.codes import asks_to_draw
from urnbox.reading.draws import rows_are_draws, trial_numbers
from urnbox.reading.filters import Filter, is_condition, parse_filter
from urnbox.reading.names import DRAWN, Names
from urnbox.reading.options import Settings
from urnbox.reading.sheet import Findings, Sheet, listing
from urnbox.reading.study import EXCLUDED_COLUMNS

_BY_ID = "excluded by id"
_NO_RESPONSES = {
    "Status": ("survey preview", "survey test", "spam", "offline preview", "1", "2", "8", "9", "12", "17"),
    "DistributionChannel": ("preview", "test"),
}
"""How Qualtrics marks what no participant gave, in words and in numbers."""


class Selection:
    """Applies the options to each sheet, and keeps count of what they remove."""

    def __init__(self, options: Settings, names: Names) -> None:
        self.options = options
        self.where = [parse_filter(text, "--where", names) for text in options.where]
        self.conditions = [parse_filter(t, "--exclude", names) for t in options.exclude if is_condition(t)]
        texts = [as_seen(text) for text in options.exclude if not is_condition(text)]
        # Commas separate ids, unless the whole text is one.
        self._lists = {text: [part.strip() for part in text.split(",") if part.strip()] for text in texts}
        self.ids = {*self._lists, *(name for parts in self._lists.values() for name in parts)}
        self.seen: set[str] = set()
        self._removed = [pd.DataFrame(columns=EXCLUDED_COLUMNS)]
        self._reasons: dict[str, str] = {}
        self._unknown: dict[str, set[str]] = {}
        self._rows = {condition.text: np.zeros(2, int) for condition in self.where}

    def survey(self, sheet: Sheet) -> None:
        """Take note of the ids and values that there are, before any row is dropped."""
        self.seen.update(sheet.text("participant").unique())
        for condition in (*self.where, *self.conditions):
            condition.survey(sheet)

    def pick_people(self, table: Sheet) -> Sheet:
        """Pick rows of the participants table. One who has none keeps her first, at which her trials fail."""
        self.survey(table)
        met, who = pd.Series(True, table.cells.index), table.text("participant")
        for condition in self.where:
            met &= condition.about(table).holds(table)
        return table.take(met | (~met.groupby(who).transform("any") & ~who.duplicated()))

    def preview(self, sheet: Sheet) -> Sheet:
        """The rows that ``--where`` may keep, as far as a sheet's own columns tell."""
        for condition in self.where:
            sheet = sheet.take(condition.about(sheet).holds(replace(sheet, findings=Findings())))
        return sheet

    def pick_rows(self, sheet: Sheet, layout: Layout) -> Sheet:
        self.survey(sheet)
        by_draw = rows_are_draws(sheet, layout, self.options)
        if any(origin.headers[0] == "ResponseId" for origin in sheet.origins.values()):
            marked = sum(sheet.text(name).str.lower().isin(words) for name, words in _NO_RESPONSES.items())
            sheet = self._drop(sheet, marked > 0, "a preview, a test or spam in Qualtrics", by_draw)
        for condition in self.where:
            before = sheet
            for part in condition.parts():
                gone = ~part.holds(sheet)
                if by_draw and gone.any():
                    gone = self._spare_draws(sheet, layout, gone, part)
                sheet = self._drop(sheet, gone, f"outside {condition.text}", by_draw)
            # This also flags anew the cells that the condition cannot read, whose rows are gone.
            self._rows[condition.text] += [condition.holds(before).sum(), len(before.cells)]
        return sheet

    def _spare_draws(self, sheet: Sheet, layout: Layout, gone: pd.Series, condition: Filter) -> pd.Series:
        """She saw a draw even if its response fails a condition. Other screens and practice do go.

        Those are told by a column with few values, which drops rows from most people's first trial.
        """
        trial, who = trial_numbers(sheet), sheet.text("participant")
        partial = gone & trial.isin(trial[~gone])
        at_first = (partial & (trial == trial[~gone].groupby(who).min().reindex(who).to_numpy())).groupby(who)
        if at_first.any().mean() > 0.5 and not condition.is_on_a_measure(sheet, trial):
            answered = ~sheet.blank(DRAWN) & ~(sheet.blank("choice") & sheet.blank("report"))
            if (partial & answered).any():
                sheet.note(
                    f"{condition} drops answered draws of trials that it keeps "
                    f"({sheet.name_rows(partial & answered)}). They were taken for repeats or practice."
                )
            return gone
        if partial.any():
            sheet.note(
                f"draws that fail {condition} were seen, and still count ({sheet.name_rows(partial)})."
            )
        if "report" in layout:
            sheet.put("report", sheet.text("report").mask(partial, ""))
            return gone & ~partial
        decides = ~sheet.blank("choice") & ~asks_to_draw(sheet.text("choice"), self.options)
        return (gone & ~partial) | trial.isin(trial[partial & decides])

    def find_excluded(self, sheet: Sheet) -> None:
        who = sheet.text("participant")
        self._reasons |= dict.fromkeys(self._listed_ids(), _BY_ID)
        for condition in self.conditions:
            met = condition.holds(sheet)
            for column in condition.compared(sheet):
                lacking = who[sheet.missing(column).groupby(who).transform("all")]
                self._unknown.setdefault(column, set()).update(lacking)
                mixed = met.groupby(who).nunique() > 1
                if mixed.any() and sheet.joined.get(column) != "participants":
                    raise UrnboxError(
                        f"{condition} holds in only some rows of {listing(mixed.index[mixed], 3)}. "
                        "--exclude removes whole people. To pick rows, use --where."
                    )
            for name in who[met].unique():
                self._reasons.setdefault(name, f"excluded: {condition.text}")

    def drop_excluded(self, sheet: Sheet, layout: Layout) -> Sheet:
        reason = sheet.text("participant").map(self._reasons)
        return self._drop(sheet, reason.notna(), reason, rows_are_draws(sheet, layout, self.options))

    def excuse(self, people: list[str]) -> None:
        """Count those who are excluded by id, and whose files cannot be read."""
        self.seen.update(people)
        self._removed.append(pd.DataFrame({"participant": people, "reason": _BY_ID, "trials": 0}))

    def _drop(self, sheet: Sheet, gone: pd.Series, reason: pd.Series | str, by_draw: bool) -> Sheet:
        """Take rows out, with their problems, and count the trials. Other screens count as none."""
        if not gone.any():
            return sheet
        all_are_trials = not isinstance(reason, str)  # People are excluded after the task's rows are picked.
        marker = next((name for name in (DRAWN, "draws", "n_blue", "choice") if name in sheet), None)
        lost = gone if all_are_trials or marker is None else gone & ~sheet.blank(marker)
        if by_draw or ("trial" in sheet and not all_are_trials):
            trial = trial_numbers(sheet)
            lost = lost & ~trial.isin(trial[~gone]) & ~trial.where(lost).duplicated()
        trials = to_number(sheet.text("count")).fillna(1) * lost
        counted = pd.DataFrame({"participant": sheet.text("participant"), "reason": reason, "trials": trials})
        self._removed.append(counted[gone])
        # One row of a wide file holds several trials.
        is_whole_row = gone.groupby([sheet.places["file"], sheet.places["row"]]).transform("all")
        sheet.findings.forgive(sheet.places[is_whole_row])
        return sheet.take(~gone)

    def finish(self, findings: Findings) -> None:
        """Say what the options did, and refuse those that must be slips."""
        for text, (kept, rows) in self._rows.items():
            findings.notes.append(f"{kept:,} of {rows:,} rows meet the condition {text}.")
            if rows and not kept:
                findings.add("", f'No row meets --where "{text}". Check the spelling of its values.')
        if unknown := [name for name in self._listed_ids() if name not in self.seen]:
            known = f"The ids are {listing(sorted(self.seen), 5)}."
            findings.add("", f"--exclude names {listing(unknown)}, but there is no such participant. {known}")
        for condition in (*self.where, *self.conditions):
            condition.query_absent_values(findings)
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
        table = pd.concat(self._removed, ignore_index=True).astype({"trials": "int64"})
        return table.groupby(["participant", "reason"], sort=False, as_index=False)["trials"].sum()

    def _listed_ids(self) -> list[str]:
        return [
            name for text, parts in self._lists.items() for name in ([text] if text in self.seen else parts)
        ]
