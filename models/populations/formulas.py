"""Read formulas such as ``alpha ~ group + log(score)``, and turn them into design matrices.

formulaic evaluates each factor as Python, so every factor is first checked to be a column inside at most a
few known transforms.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from urnbox.models.errors import UrnboxError
from urnbox.models.populations.predictors import (
    Averaging,
    far_off,
    level_name,
    levels,
    look_like_codes,
    spelt_alike,
    words_among_numbers,
)
from urnbox.models.tasks.columns import BY_STEP, COLUMNS

TRANSFORMS = ("C", "I", "center", "scale", "log", "sqrt")
_PERSON = re.compile(r"(participant|subj|person|pid|id).*", re.IGNORECASE)
_FACTOR = re.compile(rf"((?:(?:{'|'.join(TRANSFORMS)})\()*)(`[^`]+`|[^\W\d]\w*)(\)*)")


@dataclass(frozen=True)
class Formula:
    """A parameter and its predictors; ``factors`` maps each factor's text to the column that it reads."""

    text: str
    parameter: str
    terms: Any
    factors: dict[str, str]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.factors.values()))

    @property
    def predictors(self) -> str:
        """The right side."""
        return self.text.partition("~")[2].strip()

    @property
    def term_columns(self) -> dict[str, set[str]]:
        """Each term but the intercept, as a formula would write it, with the columns that it reads."""

        def written(factor: str) -> str:
            return f"`{factor}`" if self.factors[factor] == factor and not factor.isidentifier() else factor

        terms = [[f.expr for f in term.factors if f.expr in self.factors] for term in self.terms]
        return {":".join(map(written, term)): {self.factors[f] for f in term} for term in terms if term}


def parse_formula(text: str) -> Formula:
    """Check a formula without evaluating any of it."""
    import formulaic

    parameter, tilde, predictors = (part.strip() for part in text.partition("~"))
    if not (tilde and predictors):
        raise UrnboxError(f"Cannot read the formula {text!r}. Write it like 'alpha ~ group + score'.")
    if "|" in predictors:
        groups = [name for name in re.findall(r"\|\s*([^\s|()]+)", predictors) if not _PERSON.fullmatch(name)]
        instead = f" To allow for {groups[0]}, write '+ {groups[0]}' in its place." if groups else ""
        raise UrnboxError(
            f"Take the '|' term out of the formula {text!r}.{instead} Participant effects are always "
            "included: one for each level of the predictors that vary within a person."
        )
    try:
        terms = formulaic.Formula(predictors)
        found = [factor for term in terms for factor in term.factors]
    except (formulaic.errors.FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        raise UrnboxError(f"Cannot read the formula {text!r}: {str(error).splitlines()[0]}") from None
    if "1" not in map(str, terms):
        raise UrnboxError(f"The formula {text!r} must keep its intercept. Take out the '0' or '- 1'.")
    factors = {}
    for factor in found:
        match = _FACTOR.fullmatch(factor.expr)
        if factor.eval_method.value == "lookup":
            factors[factor.expr] = factor.expr
        elif match:
            factors[factor.expr] = match[2].strip("`")
        elif factor.expr != "1":
            raise UrnboxError(
                f"{factor.expr!r} is not allowed in the formula {text!r}. A formula may name columns and "
                f"the transforms {', '.join(f'{name}()' for name in TRANSFORMS)}. Compute anything else as "
                "a new column."
            )
    return Formula(text, parameter, terms, factors)


def check_columns(formula: Formula, table: pd.DataFrame) -> None:
    """Refuse predictors that are unknown, incomplete, constant, or the participant's own responses."""
    usable = [name for name in table if name not in ("participant", "choice", "draws", "sequence", "reports")]
    usable = [name for name in usable if not name.endswith(BY_STEP)]
    for name in formula.columns:
        if name.removesuffix(BY_STEP) + BY_STEP in table:
            raise UrnboxError(
                f"The column {name!r} changes within a trial, so it is no predictor. Give the formula "
                f"{formula.text!r} a column with one value for each trial or person, such as its mean."
            )
        if name not in usable:
            raise UrnboxError(
                f"The formula {formula.text!r} names {name!r}, which is no predictor in the data. "
                f"The columns that it can use are {', '.join(map(str, usable))}."
            )
        missing = table["participant"][table[name].isna() | (table[name] == "")].unique()
        if missing.size:
            raise UrnboxError(
                f"The column {name!r} is empty for {missing.size} participant(s): "
                f"{', '.join(map(repr, missing[:10]))}. Fill it in, or go on without them: "
                f'--exclude "{name} is missing".'
            )
        if table[name].nunique() == 1:
            raise UrnboxError(
                f"The column {name!r} has the one value {table[name].tolist()[0]!r} in the data being "
                f"fitted, so it has no effect to estimate. Take it out of the formula {formula.text!r}."
            )


def query_text(table: pd.DataFrame, name: str, if_meant: str) -> None:
    """Stop where a stray entry would make levels of a score, or a further level of a group."""
    if table[name].dtype != "str" or name in ("session", "condition"):
        return
    cells = table[["participant", name]].dropna().drop_duplicates()
    values = cells[name].drop_duplicates()
    if len(words := words_among_numbers(values)):
        stray = words.iloc[0]
        problem = (
            f"and else mostly numbers. Correct it, or if it stands for no value, add --missing "
            f'"{name}={stray}" --exclude "{name} is missing".'
        )
    elif len(alike := spelt_alike(values)):
        stray = cells.loc[cells[name].isin(alike), name].value_counts().index[-1]
        problem = "which differs from another value only in case or punctuation. Give them one spelling."
    else:
        return
    who = ", ".join(map(repr, cells.loc[cells[name] == stray, "participant"].unique()[:5]))
    raise UrnboxError(
        f"The column {name!r} is {stray!r} for participant {who}, {problem} If each value is a level of its "
        f"own, {if_meant}."
    )


def query_predictors(formulas: Iterable[str], table: pd.DataFrame, factors: Collection[str] = ()) -> None:
    """Stop at a predictor that may be codes for levels, or that holds a code or a stray entry.

    It is for data that are about to be fitted, and not for saved fits. ``factors`` have been declared so.
    """
    settled = {*factors, "trial", *(column.name for column in COLUMNS if column.kind != "own")}
    used = {text: name for formula in formulas for text, name in parse_formula(formula).factors.items()}
    for text, name in used.items():
        transforms = re.findall(r"(\w+)\(", text.partition("`")[0]) if text != name else []
        if name not in table or {"C", "I"} & set(transforms):
            continue
        cells = table[["participant", name]].dropna().drop_duplicates()
        values, written = cells[name], name if name.isidentifier() else f"`{name}`"
        query_text(cells, name, f"write C({written}) in the formula")
        if name in settled or values.dtype.kind not in "iuf":
            continue
        is_far = far_off(values, is_skewed=bool({"log", "sqrt"} & set(transforms)))
        if is_far.any():
            codes, rest = ",".join(map(level_name, levels(values[is_far]))), values[~is_far]
            raise UrnboxError(
                f"The column {name!r} is {codes} for participant "
                f"{', '.join(map(repr, cells['participant'][is_far].unique()[:5]))}, and else runs from "
                f"{rest.min():g} to {rest.max():g}. If that stands for no value, add --missing "
                f'"{name}={codes}" --exclude "{name} is missing". If it is right, write I({written}) for '
                f"{written} in the formula, or C({written}) if the numbers name levels."
            )
        if not transforms and look_like_codes(values):
            raise UrnboxError(
                f"The column {name!r} holds only {', '.join(map(level_name, levels(values)))}. If those name "
                f"levels, write C({written}) in the formula. For one slope, write I({written})."
            )


class Design:
    """A formula's predictors over cells.

    Priors and samplers use ``basis``: the intercept, then each term with its lower-order terms projected
    out and whitened. One prior on its coefficients therefore follows the predictors' scales, and is the
    same whichever level is the baseline. ``to_terms`` turns them into treatment-coded coefficients.
    ``reference`` is the basis at each factor's baseline and each number's mean, and ``shares`` is each
    cell's part in an average over the study.
    """

    def __init__(self, formula: Formula, cells: pd.DataFrame, averaging: Averaging | None = None) -> None:
        self.formula, self._averaging = formula, averaging or Averaging(cells["participant"].to_numpy())
        self._levels = {
            name: levels(cells[name])
            for name in formula.columns
            if not pd.api.types.is_numeric_dtype(cells[name])
        }
        weights = self._averaging.weights(cells[formula.columns])
        self.shares = weights / weights.sum()
        built = self._evaluate(formula.terms, cells)
        self._spec, self.terms = built.model_spec, list(built.model_spec.column_names)
        matrix = np.asarray(built, dtype=float)
        self._check(matrix, cells)
        self.to_terms, weighted = np.eye(len(self.terms)), matrix * np.sqrt(self.shares)[:, None]
        columns = {
            frozenset(f.expr for f in t.factors) - {"1"}: i for t, i in self._spec.term_indices.items()
        }
        for factors, own in columns.items():
            lower = [k for other, indices in columns.items() if other < factors for k in indices]
            if lower:
                projection = np.linalg.lstsq(weighted[:, lower], weighted[:, own])[0]
                self.to_terms[np.ix_(lower, own)] = -projection
                root = np.linalg.qr(weighted @ self.to_terms[:, own], mode="r")
                self.to_terms[:, own] = self.to_terms[:, own] @ np.linalg.inv(
                    root * np.sign(root.diagonal())[:, None]
                )
        self.basis = matrix @ self.to_terms
        self.categorical = {
            formula.factors[name]
            for name, (kind, _) in self._spec.encoder_state.items()
            if kind.value == "categorical"
        }
        numeric = [name for name in formula.columns if name not in self.categorical]
        baseline = {
            name: self._averaging.mean_and_sd(cells[name])[0] if name in numeric else levels(cells[name])[0]
            for name in formula.columns
        }
        self.reference = self.at(cells.iloc[:1].assign(**baseline))[0]

    def at(self, cells: pd.DataFrame) -> np.ndarray:
        """Give the basis for other values of the predictors."""
        return np.asarray(self._evaluate(self._spec, cells), dtype=float) @ self.to_terms

    def term_spreads(self, cells: pd.DataFrame) -> np.ndarray:
        """Give each term's standard step: the product of its numbers' sds. Two values count as two levels."""
        spreads = np.ones(len(self.terms))
        for text, column in self.formula.factors.items():
            if column not in self.categorical:
                alone = parse_formula(f"~ `{text}`" if text == column else f"~ {text}")
                values = np.asarray(self._evaluate(alone.terms, cells), dtype=float)[:, 1]
                two = np.unique(values).size == 2
                spread = np.ptp(values) if two else self._averaging.mean_and_sd(values)[1]
                for term, indices in self._spec.term_indices.items():
                    spreads[indices] *= spread if text in [f.expr for f in term.factors] else 1
        return spreads

    def _evaluate(self, spec: Any, cells: pd.DataFrame) -> Any:
        from formulaic.errors import FormulaicError

        data = cells[self.formula.columns].copy()
        for name, order in self._levels.items():
            data[name] = pd.Categorical(data[name].astype(object), pd.Index(order, dtype=object))
        context = {"sqrt": np.sqrt} | self._averaging.transforms()
        try:
            with np.errstate(all="ignore"):
                return spec.get_model_matrix(data, context=context, na_action="ignore")
        except FormulaicError as error:
            raise UrnboxError(
                f"Cannot evaluate {self.formula.text!r}: {str(error).splitlines()[0]}"
            ) from None

    def check_finite(self, matrix: np.ndarray, cells: pd.DataFrame) -> None:
        if not np.isfinite(matrix).all():
            row, k = np.argwhere(~np.isfinite(matrix))[0]
            raise UrnboxError(
                f"{self.terms[k]} is {matrix[row, k]} for participant {cells['participant'].iloc[row]!r}. "
                f"Mend the value, or use another transform in {self.formula.text!r}."
            )

    def _check(self, matrix: np.ndarray, cells: pd.DataFrame) -> None:
        self.check_finite(matrix, cells)
        scaled = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
        for k in range(1, len(self.terms)):
            weights = np.linalg.lstsq(scaled[:, :k], scaled[:, k])[0]
            if np.linalg.norm(scaled[:, :k] @ weights - scaled[:, k]) < 1e-9:
                others = [term for term, w in zip(self.terms, weights, strict=False) if abs(w) > 1e-7]
                raise UrnboxError(
                    f"The formula {self.formula.text!r} is collinear: {self.terms[k]} "
                    + (f"is a combination of {', '.join(others)}" if others else "never occurs in the data")
                    + ". Take one of these predictors out."
                )
