"""Priors as PyMC and PreliZ objects, in every continuous family."""

import numpy as np
import preliz as pz
import pymc as pm
import pytest
from pytensor.compile import Mode

import urnbox
from urnbox.inference.kernels.elementwise import density_address
from urnbox.models.populations.prior_objects import prior_text
from urnbox.models.populations.priors import Prior

A, B, C = 1.2345678901234567, 2.3, 0.7
ARGUMENTS = {
    **{name: {"mu": A, "sigma": C} for name in ("Normal", "LogNormal", "LogitNormal", "Moyal")},
    **{name: {"alpha": A, "beta": B} for name in ("Beta", "Cauchy", "Gamma", "InverseGamma", "Weibull")},
    "AsymmetricLaplace": {"kappa": A, "mu": B, "b": C},
    "ChiSquared": {"nu": B},
    "ExGaussian": {"mu": A, "sigma": B, "nu": C},
    "Exponential": {"lam": A},
    "Gumbel": {"mu": A, "beta": B},
    "HalfCauchy": {"beta": A},
    "HalfNormal": {"tau": A},
    "HalfStudentT": {"nu": B, "sigma": A},
    "Kumaraswamy": {"a": A, "b": B},
    "Laplace": {"mu": A, "b": B},
    "Logistic": {"mu": A, "s": B},
    "Pareto": {"alpha": B, "m": C},
    "Rice": {"nu": A, "sigma": B},
    "SkewNormal": {"mu": A, "sigma": B, "alpha": C},
    "SkewStudentT": {"a": A, "b": B, "mu": C, "sigma": A},
    "StudentT": {"nu": B, "mu": A, "sigma": C},
    "Triangular": {"lower": C, "c": A, "upper": B},
    "TruncatedNormal": {"mu": A, "sigma": C, "lower": C, "upper": B},
    "Uniform": {"lower": C, "upper": B},
    "VonMises": {"mu": C, "kappa": B},
    "Wald": {"mu": A, "lam": B},
}
IMPROPER, NOT_BY_NUMBERS = {"Flat", "HalfFlat"}, {"Interpolated"}
NEEDS_A_PACKAGE = {"PolyaGamma"}
QUICK = ("Normal", "Gamma", "SkewNormal", "LogitNormal")
X = np.array([-1.1, 0.2, 0.8, 0.95, 1.9, 2.9, 5.0])


def assert_density(given, reference):
    prior = Prior.parse(prior_text(given))
    prior.check("x")
    exact = pm.logp(reference, X).eval(mode=Mode("py", None))
    np.testing.assert_allclose(
        prior.log_density(X), np.nan_to_num(exact, nan=-np.inf, neginf=-np.inf), rtol=1e-9
    )
    assert Prior.parse(str(prior)) == prior
    return prior


def test_no_family_is_forgotten():
    assert {*ARGUMENTS, *IMPROPER, *NOT_BY_NUMBERS, *NEEDS_A_PACKAGE} == set(
        pm.distributions.continuous.__all__
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in ARGUMENTS]
)
def test_every_family_has_pymcs_density(name):
    reference = getattr(pm, name).dist(**ARGUMENTS[name])
    assert_density(getattr(pz, name)(**ARGUMENTS[name]), reference)
    prior = assert_density(reference, reference)
    if name != "Rice":  # The kernels have no Bessel function.
        assert density_address(prior)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name",
    [
        "Gamma",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("Normal", "StudentT", "LogNormal", "Cauchy")),
    ],
)
def test_truncated_families(name):
    reference = pm.Truncated.dist(getattr(pm, name).dist(**ARGUMENTS[name]), C, B)
    prior = assert_density(reference, reference)
    assert density_address(prior)
    assert_density(pz.Truncated(getattr(pz, name)(**ARGUMENTS[name]), C, B), reference)
    assert_density(
        f"Truncated({prior_text(getattr(pz, name)(**ARGUMENTS[name]))}, {C}, upper={B})", reference
    )


@pytest.mark.slow
def test_objects_reach_the_model_with_every_digit():
    trials = urnbox.example("urn").query("condition == 'PcLu'").head(40)
    fitted = pz.maxent(pz.Gamma(), 0.1, 2, plot=False)
    priors = {"mu_gamma": pm.Normal.dist(A, C), "sigma_gamma": pz.Truncated(fitted, upper=B)}
    model = urnbox.build(trials, "weighting", prior=priors)
    assert model.priors["mu_gamma"] == "Normal(mu=1.2345678901234567, sigma=0.7)"
    assert Prior.parse(model.priors["sigma_gamma"]).values == (fitted.alpha, fitted.beta, B)
    in_graph = pm.logp(model.graph["sigma_gamma"], 1.0).eval(mode=Mode("py", None))
    assert in_graph == pytest.approx(np.log(fitted.pdf(1.0) / fitted.cdf(B)))
    parameter = urnbox.Parameter("log", pz.Normal(A, C), sd_prior=pm.HalfNormal.dist(B))
    assert parameter == urnbox.Parameter("log", model.priors["mu_gamma"], sd_prior="HalfNormal(sigma=2.3)")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pm.Normal.dist([0, 1], 1), "single numbers"),
        (lambda: pm.Normal.dist(pm.Normal.dist(), 1), "single numbers"),
        (lambda: 2 * pm.Normal.dist(), "single numbers"),
        (lambda: pm.Poisson.dist(2), "continuous"),
        (lambda: pz.Poisson(2), "continuous"),
        (lambda: pz.Normal(), "single numbers"),
        (lambda: 3, "single numbers"),
        (lambda: pm.Interpolated.dist(X, np.ones(X.size)), "urnbox.likelihood"),
        (pm.Flat.dist, "not a proper"),
        (pm.HalfFlat.dist, "not a proper"),
        (pm.PolyaGamma.dist, "urnbox.likelihood"),
    ],
)
def test_other_objects_are_refused(make, message):
    with pytest.raises(urnbox.UrnboxError, match=message):
        Prior.parse(prior_text(make())).check("x")


def test_a_student_t_takes_its_scale_by_position_as_the_manual_writes_it():
    from scipy import stats

    prior = Prior.parse("StudentT(3, 1, 0.5)")
    np.testing.assert_allclose(prior.log_density([0.2, 3]), stats.t(3, 1, 0.5).logpdf([0.2, 3]))
