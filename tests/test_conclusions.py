"""At default settings, a study's conclusion is the true one."""

import importlib

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from small_studies import urn_study

import urnbox
from urnbox.inference.posterior.quantities import flat
from urnbox.inference.scoring.trial_scores import trial_scores

URNS = pd.DataFrame(
    [(prior, blue) for prior in (0.2, 0.5, 0.8) for blue in range(5)], columns=["prior", "n_blue"]
).assign(p_h1=0.7, p_h2=0.3, n_balls=4, count=4)


def test_default_priors_yield_to_steep_slopes():
    table = urn_study([5] * 24, 500, p0=0.5, priors=(0.4, 0.6)).query("n_blue == 2")
    default, paper = (
        urnbox.fit(table, "weighting:unpooled", fix="p0=0.5", prior=prior, min_ess=100).fit
        for prior in ([], "paper")
    )
    assert default.summary["median"].median() == pytest.approx(5, abs=0.5)
    assert paper.summary["median"].median() < 4.3
    ours, theirs = (
        trial_scores(f.model, flat(f.posterior.random_effects))["waic"].sum() for f in (default, paper)
    )
    assert ours > theirs + 5


def test_grethers_prior_yields_to_a_large_weight():
    table = urn_study([5], 200, p0=0.5, priors=(0.4, 0.45, 0.55))
    fit = urnbox.fit(table, "grether:pooled", fix={"bias": 0, "evidence_weight": 5}).fit
    grid, sign = np.linspace(-5, 20, 2501), 2 * table[["choice"]].to_numpy() - 1
    evidence = (2 * table[["n_blue"]].to_numpy() - 4) * special.logit(0.7)
    logits = special.logit(table[["prior"]].to_numpy()) * grid + 5 * evidence
    likelihood = stats.rv_discrete(
        values=(grid, special.softmax(special.log_expit(sign * logits).sum(axis=0)))
    )
    assert abs(fit.summary["mean"][0] - likelihood.mean()) < 0.75 * likelihood.std()


def test_a_large_coefficient_is_not_shrunk_away():
    score = np.linspace(-1.5, 1.5, 12)
    table = urn_study(4 + 2.3 * score, 150, p0=0.5, priors=(0.16, 0.45, 0.55, 0.84))
    table["score"] = score[table["participant"].str[1:].astype(int)]
    fit = urnbox.fit(table, "grether", formula="~ score", fix="bias=0", min_ess=100).fit
    slopes = fit.effects.query("term == 'score'")
    assert len(slopes) == 2 and ((slopes["lower"] < 2.3) & (slopes["upper"] > 2.3)).all()


@pytest.mark.parametrize(
    ("model", "options", "priors"),
    [
        ("weighting:pooled", {}, {"gamma": "TruncatedNormal(1, 1, lower=0)", "p0": "Beta(1, 1)"}),
        ("weighting:unpooled", {"fix": "p0=0.5"}, {"gamma": "TruncatedNormal(1, 1, lower=0)"}),
        (
            "weighting",
            {"prior": ["paper", "phi=Beta(2, 2)"]},
            {
                "mu_gamma": "Normal(1, 1)",
                "sigma_gamma": "Uniform(0, 30)",
                "phi": "Beta(2, 2)",
                "lambda": "Pareto(1.5, 0.1)",
            },
        ),
    ],
)
def test_the_papers_priors_can_be_asked_for(model, options, priors):
    assert urnbox.build(urn_study(), model, **{"prior": "paper"} | options).priors == priors


@pytest.mark.parametrize(("model", "formula"), [("grether", []), ("weighting", "gamma ~ prior")])
def test_the_papers_priors_are_refused_where_it_has_none(model, formula):
    with pytest.raises(urnbox.UrnboxError, match="weighting without formulas"):
        urnbox.build(urn_study(), model, prior="paper", formula=formula)


def test_wide_priors_leave_the_typical_population_narrow():
    truth = urnbox.simulate(URNS, "grether").truth.set_index("parameter")["true"]
    assert truth[["mu_evidence_weight", "sigma_evidence_weight"]].tolist() == pytest.approx(
        [1, 0.674], abs=1e-3
    )


def test_power_allows_for_a_difference_in_every_parameter_and_tests_at_five_per_cent(monkeypatch):
    fitted = []

    def record(sampler, model, *rest):
        fitted.append({name: formula.columns for name, formula in model.formulas.items()})
        return roughly(sampler, model, *rest)

    module = importlib.import_module("urnbox.inference.simulation.power")
    roughly = module.Sampler.roughly
    monkeypatch.setattr(module.Sampler, "roughly", record)
    options = {"n_participants": 6, "replicates": 1, "max_iterations": 40, "executor": "threads"}
    result = urnbox.power(URNS, "grether", effect="prior_weight=1", formula="bias ~ 1", **options)
    both = [module.PREDICTOR]
    assert fitted == [{"prior_weight": both, "evidence_weight": both, "bias": []}]
    assert "95% interval" in result.notes[0]
