"""A person's own prior, stating the prior, and signals of unequal strength. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import urnbox
from urnbox import UrnboxError

PLAIN = dict.fromkeys(("stay", "lapse", "coarse", "midpoint", "rounding", "tens"), 0)


def news_study(people=40, asymmetry=0.0, seed=0) -> pd.DataFrame:
    """People start from priors of their own, and move from each report by four signals of 75:25."""
    rng, rows = np.random.default_rng(seed), []
    for who in range(people):
        beads, reports = rng.choice([1, -1], 4), [[0, 1][who] if who < 2 else round(rng.random(), 2)]
        for bead in beads:
            belief = 0.9 * logit(np.clip(reports[-1], 0.0025, 0.9975))
            belief += (0.5 + bead * asymmetry / 2) * bead * logit(0.75)
            reports.append(round(expit(belief + rng.logistic(0, 0.13)), 2))
        sequence = "".join(np.where(beads > 0, "R", "B"))
        rows += [(f"p{who}", 1, 0.75, sequence, k, report) for k, report in enumerate(reports)]
    return pd.DataFrame(rows, columns=["participant", "trial", "ratio", "sequence", "draws", "report"])


def with_prior(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(prior=data.groupby("participant")["report"].transform("first"))


def test_every_way_to_give_her_own_prior_reads_alike():
    data = news_study()
    study = urnbox.read(data, own_prior=True)
    assert study.table["prior"][:2].tolist() == [0.0025, 0.9975]
    clipped = with_prior(data).assign(prior=lambda d: d["prior"].clip(0.01, 0.99))
    for other in (
        urnbox.read(with_prior(data)),
        urnbox.read(clipped),
        urnbox.read(with_prior(data).query("draws > 0"), own_prior=True),
        urnbox.read(study.table),
    ):
        pd.testing.assert_frame_equal(other.table, study.table, check_like=True)
    assert "not scored" in str(urnbox.check(with_prior(data)))


def test_scattered_first_reports_are_queried():
    with pytest.raises(UrnboxError, match=r"far from the prior.*--own-prior.*--no-own-prior"):
        urnbox.read(news_study())
    assert urnbox.read(news_study(), own_prior=False).table["prior"].eq(0.5).all()


def test_one_slip_among_own_priors_is_named():
    data = with_prior(news_study())
    data.loc[data["participant"] == "p0", "prior"] = 0.4
    with pytest.raises(UrnboxError, match=r"column 'prior', value '0.4'.*differs from hers"):
        urnbox.read(data)


def test_a_trial_without_her_prior_is_counted_as_left_out():
    study = urnbox.read(news_study().drop(index=0), own_prior=True)
    assert study.left_out[["participant", "reason"]].to_numpy().tolist() == [["p0", "no prior of her own"]]


@pytest.mark.slow
def test_her_own_prior_leaves_the_noise_and_the_asymmetry_as_they_are():
    data = with_prior(news_study(400, asymmetry=0.2))
    found = urnbox.mle(data, "asymmetric:pooled", fix=PLAIN).table.set_index("parameter")["estimate"]
    truth = {"prior_weight": 0.9, "evidence_weight": 0.5, "asymmetry": 0.2, "noise": 0.13}
    assert found.to_dict() == pytest.approx(truth, abs=0.025)


def test_simulated_people_keep_their_priors():
    data = with_prior(news_study(8))
    simulated = urnbox.simulate(data, "asymmetric:pooled").data
    first = [table.query("draws == 0")["report"].tolist() for table in (data, simulated)]
    assert first[0] == first[1]
    assert urnbox.read(simulated).table["own_prior"].all()


def test_a_design_gives_own_priors_in_its_column():
    design = pd.DataFrame({"ratio": 0.75, "sequence": "RB", "prior": [0, 0.3], "draws": 2, "trial": [1, 2]})
    for own in (design, design.drop(columns="draws")):
        data = urnbox.simulate(own, "asymmetric:pooled", scale="0,100", own_prior=True, n_participants=1).data
        assert data.query("draws == 0")["report"].tolist() == [0, 0.3]


def test_the_share_that_states_the_prior_is_measured_and_replayed():
    rng, prior = np.random.default_rng(0), np.tile([0.2, 0.3, 0.7, 0.8], 250)
    report = np.where(rng.random(1000) < 0.75, prior, expit(logit(prior) + rng.logistic(0, 0.6, 1000)))
    urns = {"participant": "a", "prior": prior, "p_h1": 0.6, "p_h2": 0.4, "n_balls": 2, "n_blue": 1}
    data = pd.DataFrame(urns | {"report": report.round(2)})
    share = (data["report"] == prior).mean()
    assert urnbox.measures(data)["share_at_prior"].item() == pytest.approx(share)
    fix = {name: 0 for name in PLAIN if name != "midpoint"}
    found = urnbox.mle(data, "bayes:pooled", fix=fix).table.set_index("parameter")["estimate"]
    replayed = urnbox.simulate(data, "bayes:pooled", fix=fix, set=found.to_dict()).data
    assert urnbox.measures(replayed)["share_at_prior"].item() == pytest.approx(share, abs=0.04)


def test_ratios_by_bead_survive_every_layout():
    ratios = [None, 0.6, 0.9, 0.5, 0.8]
    long = news_study(3).assign(ratio=ratios * 3, rt=range(15))
    study = urnbox.read(long, own_prior=True, where="rt != 7")
    assert study.table["ratio_by_step"].tolist() == ["nan 0.6 0.9 0.5 0.8"] * 3
    keys = ["participant", "trial", "sequence"]
    wide = long.pivot(index=keys, columns="draws", values=["ratio", "report"]).dropna(axis=1)
    wide = wide.set_axis([f"{name}{draws}" for name, draws in wide], axis=1).reset_index()
    simulated = urnbox.simulate(study, "bayes:pooled").data
    for source in (wide, study.table, simulated):
        assert urnbox.read(source).table["ratio_by_step"].equals(study.table["ratio_by_step"])
    signs = np.array([[1 if bead == "R" else -1 for bead in own] for own in study.table["sequence"]])
    ideal = expit(logit(study.table[["prior"]].to_numpy()) + np.cumsum(signs * logit(ratios[1:]), axis=1))
    distance = abs(long["report"].to_numpy().reshape(3, 5)[:, 1:] - ideal).mean(axis=1)
    np.testing.assert_allclose(urnbox.measures(long, own_prior=True)["distance_from_bayes"], distance)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["anchored", "asymmetric"])
def test_noisier_reports_do_not_pass_for_base_rate_neglect(rule, tmp_path):
    rng, rows = np.random.default_rng(0), []
    for who, trial in np.ndindex(24, 3):
        group, noise = [("control", 0.15), ("treated", 0.6)][who % 2]
        beads, beliefs = rng.choice([1, -1], 8), [0.0]
        for bead in beads:
            beliefs.append(0.9 * beliefs[-1] + bead * logit(0.65))
        reports = expit(beliefs + rng.logistic(0, noise, 9)).round(2)
        sequence = "".join(np.where(beads > 0, "R", "B"))
        rows += [(f"p{who}", group, trial, 0.65, sequence, k, report) for k, report in enumerate(reports)]
    data = pd.DataFrame(
        rows, columns=["participant", "group", "trial", "ratio", "sequence", "draws", "report"]
    )
    urnbox.fit(data, rule, formula="~ group", fix=PLAIN, min_ess=100, out=tmp_path)
    analysis = urnbox.load(tmp_path)
    assert analysis.fit.name == f"{rule}:hierarchical"
    alone, checked = (
        own.findings.set_index("quantity")["verdict"] for own in (urnbox.Analysis([analysis.fit]), analysis)
    )
    assert alone["prior_weight"] == "lower"
    assert checked["prior_weight"] in ("unclear", "equivalent")
    assert checked["noise"] == "higher"
    assert "was fitted too" in repr(analysis)
