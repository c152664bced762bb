"""New people against a fit, new trials for its people, and what a saved fit holds."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import special, stats

import urnbox
from urnbox import UrnboxError
from urnbox.cli import main
from urnbox.models.new_trials import on_new_trials
from urnbox.models.populations.priors import Prior

IP = "203.0.113.77"
DESIGN = pd.DataFrame({"prior": 0.5, "p_h1": 0.7, "p_h2": 0.3, "n_balls": 4, "n_blue": [0, 1, 3, 4] * 10})
LOG_ODDS = (2 * DESIGN["n_blue"].to_numpy() - 4) * np.log(7 / 3)


def cohort(rng, size, prefix):
    """People whose log gamma is Normal(-0.7 + 0.4 patient + 0.01 (age - 40), 0.5)."""
    people = pd.DataFrame(
        {
            "participant": [f"{prefix}{k}" for k in range(size)],
            "arm": np.resize(["control", "patient"], size),
            "age": rng.integers(20, 60, size),
        }
    )
    z = rng.standard_normal(size)
    gamma = np.exp(-0.7 + 0.4 * (people["arm"] == "patient") + 0.01 * (people["age"] - 40) + 0.5 * z)
    trials = people.merge(DESIGN, how="cross")
    trials["choice"] = rng.binomial(1, special.expit(np.outer(gamma, LOG_ODDS))).ravel()
    return trials, gamma.to_numpy(), 100 * stats.norm.cdf(z)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trials = cohort(np.random.default_rng(1), 200, "r")[0]
    trials = trials.assign(IPAddress=np.resize([IP, IP + "."], len(trials)), site="x", ward=trials["arm"])
    folder = tmp_path_factory.mktemp("reference")
    options = {"formula": "gamma ~ arm + scale(age)", "fix": {"p0": 0.5}, "keep": "site", "exclude": "r7"}
    urnbox.fit(trials, "weighting", out=folder, **options)
    return folder


@pytest.fixture(scope="module")
def reference(saved):
    return urnbox.load(saved).fit


def test_unused_columns_are_not_saved(saved, reference):
    assert not [path for path in saved.rglob("*") if path.is_file() and IP.encode() in path.read_bytes()]
    assert urnbox.Study("urn", reference.table).covariates == ["arm", "age", "site"]
    assert [row["participants"] for row in reference.record.flow] == [200, 1, 199]
    with pytest.raises(UrnboxError, match="--keep ward"):
        urnbox.compare(saved, urnbox.fit(reference.table, "bayes"), by="ward")


def test_a_new_person_against_quadrature(reference):
    trials = cohort(np.random.default_rng(2), 4, "n")[0]
    trials.loc[trials["participant"] == "n3", "choice"] = (LOG_ODDS < 0).astype(int)  # Far from everyone.
    found = urnbox.percentiles(trials, reference).table.set_index("participant")
    posterior = reference.tree["posterior"]
    effects = posterior["effect_log_gamma"].to_numpy().reshape(-1, 3)
    wide = Prior.parse(reference.record.priors["atypical_log_gamma"])
    ages = reference.table.drop_duplicates("participant")["age"]
    grid = np.linspace(-9, 3, 1201)
    for name, own in trials.groupby("participant"):
        mean = effects @ [1, own["arm"].iloc[0] == "patient", (own["age"].iloc[0] - ages.mean()) / ages.std()]
        signs = 2 * own["choice"].to_numpy() - 1
        likelihood = special.expit(np.outer(np.exp(grid), signs * LOG_ODDS)).prod(axis=1)
        ratio = posterior["sd_ratio_log_gamma"].to_numpy()[..., int(own["arm"].iloc[0] == "patient")]
        sd = (posterior["sigma_log_gamma"].to_numpy().squeeze() * ratio).reshape(-1, 1)
        atypical = 0.05 * np.exp(wide.log_density(grid)) * likelihood
        joint = 0.95 * stats.norm.pdf(grid, mean[:, None], sd) * likelihood + atypical
        assert found.loc[name, "p_atypical"] == pytest.approx(
            len(sd) * atypical.sum() / joint.sum(), abs=0.03
        )
        joint /= joint.sum()
        limits = np.exp(np.interp([0.05, 0.5, 0.95], joint.sum(axis=0).cumsum(), grid + 0.005))
        row = found.loc[name]
        assert row[["lower", "median", "upper"]].tolist() == pytest.approx(limits, abs=0.15 * row["sd"])
        rank = 100 * stats.norm.cdf(grid, mean[:, None], sd)
        if name != "n3":
            shares = [
                joint[rank <= row[k]].sum() for k in ("percentile_lower", "percentile", "percentile_upper")
            ]
            assert shares == pytest.approx([0.05, 0.5, 0.95], abs=0.04)
    assert found.loc["n3", "percentile"] < 0.5
    alone = urnbox.percentiles(trials[trials["participant"] == "n2"], reference).table
    assert_frame_equal(alone.set_index("participant"), found.loc[["n2"]])


@pytest.mark.slow
@pytest.mark.parametrize("size", [30, 500])
def test_intervals_cover_at_their_level(reference, size):
    trials, gamma, percentile = cohort(np.random.default_rng(3), size, "n")
    table = urnbox.percentiles(trials, reference, level=0.8).table
    least, most = stats.binom.interval(0.99, size, 0.8)
    for prefix, truth in (("", gamma), ("percentile_", percentile)):
        covered = ((table[f"{prefix}lower"] <= truth) & (truth <= table[f"{prefix}upper"])).sum()
        print(f"80% intervals of {prefix or 'gamma'} cover {covered} of {size}")
        assert least <= covered <= most


def test_the_command_and_its_refusals(saved, reference, tmp_path):
    trials = cohort(np.random.default_rng(4), 1, "n")[0]
    trials.to_csv(tmp_path / "new.csv", index=False)
    main(
        ["percentiles", str(tmp_path / "new.csv"), "--reference", str(saved), "--out", str(tmp_path / "out")]
    )
    assert pd.read_csv(tmp_path / "out" / "percentiles.csv")["participant"].tolist() == ["n0"]
    assert "extrapolated" in repr(urnbox.percentiles(trials.assign(age=90), reference))
    for table, message in (
        (trials.drop(columns="age"), "use 'age', which the new trials lack"),
        (trials.assign(arm="sibling"), "'sibling', and the fit needs one of control, patient"),
        (trials.assign(age=[30, 40] * 20), "vary within a new person"),
        (trials.assign(condition="other"), "Name them alike"),
    ):
        with pytest.raises(UrnboxError, match=message):
            urnbox.percentiles(table, reference)


def test_predictions_of_new_trials(reference):
    trial = DESIGN.iloc[[3] * 20].assign(n_balls=2, n_blue=2)
    posterior, log_odds = reference.tree["posterior"], 2 * np.log(7 / 3)
    expected = special.expit(posterior["gamma"] * log_odds).mean(("chain", "draw")).to_numpy()
    found = reference.predict(100, trials=trial).groupby("participant", sort=False)["choice"].mean()
    assert np.abs(found.to_numpy() - expected).max() < 0.05
    strangers = pd.DataFrame({"participant": range(100), "arm": "patient", "age": 40}).merge(
        trial, how="cross"
    )
    truth = special.expit(np.random.default_rng(0).lognormal(-0.3, 0.5, 10_000) * log_odds).mean()
    assert reference.predict(50, trials=strangers)["choice"].mean() == pytest.approx(truth, abs=0.03)


def test_new_trials_are_coded_as_the_fitted_ones_were():
    trials = cohort(np.random.default_rng(5), 6, "r")[0]
    trials = trials.assign(
        session=np.resize(["1", "2"], len(trials)), load=np.resize([0.5, 2, 4], len(trials))
    )
    model = urnbox.build(
        trials, "weighting", formula="~ arm * session + scale(age) + load", baseline="arm=patient"
    )
    rows = ((trials["participant"] == "r3") & (trials["session"] == "2")).to_numpy()
    new = on_new_trials(model, trials[rows])
    coefficients = np.random.default_rng(0).standard_normal(len(model.population.weights))

    def means(bound):
        effects = np.tensordot(coefficients, bound.population.weights, 1)[None]
        return bound.population.unconstrained(effects)[0][:, bound.cell]

    assert means(new) == pytest.approx(means(model)[:, rows])
    assert new.population.loading[:, new.cell] == pytest.approx(model.population.loading[:, model.cell[rows]])


def test_trials_that_need_another_parameter_are_refused():
    box = urnbox.read(urnbox.example("box")).table
    unlimited, limited = (box[box["condition"] == name] for name in ("unlimited", "limited"))
    assert on_new_trials(urnbox.build(limited, "softmax"), unlimited).rule.free[1].name == "beta"
    with pytest.raises(UrnboxError, match="These trials need beta"):
        on_new_trials(urnbox.build(unlimited, "softmax"), limited)


def test_a_rules_columns_and_the_participants_table_are_saved(tmp_path):
    @urnbox.rule(weight=urnbox.Parameter())
    def loaded(weight, load, log_odds):
        return weight * load * log_odds

    trials = cohort(np.random.default_rng(6), 2, "r")[0].assign(load=0.5, IPAddress=IP)
    people = pd.DataFrame({"participant": ["r0", "r1"], "score": [1, 2], "RecipientEmail": "a@example.org"})
    options = {"fix": {"weight": 1}, "participants": people, "by": "arm"}
    urnbox.fit(trials, loaded, **options).fit.save(tmp_path / "fit.nc")
    fit = urnbox.load(tmp_path / "fit.nc", model=loaded)
    assert urnbox.Study("urn", fit.table).covariates == ["arm", "load", "score"]
    assert len(urnbox.simulate(fit).data) == len(trials)
