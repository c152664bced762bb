"""Check that each hand-written baseline has urnbox's posterior, priors included, before it is timed."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
from sampler_run import MODELS, written_in_pymc
from samplers import CASES
from scipy.optimize import approx_fprime

import urnbox
from urnbox.inference.kernels.likelihood import log_likelihood

_PEOPLE, _POINTS = 4, 4
type Point = dict[str, np.ndarray]


def _evaluator(written: pm.Model, outputs: Any) -> Callable[[np.ndarray], Any]:
    """Give a function of one vector of all that the baseline samples."""
    compiled = written.compile_fn(
        outputs, inputs=written.value_vars, on_unused_input="ignore", mode="FAST_COMPILE"
    )
    return lambda vector: compiled(_named(written, vector))


def _named(written: pm.Model, vector: np.ndarray) -> Point:
    shapes = {v.name: (_PEOPLE,) * v.ndim for v in written.value_vars}
    parts = np.split(vector, np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()]))
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=False)}


def _our_density(model: urnbox.Model, written: pm.Model) -> Callable[[np.ndarray], float]:
    """Give urnbox's log posterior as a density of the baseline's variables."""
    population = model.population
    unknowns = [
        *((h.variable, h.link.unconstrain) for h in population.hyperparameters),
        *((p.link_name, np.asarray) for p in model.rule.free),
    ]
    values = _evaluator(written, written.replace_rvs_by_values([written[name] for name, _ in unknowns]))

    def ours(vector: np.ndarray) -> np.ndarray:
        return np.hstack([link(v) for (_, link), v in zip(unknowns, values(vector), strict=True)])

    def density(vector: np.ndarray) -> float:
        shared, own = np.split(ours(vector), [len(population.hyperparameters)])
        effects = own.reshape(1, -1, _PEOPLE)
        priors = [h.prior.log_density(v) for h, v in zip(population.hyperparameters, shared, strict=True)]
        people = population.log_density(shared[None], effects).sum() + log_likelihood(model, effects).sum()
        return np.sum(priors) + people + np.linalg.slogdet(approx_fprime(vector, ours))[1]

    return density


def _check(case: str, path: Path, program: str, centred: bool) -> None:
    written = written_in_pymc(case, str(path), centred, program)
    size = sum(_PEOPLE**v.ndim for v in written.value_vars)
    points = np.random.default_rng(0).normal(0, 0.5, (_POINTS, size))
    theirs = _evaluator(written, written.logp())
    if program == "stan":
        data = importlib.import_module(f"baselines.{case}").read(path)
        in_stan = importlib.import_module("baselines.with_stan").log_density(case, data, centred)
        natural = _evaluator(written, written.replace_rvs_by_values(written.free_RVs))
        names = [v.name for v in written.free_RVs]
        densities = [in_stan(dict(zip(names, natural(point), strict=True))) for point in points]
    else:
        densities = [theirs(point) for point in points]
        slope = _evaluator(written, written.dlogp())(points[0])
        np.testing.assert_allclose(slope, approx_fprime(points[0], theirs), rtol=1e-3, atol=1e-3)
    ours = _our_density(urnbox.build(path, **MODELS[case]), written)
    gaps = np.array(densities) - [ours(point) for point in points]
    np.testing.assert_allclose(gaps, gaps[0], atol=1e-3, rtol=0, err_msg=f"{case} in {program}")


def check(folder: Path, cases: list[str]) -> None:
    """The two log densities may differ by a constant."""
    for case in cases:
        study, programs = CASES[case]
        for program in (name for name in programs if ":" not in name):
            for centred in (True, False):
                _check(case, study(_PEOPLE, folder), program, centred)
