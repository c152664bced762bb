"""The values of predictors: the order of a factor's levels, and what a number's mean is taken over."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError

_LIKE_A_CODE = re.compile(r"-?(9+[789]|8{2,}|7{2,})|-9")


def level_name(level: Any) -> str:
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def levels(column: pd.Series) -> list[Any]:
    """List the values that occur, the baseline first: in a Categorical's own order, or else sorted."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories.tolist())
    return sorted(column.unique().tolist())


def find_level(column: pd.Series, text: str) -> Any:
    """Give the level that a user's text names, or None."""
    number = pd.to_numeric(text, errors="coerce")
    return next((level for level in levels(column) if level_name(level) == text or level == number), None)


def words_among_numbers(values: pd.Series) -> pd.Series:
    """Give those of some distinct texts that are no numbers, if most are."""
    words = values[~np.isfinite(pd.to_numeric(values, errors="coerce"))]
    return words if len(words) < len(values) / 2 else words[:0]


def spelt_alike(values: pd.Series) -> pd.Series:
    """Give those of some distinct texts that differ from another only in case or final punctuation."""
    return values[values.str.lower().str.rstrip(".,;").duplicated(keep=False)]


def look_like_codes(values: pd.Series) -> bool:
    """Whether there are a few whole numbers, which people share. Two of them give one slope anyway."""
    distinct = levels(values)
    is_few = 3 <= len(distinct) <= 6 and len(values) >= 2 * len(distinct)
    is_numbering = 3 <= len(distinct) < min(10, len(values)) and distinct == list(range(1, len(distinct) + 1))
    return bool((values % 1 == 0).all()) and (is_few or is_numbering)


def far_off(values: pd.Series, is_skewed: bool = False) -> pd.Series:
    """Mark up to three values at the ends that a wide gap parts from the rest.

    The gap is measured in ranges of the rest. It may be narrower before what looks like a code, such as 99
    or -9, and must be wider where the rest are few. In a skewed column only such codes count.
    """
    distinct = levels(values)
    for low, high in ((1, 2), (2, 1), (0, 3), (3, 0), (1, 1), (0, 2), (2, 0), (0, 1), (1, 0)):
        rest = distinct[low : len(distinct) - high]
        if len(rest) <= low + high:
            continue
        is_far = ~values.isin(rest)
        gaps = np.maximum(rest[0] - values[is_far], values[is_far] - rest[-1])
        is_code = [bool(_LIKE_A_CODE.fullmatch(level_name(value))) for value in values[is_far]]
        is_rare = is_far.mean() <= 0.25 and not is_skewed
        needed = np.where(is_code, 0.5, 2 if is_rare else np.inf) * max(1, 10 / len(rest))
        if (gaps > needed * (rest[-1] - rest[0])).all():
            return is_far
    return pd.Series(False, values.index)


def with_baselines(table: pd.DataFrame, baselines: Mapping[str, str]) -> pd.DataFrame:
    """Make each named column a factor whose first level is the given one."""
    for name, text in baselines.items():
        first, known = find_level(table[name], text), levels(table[name])
        if first is None:
            raise UrnboxError(
                f"The baseline {text!r} is no level of {name!r} in the data being fitted. "
                f"Choose from {', '.join(map(level_name, known[:20]))}."
            )
        order = [first, *(level for level in known if level != first)]
        table = table.assign(**{name: pd.Categorical(table[name].astype(object), order)})
    return table


class Averaging(NamedTuple):
    """Averages over a study: over trials for what varies within a person, and else over people.

    Without ``trials``, every cell counts once.
    """

    participant: np.ndarray  # by cell
    trials: np.ndarray | None = None  # how many each cell has

    def weights(self, values: Any) -> np.ndarray:
        """Give the number of times that each cell counts, for one column or a table of several."""
        if self.trials is None:
            return np.ones(self.participant.size)
        if (pd.DataFrame(values).groupby(self.participant).nunique() > 1).to_numpy().any():
            return self.trials.astype(float)
        return (~pd.Series(self.participant).duplicated()).to_numpy(float)

    def mean_and_sd(self, values: Any) -> tuple[float, float]:
        values = np.asarray(values, dtype=float)
        weights = self.weights(values)
        mean = np.average(values, weights=weights)
        return float(mean), float(np.sqrt(weights @ (values - mean) ** 2 / (weights.sum() - 1)))

    def transforms(self) -> dict[str, Any]:
        """Give the formulas' ``center()`` and ``scale()``, which keep the mean and sd that they first met."""
        from formulaic.utils.stateful_transforms import stateful_transform

        def moments(values: Any, state: dict[str, Any]) -> tuple[float, float]:
            if not state:
                state["mean"], state["sd"] = self.mean_and_sd(values)
            return state["mean"], state["sd"]

        def center(values: Any, _state: Any = None) -> Any:
            return values - moments(values, _state)[0]

        def scale(values: Any, _state: Any = None) -> Any:
            mean, sd = moments(values, _state)
            return (values - mean) / sd

        return {"center": stateful_transform(center), "scale": stateful_transform(scale)}
