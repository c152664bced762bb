"""A fit's quantities at each step of each trial, against formulas written out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.special import expit, logit
from small_studies import report_study, stopping_study, urn_study

import urnbox
from urnbox import Latent, Logits, Memory, Parameter
from urnbox.cli import main
from urnbox.math import sigmoid
from urnbox.models.rules import RULES

DATA = Path(__file__).with_name("data")


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def at_fixed_values(table, rule, **values):
    return urnbox.fit(table, rule, fix=values).fit


def test_an_urn_trial_is_one_step_from_the_prior_to_her_weighted_posterior():
    table = urn_study()
    fit = urnbox.fit(table, "weighting:pooled", min_ess=50).fit
    gamma, p0 = (fit.tree["posterior"][name].to_numpy().reshape(-1, 1) for name in ("gamma", "logit_p0"))
    prior, blue, choice = (table[name].to_numpy() for name in ("prior", "n_blue", "choice"))
    p = expit(gamma * (logit(prior) + (2 * blue - 4) * logit(0.7)) + (1 - gamma) * p0)
    sample = prior * stats.binom.pmf(blue, 4, 0.7) + (1 - prior) * stats.binom.pmf(blue, 4, 0.3)
    exact = {
        "p_red": p,
        "p_chose_h1": p,
        "logit_chose_h1": logit(p),
        "bayesian_surprise": divergence(p, prior),
        "predictive_surprise": -np.log(sample) + 0 * p,
        "log_likelihood": np.log(np.where(choice, p, 1 - p)),
    }
    means, drawn = fit.latents(), fit.latents(3)
    assert means["participant"].tolist() == table["participant"].tolist()
    assert means["trial"].tolist() == [*range(1, 21)] * 4
    for name, values in exact.items():
        assert (abs(means[name] - values.mean(axis=0)) <= 0.15 * values.std(axis=0) + 1e-9).all(), name
        assert drawn["draw"].nunique() == 3
        for _, one in drawn.groupby("draw"):
            assert abs(values - one[name].to_numpy()).max(axis=1).min() < 1e-9, name


@pytest.mark.parametrize("task", ["box", "beads"])
def test_a_rule_without_a_belief_has_the_ideal_observers(task):
    table = stopping_study(task)
    fit = at_fixed_values(table, "softmax", alpha=0.02, beta=0.3, eta=5)
    found = fit.latents()
    assert found["n_drawn"].tolist() == [step for draws in table["draws"] for step in range(draws + 1)]
    trials = found.groupby(["participant", "trial"], sort=False)
    n, red = found["n_drawn"], found["newest"].eq(1).groupby(trials.ngroup()).cumsum()
    if task == "box":
        p = stats.betabinom.sf(2 - red, 5 - n, 1 + red, 1 + n - red)
        next_red = (red + 1) / (n + 2)
    else:
        p = expit((2 * red - n) * logit(0.8)).to_numpy()
        next_red = pd.Series(0.8 * p + 0.2 * (1 - p))
    seen = (n > 0).to_numpy()
    chance = np.where(found["newest"] == 1, next_red.shift(), 1 - next_red.shift())
    np.testing.assert_allclose(found["p_red"], p, atol=1e-12)
    np.testing.assert_allclose(found["predictive_surprise"], np.where(seen, -np.log(chance), np.nan))
    surprise = np.where(seen, divergence(p, np.roll(p, 1)), np.nan)
    np.testing.assert_allclose(found["bayesian_surprise"], surprise, atol=1e-12)
    np.testing.assert_allclose(trials["log_likelihood"].sum(), fit.scores()["lppd"], atol=1e-9)
    asked = found[found["action"] != ""]
    assert asked["n_drawn"].min() == (1 if task == "beads" else 0)
    actions = ["named_blue", "named_red", "drew"]
    chances = asked[[f"p_{action}" for action in actions]].to_numpy()
    logits = asked[[f"logit_{action}" for action in actions]].fillna(-np.inf)
    np.testing.assert_allclose(chances, special.softmax(logits, axis=1), atol=1e-12)
    taken = chances[np.arange(len(asked)), asked["action"].map(actions.index)]
    np.testing.assert_allclose(asked["log_likelihood"], np.log(taken))


def test_reports_have_her_own_belief_and_its_predictions():
    noise = dict.fromkeys(("noise", "stay", "midpoint", "lapse"), 0.2)
    fit = at_fixed_values(report_study(), "weighted_bayes", prior_weight=0.5, evidence_weight=2, **noise)
    found, belief = fit.latents().head(5), [0.0]
    for bead in found["newest"][1:]:
        belief.append(0.5 * belief[-1] + 2 * bead * logit(0.7))
    p = expit(belief)
    np.testing.assert_allclose(found["belief"], belief, atol=1e-12)
    np.testing.assert_allclose(found["report"], report_study()["report"][:5], atol=1e-4)
    np.testing.assert_allclose(found["bayesian_surprise"][1:], divergence(p[1:], p[:-1]))
    red = 0.7 * p[:-1] + 0.3 * (1 - p[:-1])
    chance = np.where(found["newest"][1:] > 0, red, 1 - red)
    np.testing.assert_allclose(found["predictive_surprise"][1:], -np.log(chance))
    assert found["log_likelihood"].sum() == pytest.approx(fit.scores()["lppd"][0])


@urnbox.rule(
    haste=Parameter(),
    waited=Memory(0, lambda waited, rt: waited + rt),
    tally=Memory(0, lambda tally, newest: 0.5 * tally + newest),
    p_red=Latent(lambda tally: sigmoid(tally)),
    pressure=Latent(lambda haste, waited: haste * waited),
)
def hurried(haste, waited, tally):
    return Logits(blue=-tally, red=tally, draw=2 - haste * waited)


@urnbox.rule(haste=Parameter())
def slowed(haste, rt):
    return Logits(blue=0, red=0, draw=haste * rt)


def timed_draws():
    """One row for each bead. The first two trials differ in their times alone."""
    rng, rows = np.random.default_rng(0), []
    for who, trial in np.ndindex(2, 3):
        for k, bead in enumerate("RBRR"[: 3 + trial // 2], 1):
            choice = "R" if k == 3 + trial // 2 else ""
            rows.append((f"p{who}", trial + 1, bead, choice, rng.integers(3, 9) / 10, 10 * trial + k))
    table = pd.DataFrame(rows, columns=["participant", "trial", "colour_drawn", "choice", "rt", "onset"])
    return table.assign(ratio=0.8, max_draws=6)


def test_own_quantities_and_columns_by_step_reach_the_table_and_survive_saving(tmp_path):
    table = timed_draws()
    fit = at_fixed_values(table, hurried, haste=0.7)
    fit.save(tmp_path / "fit.nc")
    found = urnbox.load(tmp_path / "fit.nc", model=hurried).latents()
    pd.testing.assert_frame_equal(found, fit.latents())
    found = found[found["n_drawn"] > 0]
    waited = table.groupby(["participant", "trial"])["rt"].cumsum()
    np.testing.assert_allclose(found[["rt", "onset"]], table[["rt", "onset"]])
    np.testing.assert_allclose(found["pressure"], 0.7 * waited)
    np.testing.assert_allclose(found["logit_drew"], 2 - 0.7 * waited)
    np.testing.assert_allclose(found["p_red"][:3], expit([1, -0.5, 0.75]))
    # After a red bead she holds the red jar likelier than the ideal observer's prior, by her own tally.
    assert found["predictive_surprise"].iloc[1] == pytest.approx(-np.log(0.2 * expit(1) + 0.8 * expit(-1)))
    assert len(fit.predict(2)) == 12


def test_a_rule_reads_a_column_by_step_in_the_kernels_and_in_the_graph():
    table = timed_draws()
    draw = np.exp(1.5 * table["rt"])
    by_step = np.log(np.where(table["choice"] == "", draw, 1) / (2 + draw))
    exact = by_step.groupby([table["participant"], table["trial"]]).sum()
    np.testing.assert_allclose(at_fixed_values(table, slowed, haste=1.5).scores()["lppd"], exact)
    graph = urnbox.build(table, slowed, fix={"haste": 1.5}).graph
    np.testing.assert_allclose(graph.logp(sum=False)[-1].eval(mode="FAST_COMPILE"), exact)
    with pytest.raises(urnbox.UrnboxError, match="'rt', which is empty after draw 2"):
        urnbox.build(table.assign(rt=table["rt"].mask(table.index == 1)), slowed)


@pytest.mark.parametrize("name", ["format_1_beads.nc", "format_2_box.nc"])
def test_a_saved_fits_steps_add_up_to_its_trials(name):
    fit = urnbox.load(DATA / name)
    found = fit.latents()
    by_trial = found["log_likelihood"].groupby(found["n_drawn"].eq(0).cumsum()).sum()
    exact = fit.with_log_likelihood()["log_likelihood"]["outcome"]
    assert (abs(by_trial - exact.mean(("chain", "draw"))) <= 0.15 * exact.std(("chain", "draw")) + 1e-8).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_every_rule_has_steps_that_add_up_to_its_trials(name):
    from small_studies import study_for

    model = urnbox.build(study_for(name), f"{name}:pooled")
    x = model.draw_prior(np.random.default_rng(0), 1)[1].clip(-3, 2)
    values = {p.name: float(p.link.constrain(v)) for p, v in zip(model.rule.free, x[0, :, 0], strict=True)}
    fit = at_fixed_values(study_for(name), name, **values)
    found = fit.latents()
    by_trial = found.groupby(["participant", "trial"], sort=False)["log_likelihood"].sum()
    np.testing.assert_allclose(by_trial, fit.scores()["lppd"], atol=1e-9)
    assert set(model.rule.memory) <= set(found)
    assert np.isfinite(found.loc[found["n_drawn"] > 0, ["bayesian_surprise", "predictive_surprise"]]).all(
        axis=None
    )


def test_the_command_writes_the_table_and_draws_a_trial(tmp_path):
    timed_draws().to_csv(tmp_path / "draws.csv", index=False)
    out = tmp_path / "out"
    assert not main(["fit", str(tmp_path / "draws.csv"), "--model", "random", "--latents", "--out", str(out)])
    table = pd.read_csv(out / "latents.csv")
    assert table["onset"].dropna().tolist() == timed_draws()["onset"].tolist()
    assert (out / "latents.png").stat().st_size > 10_000
    figure = urnbox.plots.latents(urnbox.load(out), "p1", 2)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), [0.5, 0.8, 0.5, 0.8])
    with pytest.raises(urnbox.UrnboxError, match="no participant 'p9'"):
        urnbox.plots.latents(urnbox.load(out), "p9")
