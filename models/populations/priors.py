"""Priors as data: a PyMC family and its arguments."""

import ast
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from urnbox.models.errors import UrnboxError
from urnbox.models.expressions import Expression, evaluate
from urnbox.models.links import IDENTITY, Link
from urnbox.models.populations.densities import argument_symbols, log_density
from urnbox.models.populations.prior_objects import exactly


@dataclass(frozen=True)
class Prior:
    """A continuous PyMC distribution with numbers for arguments.

    ``keywords`` names each of ``values``, and is empty where one is positional. ``scale`` maps the link
    scale, on which samplers work, to the scale on which the distribution is stated.
    """

    family: str
    values: tuple[float, ...]
    keywords: tuple[str, ...]
    scale: Link = IDENTITY

    @classmethod
    def parse(cls, text: str, scale: Link = IDENTITY) -> Prior:
        """Read a prior written as in PyMC, such as ``TruncatedNormal(1, 1, lower=0)``. No code is run."""
        try:
            node: Any = ast.parse(text.strip(), mode="eval").body
            if node.func.id == "Truncated":
                base, *bounds = node.args
                base.func.id = f"Truncated{base.func.id}"
                base.keywords += [*map(ast.keyword, ("lower", "upper"), bounds, strict=False), *node.keywords]
                node = base
            if node.func.id.removeprefix("Truncated") == "StudentT" and len(node.args) == 3:
                node.keywords.insert(0, ast.keyword("sigma", node.args.pop()))  # PyMC takes it by name only.
            pairs = [("", a) for a in node.args] + [(k.arg, k.value) for k in node.keywords]
            values = tuple(float(ast.literal_eval(value)) for _, value in pairs)
            return cls(node.func.id, values, tuple(key for key, _ in pairs), scale)
        except SyntaxError, ValueError, AttributeError, TypeError:
            raise UrnboxError(
                f"Cannot read the prior {text!r}. Write a PyMC distribution with numbers, such as "
                "'Normal(0, 1)' or 'TruncatedNormal(1, 1, lower=0)'."
            ) from None

    def __str__(self) -> str:
        parts = (f"{k}={exactly(v)}".lstrip("=") for k, v in zip(self.keywords, self.values, strict=True))
        return f"{self.family}({', '.join(parts)})"

    @property
    def equation(self) -> Expression:
        """The log density of a link-scale value, Jacobian included, with symbols for it and the arguments."""
        return log_density(self.family, self.keywords, self.scale)

    def at(self, x: Any, *first: Any) -> Any:
        """Put a value and the arguments into ``equation``. ``first`` replaces the first arguments."""
        arguments = [*first, *map(np.float64, self.values[len(first) :])]
        known = dict(zip(argument_symbols(len(arguments)), arguments, strict=True))
        return evaluate([self.equation], lambda symbol: known.get(symbol, x))[0]

    def log_density(self, x: Any) -> np.ndarray:
        return self.at(np.asarray(x, dtype=float)) + np.zeros(np.shape(x))

    def quantile(self, probability: Any) -> np.ndarray:
        """Give link-scale quantiles, by integrating the density on a fine grid."""
        grid, mass = _integrate(self)
        return np.interp(np.asarray(probability) * mass[-1], mass, grid)

    def draw(self, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        """Draw on the link scale."""
        return self.quantile(rng.random(size))

    @property
    def centre_and_spread(self) -> tuple[float, float]:
        """The median, and half the central 68% range, on the link scale; both exist for every prior."""
        low, middle, high = self.quantile([0.158655, 0.5, 0.841345])
        return float(middle), float(high - low) / 2

    def check(self, name: str) -> None:
        """Refuse a prior that is not a proper distribution on the parameter's range."""
        if not 0.99 < _integrate(self)[1][-1] < 1.01:
            raise UrnboxError(
                f"The prior {self} is not a proper distribution on the range of {name}, "
                f"{self.scale.lower:g} to {self.scale.upper:g}. Check its arguments, or choose a family "
                "inside that range, such as TruncatedNormal with lower= and upper=."
            )


@functools.lru_cache(maxsize=256)
def _integrate(prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """Give a grid and the mass below each point. Each pass centres the grid on what the last one found."""
    offsets = np.sinh(np.linspace(-14, 14, 28001))
    centre, width = 0.0, 1.0
    for _ in range(3):
        grid = centre + width * offsets
        log_density = np.nan_to_num(prior.log_density(grid), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
        top = np.max(log_density)
        if top == -np.inf:
            return grid, np.zeros(grid.size)
        density = np.exp(log_density - top)
        mass = np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(grid)))
        low, centre, high = np.interp(np.array([0.25, 0.5, 0.75]) * mass[-1], mass, grid)
        width = high - low
    return grid, mass * np.exp(top)
