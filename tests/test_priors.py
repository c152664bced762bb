import math

import numba
import numpy as np
import pytest
from scipy import special, stats

from urnbox import UrnboxError
from urnbox.inference.kernels import vector_math
from urnbox.models.links import IDENTITY, LOG, LOGIT, Link
from urnbox.models.populations.densities import WRITTEN_OUT, split_arguments
from urnbox.models.populations.families import CROSSOVERS, SLOPES
from urnbox.models.populations.priors import Prior

WIDE = np.concatenate([np.linspace(-700, 700, 1401), np.random.default_rng(0).normal(0, 3, 2000)])
POSITIVE = np.exp(WIDE)


def from_python(function):
    return numba.njit(lambda x: function(x))


@pytest.mark.parametrize(
    ("name", "exact", "values"),
    [
        ("exp", math.exp, WIDE),
        ("log", math.log, np.append(POSITIVE, 1 + np.linspace(-1e-6, 1e-6, 101))),
        ("log1p", math.log1p, np.append(POSITIVE, -POSITIVE[POSITIVE < 1])),
        ("softplus", lambda x: np.logaddexp(0, x), WIDE),
        ("sigmoid", special.expit, WIDE),
    ],
)
def test_vector_math_is_right_to_a_few_last_places(name, exact, values):
    found = list(map(from_python(getattr(vector_math, name)), values))
    np.testing.assert_allclose(found, [exact(x) for x in values], rtol=2e-15)


def test_vector_math_at_the_edges():
    exp, log, erfcx = map(from_python, (vector_math.exp, vector_math.log, vector_math.erfcx))
    inf = math.inf
    assert (exp(-inf), exp(inf), exp(0.0), log(0.0), log(inf), log(1.0)) == (0, inf, 1, -inf, inf, 0)
    assert np.isnan([exp(math.nan), log(math.nan), log(-1.0)]).all()
    values = np.linspace(-5, 200, 412)
    np.testing.assert_allclose([erfcx(x) for x in values], special.erfcx(values), rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "link", "exact"),
    [
        ("Normal(-4, 1.5)", IDENTITY, stats.norm(-4, 1.5)),
        ("Normal(300, 0.001)", IDENTITY, stats.norm(300, 0.001)),
        ("StudentT(3, mu=1, sigma=2)", IDENTITY, stats.t(3, 1, 2)),
        ("HalfNormal(2)", LOG, stats.halfnorm(0, 2)),
        ("Gamma(2, 3)", LOG, stats.gamma(2, scale=1 / 3)),
        ("LogNormal(-3, 1)", LOG, stats.lognorm(1, scale=math.exp(-3))),
        ("TruncatedNormal(1, 1, lower=0)", LOG, stats.truncnorm(-1, np.inf, 1, 1)),
        ("TruncatedNormal(-4, 0.5, lower=0)", LOG, stats.truncnorm(8, np.inf, -4, 0.5)),
        ("Uniform(0, 30)", LOG, stats.uniform(0, 30)),
        ("Pareto(1.5, 0.1)", LOG, stats.pareto(1.5, scale=0.1)),
        ("Beta(2, 0.7)", LOGIT, stats.beta(2, 0.7)),
        ("Uniform(0.5, 1)", Link(0.5, 1), stats.uniform(0.5, 0.5)),
    ],
)
def test_densities_and_quantiles_are_scipys(text, link, exact):
    prior, shares = Prior.parse(text, link), np.array([0.01, 0.2, 0.5, 0.8, 0.99])
    x = link.unconstrain(exact.ppf(shares))
    slope = (link.constrain(x + 1e-5) - link.constrain(x - 1e-5)) / 2e-5
    np.testing.assert_allclose(
        prior.log_density(x), exact.logpdf(exact.ppf(shares)) + np.log(slope), atol=1e-7
    )
    np.testing.assert_allclose(exact.cdf(link.constrain(prior.quantile(shares))), shares, atol=1e-3)
    assert Prior.parse(str(prior), link) == prior


def test_the_papers_populations_are_drawn_from_their_densities():
    rng = np.random.default_rng(0)
    slopes = stats.truncnorm(0.5, np.inf, -1, 2)
    assert stats.kstest(np.exp(SLOPES.draw(-1.0, 2.0, rng, 4000)), slopes.cdf).pvalue > 0.01
    assert dict(SLOPES.derived)["mean_gamma"](-1.0, 2.0) == pytest.approx(slopes.mean())
    assert (
        stats.kstest(special.expit(CROSSOVERS.draw(0.3, 2.0, rng, 4000)), stats.beta(0.6, 1.4).cdf).pvalue
        > 0.01
    )
    assert np.isfinite(CROSSOVERS.draw(0.02, 0.1, rng, 4000)).all()


@pytest.mark.parametrize(
    ("text", "link", "message"),
    [
        ("Normal(0, 1)", LOG, "not a proper distribution"),
        ("Normal(0, -1)", IDENTITY, "not a proper distribution"),
        ("Flat()", IDENTITY, "not a proper distribution"),
        ("Gauss(0, 1)", IDENTITY, "no distribution 'Gauss'"),
        ("Normal(0, sd=1)", IDENTITY, "does not take these arguments"),
        ("Normal(0, 1, 2, 3, 4, 5)", IDENTITY, "does not take these arguments"),
        ("Normal(0, len('a'))", IDENTITY, "Cannot read the prior"),
        ("3", IDENTITY, "Cannot read the prior"),
    ],
)
def test_bad_priors_are_refused(text, link, message):
    with pytest.raises(UrnboxError, match=message):
        Prior.parse(text, link).check("x")


WRITTEN_OUT_CASES = [
    "Normal(-1, 2.5)",
    "HalfNormal(0.7)",
    "TruncatedNormal(-3, 0.8, lower=0.1)",
    "StudentT(3, mu=1, sigma=2)",
    "HalfCauchy(2)",
    "Beta(0.6, 3.5)",
    "LogitBeta(0.3, 7)",
    "Uniform(0.2, 3)",
    "Pareto(1.5, 0.1)",
]


def test_every_written_out_density_is_tested():
    assert {Prior.parse(text).family for text in WRITTEN_OUT_CASES} == set(WRITTEN_OUT)


@pytest.mark.parametrize("text", WRITTEN_OUT_CASES)
def test_a_written_out_density_equals_pymcs(text):
    import pymc as pm
    from pytensor.compile import Mode

    prior, x = Prior.parse(text), np.array([-30, -2, -0.01, 0.001, 0.15, 0.5, 0.999, 2.9, 3.1, 25])
    if prior.family == "LogitBeta":  # The logit of a Beta with this mean and count.
        (mean, count), p = prior.values, 1 / (1 + np.exp(-x[:-1]))
        x, logp = x[:-1], pm.logp(pm.Beta.dist(mean * count, (1 - mean) * count), p) + np.log(p * (1 - p))
    else:
        positional, named = split_arguments(prior.keywords, list(map(np.float64, prior.values)))
        logp = pm.logp(getattr(pm, prior.family).dist(*positional, **named), x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(prior.log_density(x), logp.eval(mode=Mode("py", None)), rtol=1e-10)
