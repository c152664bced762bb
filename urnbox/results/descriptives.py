"""What people did, by group and by version of the task, with no model. Every mean is of people's means."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from urnbox.measuring import AGAINST, JUMPED, by_person, participant_measures, trial_measures
from urnbox.models.populations.predictors import level_name, levels, with_baselines
from urnbox.models.tasks.task import Task
from urnbox.results.display import number

EVERYONE = "all"
MOST_VERSIONS = 12
"""A condition with more versions than this varies its design from trial to trial, and is described whole."""
OFTEN = 1 / 3
"""Someone who answers against the evidence more often than this is flagged."""

_WHERE = ["condition", "version"]


def named_level(column: str, level: Any) -> str:
    """Name a level so that it can stand alone in a sentence: ``patients``, but ``session=2``."""
    name = level_name(level)
    return name if any(letter.isalpha() for letter in name) else f"{column}={name}"


def named_levels(values: pd.Series, column: str) -> pd.Series:
    """Give a column as a categorical of such names, with the baseline first."""
    names = {level: named_level(column, level) for level in levels(values)}
    return values.astype(object).map(names).astype(pd.CategoricalDtype(list(names.values())))


def _version_labels(design: pd.DataFrame) -> pd.Series:
    """Label one condition's trials by the columns that tell them apart, such as ``ratio=0.85``, in order."""
    telling: list[Any] = []
    kind = pd.Series(0, design.index)
    for name in design:
        finer = design.groupby([*telling, name], dropna=False).ngroup()
        if finer.max() > kind.max():
            telling, kind = [*telling, name], finer
    first = design.loc[kind.drop_duplicates().sort_values().index, telling]
    names = [
        ", ".join(
            f"{name}={level_name(value)}" for name, value in zip(telling, row, strict=True) if pd.notna(value)
        )
        for row in first.to_numpy(object)
    ]
    return pd.Series(np.array(names, dtype=object)[kind], design.index).loc[
        kind.sort_values(kind="stable").index
    ]


def odds_ratio(yes: Sequence[int], sizes: Sequence[int], level: float) -> dict[str, float]:
    """Give the sample odds ratio of two groups, its exact conditional interval, and Fisher's exact p value.

    Nothing is added to empty cells. The ratio and one limit are then 0 or infinite; the other limit holds.
    """
    from scipy import stats

    table = np.column_stack([yes, np.subtract(sizes, yes)])
    lower, upper = stats.contingency.odds_ratio(table).confidence_interval(level)
    test = stats.fisher_exact(table)
    return {"odds_ratio": test.statistic, "lower": lower, "upper": upper, "p_value": test.pvalue}


def mean_difference(first: np.ndarray, second: np.ndarray, level: float) -> dict[str, float]:
    """Give the difference of two groups' means, with Welch's interval and p value, and Hedges' g."""
    from scipy import stats

    found = {"first": first.mean(), "second": second.mean(), "difference": first.mean() - second.mean()}
    if min(first.size, second.size) < 2 or max(np.ptp(first), np.ptp(second)) < 1e-12:
        return found
    sizes, variances = np.array([first.size, second.size]), np.array([first.var(ddof=1), second.var(ddof=1)])
    errors, df = variances / sizes, sizes.sum() - 2
    error = np.sqrt(errors.sum())
    welch_df = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    reach = error * stats.t.ppf((1 + level) / 2, welch_df)
    return found | {
        "lower": found["difference"] - reach,
        "upper": found["difference"] + reach,
        "p_value": 2 * stats.t.sf(abs(found["difference"]) / error, welch_df),
        "hedges_g": found["difference"] / np.sqrt((sizes - 1) @ variances / df) * (1 - 3 / (4 * df - 1)),
    }


class Descriptives:
    """The model-free tables of a study.

    Parameters
    ----------
    tasks
        Between them, each trial once.
    group, baselines
        The column that makes groups of people, if any, and the first levels of factors.
    by
        A column that splits the trials, besides the condition, the session and the version of the task.
    level
        That of the intervals.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        group: str | None,
        baselines: Mapping[str, str],
        by: str | None,
        level: float,
    ) -> None:
        self.tasks, self.words, self.group, self.level = tasks, tasks[0].words, group, level
        self._by = None if by in (group, "condition") else by
        self.trials = pd.concat([task.table for task in tasks], ignore_index=True)
        self._values = pd.concat(map(trial_measures, tasks), ignore_index=True)
        self._groups = pd.Series(EVERYONE, self.trials.index, "category")
        # Where the conditions are the groups, they are set side by side.
        self._conditions = self._groups.astype(str) if group == "condition" else self.trials["condition"]
        if group is not None:
            column = with_baselines(self.trials, {k: v for k, v in baselines.items() if k == group})[group]
            self._groups = named_levels(column, group)

    @property
    def by_session(self) -> pd.DataFrame:
        """Each person's measures in each condition and session, and at each level of ``by``."""
        return participant_measures(self.trials, self._values, self._by)

    def _versions(self) -> Iterator[pd.Series]:
        table, versions = self.trials, pd.concat([task.versions() for task in self.tasks], ignore_index=True)
        asked = table[[name for name in dict.fromkeys(("session", self._by)) if name in table]]
        versions = versions.drop(columns=self.group or [], errors="ignore")
        for rows in table.groupby(self._conditions, sort=False).indices.values():
            own = versions.iloc[rows]
            own = own if len(own.drop_duplicates()) <= MOST_VERSIONS else own[[]]
            yield _version_labels(own.join(asked.drop(columns=list(own), errors="ignore")))

    @cached_property
    def people(self) -> pd.DataFrame:
        """Each person's measures in each condition and version."""
        table, version = self.trials, pd.concat(self._versions())
        keys = table[["participant"]].assign(condition=self._conditions, version=version, group=self._groups)
        keys = keys.loc[version.index, [*_WHERE, "group", "participant"]]
        people = by_person(self._values.loc[version.index], keys).dropna(axis=1, how="all")
        place = people.groupby(_WHERE, sort=False).ngroup()
        return people.iloc[np.lexsort([people["group"].cat.codes, place])].reset_index(drop=True)

    @property
    def measures(self) -> list[str]:
        """The measures that apply to some trial."""
        return [name for name in self._values if name in self.people]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The mean, sd and median of people's means, for each measure."""
        keys = [*_WHERE, "group", "measure"]
        long = self.people.melt([*keys[:-1], "trials"], self.measures, "measure", ignore_index=False)
        groups = long.dropna(subset="value").sort_index(kind="stable").groupby(keys, sort=False)
        summary = groups["value"].agg(participants="size", mean="mean", sd="std", median="median")
        return summary.reset_index().astype({"group": str})

    @property
    def layout(self) -> pd.DataFrame:
        """``table`` as a paper sets it: "mean (sd)", with a column for each group, or else each condition."""
        keys, across = [*_WHERE, "group"], "group" if self.group else "condition"
        counts = self.people.astype({"group": str}).groupby(keys, sort=False)["trials"].agg(["size", "sum"])
        cells = {"participants": counts["size"].astype(str), "trials": counts["sum"].astype(str)}
        for measure, rows in self.table.set_index(keys).groupby("measure", sort=False):
            spreads = [f" ({number(sd)})" if np.isfinite(sd) else "" for sd in rows["sd"]]
            cells[str(measure).replace("_", " ")] = rows["mean"].map(number) + spreads
        long = pd.DataFrame(cells, counts.index).rename_axis(columns="measure").stack().dropna()
        labels = long.index.to_frame(index=False)
        down = [name for name in _WHERE if name != across and labels[name].nunique() > 1]
        table = labels.assign(text=long.to_numpy(), column=f"{self.group or across}: " + labels[across])
        wide = table.pivot_table("text", [*down, "measure"], "column", "first", fill_value="", sort=False)
        return wide.rename_axis(columns=None).reset_index()

    def _by_group(self, measure: str) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        """Give each condition and version, with its groups' values, the baseline first."""
        for where, people in self.people.dropna(subset=measure).groupby(_WHERE, sort=False):
            values = {str(group): own.to_numpy(float) for group, own in people.groupby("group")[measure]}
            yield dict(zip(_WHERE, where, strict=True)), values

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each group against the baseline, in each measure."""
        rows = []
        for measure in self.measures if self._groups.nunique() > 1 else []:
            for where, groups in self._by_group(measure):
                baseline, *others = groups
                rows += [
                    where
                    | {"group": group, "baseline": baseline, "measure": measure, "level": self.level}
                    | mean_difference(groups[group], groups[baseline], self.level)
                    for group in others
                ]
        numbers = ["first", "second", "difference", "lower", "upper", "p_value", "hedges_g", "level"]
        return pd.DataFrame(rows, columns=[*_WHERE, "group", "baseline", "measure", *numbers])

    @cached_property
    def jumping(self) -> pd.DataFrame:
        """How many jumped to conclusions, and each group's odds of that against the baseline's."""
        rows = []
        for where, groups in self._by_group(JUMPED) if JUMPED in self.people else []:
            baseline = next(iter(groups))
            for group, values in groups.items():
                row = {"participants": values.size, "jumped": int(values.sum()), "rate": values.mean()}
                if group != baseline:
                    pair = values, groups[baseline]
                    row |= {"baseline": baseline, "level": self.level}
                    row |= odds_ratio([int(v.sum()) for v in pair], [v.size for v in pair], self.level)
                rows.append(where | {"group": group} | row)
        numbers = ["participants", "jumped", "rate", "baseline", "odds_ratio", "lower", "upper", "p_value"]
        return pd.DataFrame(rows, columns=[*_WHERE, "group", *numbers, "level"])

    @cached_property
    def against_evidence(self) -> pd.DataFrame:
        """The people who often answered against the evidence, over all of their trials, the worst first."""
        values = self._values.reindex(columns=[AGAINST])[AGAINST]
        groups = values.groupby([self.trials["participant"], self._groups.rename("group")], sort=False)
        people = groups.agg(answers="count", against="sum", share="mean").reset_index()
        often = people[people["share"] > OFTEN].astype({"against": int, "group": str})
        return often.sort_values("share", ascending=False, kind="stable", ignore_index=True)
