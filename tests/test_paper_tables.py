"""The tables of a paper, against hand counts, other libraries, and people simulated from the population."""

import re
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from small_studies import group_study, stopping_study
from statsmodels.stats.meta_analysis import effectsize_smd

import urnbox
from urnbox import plots
from urnbox.inference.posterior import standardised
from urnbox.inference.posterior.effects import Effects
from urnbox.inference.posterior.standardised import score_correlations, standardised_effects
from urnbox.models.errors import UrnboxError
from urnbox.results.group_tests import mean_difference, odds_ratio
from urnbox.results.participant_table import spss_names


def beads():
    """Every bead is red. c1 has more trials than the others, and p2 names the blue jar half of the time."""
    draws = {
        ("c1", 0.85): [2, 2, 4, 4],
        ("c2", 0.85): [5],
        ("p1", 0.85): [1, 3],
        ("p2", 0.85): [1],
        **{(who, 0.6): [n] for who, n in {"c1": 8, "c2": 6, "p1": 3, "p2": 2}.items()},
    }
    rows = [(who, ratio, n) for (who, ratio), counts in draws.items() for n in counts]
    table = pd.DataFrame(rows, columns=["participant", "ratio", "draws"])
    return table.assign(
        max_draws=10,
        sequence="R" * 10,
        choice=["R"] * (len(rows) - 1) + ["B"],
        group=table["participant"].str[0].map({"c": "controls", "p": "patients"}),
        ip="10.0.0.7",
        **{"1st score (%)": table["participant"].str[1].astype(int)},
    )


@cache
def described():
    return urnbox.fit(beads(), "random", by="group", keep="1st score (%)")


@cache
def modelled():
    return urnbox.fit(
        group_study(16, 30), "weighting", formula="gamma ~ group + score", fix={"p0": 0.4}, min_ess=50
    )


def test_descriptives_are_of_peoples_means_by_version_and_group():
    table = described().descriptives.query("measure == 'draws_to_decision'")
    assert table[["version", "group", "participants", "mean"]].to_numpy().tolist() == [
        ["ratio=0.6", "controls", 2, 7],
        ["ratio=0.6", "patients", 2, 2.5],
        ["ratio=0.85", "controls", 2, 4],
        ["ratio=0.85", "patients", 2, 1.5],
    ]
    assert table["sd"].tolist() == pytest.approx([2**0.5, 0.5**0.5] * 2)
    layout = described().descriptive_table
    assert list(layout) == ["version", "measure", "group: controls", "group: patients"]
    assert layout.iloc[2].tolist() == ["ratio=0.6", "draws to decision", "7 (1.41)", "2.5 (0.707)"]


def test_conditions_are_groups_only_if_they_hold_different_people():
    apart = urnbox.fit(beads().rename(columns={"group": "condition"}), "random", by="condition")
    assert apart.group_differences.query("measure == 'draws_to_decision'")["difference"].tolist() == [
        -4.5,
        -2.5,
    ]
    paired = urnbox.fit(beads().eval("condition = ratio"), "random", by="condition")
    assert paired.group_differences.empty


def test_the_observed_mean_has_one_value():
    trials = beads().query("ratio != 0.6")
    analysis = urnbox.fit(trials, "threshold", by="group", formula="~ group", max_iterations=60)
    assert analysis.descriptives.query("measure == 'draws_to_decision'")["mean"].tolist() == [4, 1.5]
    assert analysis.checks.measures.query("measure == 'draws_to_decision'")["observed"].tolist() == [4, 1.5]
    assert analysis.contrasts.query("quantity == 'draws_to_decision'")["observed"].tolist() == [-2.5]
    assert analysis.group_differences.query("measure == 'draws_to_decision'")["difference"].tolist() == [-2.5]


def test_a_design_column_splits_results():
    trials = beads().assign(block=[1, 2] * 6)
    analysis = urnbox.fit(trials, "random", by="block")
    assert analysis.group is None
    assert analysis.descriptives["version"].unique().tolist() == [
        f"ratio={ratio}, block={block}" for ratio in (0.6, 0.85) for block in (1, 2)
    ]
    assert set(analysis.checks.measures["group"]) == {"1", "2"}
    assert urnbox.measures(trials, by="block").query("participant == 'c1'")["trials"].tolist() == [3, 2]


def test_jumping_is_counted_by_person():
    table = described().jumping_to_conclusions
    assert table["jumped"].tolist() == [0, 1, 0, 2]
    assert table["odds_ratio"].tolist()[1::2] == [np.inf, np.inf]
    assert "0 of 2 (controls) and 2 of 2 (patients)" in described().report()


@pytest.mark.parametrize(("yes", "sizes"), [((12, 3), (40, 38)), ((5, 0), (20, 20)), ((0, 4), (9, 12))])
def test_each_limit_of_an_odds_ratio_leaves_its_share_in_the_conditional_tail(yes, sizes):
    from math import comb

    found, counts = odds_ratio(yes, sizes, 0.95), np.arange(sum(yes) + 1)
    ways = np.array([comb(sizes[0], k) * comb(sizes[1], sum(yes) - k) for k in counts], float)
    for limit, tail in ((found["lower"], counts >= yes[0]), (found["upper"], counts <= yes[0])):
        if tail.all():
            assert limit in (0, np.inf)
        else:
            assert np.average(tail, weights=ways * limit**counts) == pytest.approx(0.025)
    odds = np.divide(yes, np.subtract(sizes, yes))
    assert found["odds_ratio"] == pytest.approx(odds[0] / odds[1] if yes[1] else np.inf)


def test_a_difference_of_means_is_welchs_with_hedges_g():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 2, 9), rng.normal(0, 1, 14)
    found, test = mean_difference(first, second, 0.95), stats.ttest_ind(first, second, equal_var=False)
    assert [found[n] for n in ("lower", "upper", "p_value")] == pytest.approx(
        [*test.confidence_interval(), test.pvalue]
    )
    g = effectsize_smd(first.mean(), first.std(ddof=1), 9, second.mean(), second.std(ddof=1), 14)[0]
    assert found["hedges_g"] == pytest.approx(g)
    assert "lower" not in mean_difference(np.ones(3), np.zeros(3), 0.95)


def test_answers_against_the_evidence_are_counted_and_flagged():
    assert described().measures["against_evidence"].tolist() == [0, 0, 0, 0.5]
    for text in (" ".join(str(described()).split()), described().report()):
        assert "1 of 4 participants answered against the evidence more than a third of the time (p2)" in text
        assert "Nobody answered" not in text
    tied = urnbox.measures(beads().assign(sequence="RB" * 5, draws=2))
    assert set(tied["against_evidence"]) == {0}
    colourless = urnbox.fit(beads().drop(columns="choice"), "random").report()
    assert "against the evidence" not in colourless


def test_the_participants_table_has_one_row_each_and_no_unused_column():
    table = described().participants.set_index("participant")
    assert table.loc["c1", ["group", "v1st_score", "draws_to_decision_ratio_0_85"]].tolist() == [
        "controls",
        1,
        3,
    ]
    assert table["jumped_to_conclusions_ratio_0_6"].to_dict() == {"c1": 0, "c2": 0, "p1": 0, "p2": 1}
    assert not {"ip", "caution"} & set(table)
    tables, summary = modelled().tables(), modelled().summary.query("parameter == 'gamma'")
    table = tables["participants.csv"].set_index("participant").loc[summary["participant"]]
    assert table["p_atypical"].tolist() == modelled().fit.p_atypical.tolist()
    assert table["gamma_median"].between(table["gamma_lower"], table["gamma_upper"]).all()
    assert tables["participants_codebook.csv"]["name"].tolist() == list(tables["participants.csv"])


def test_the_same_answers_get_the_same_exported_estimates_in_either_group():
    trials = group_study(16, 10)
    twin = trials.query("participant == 'p0'").assign(participant="twin", group="patients")
    analysis = urnbox.fit(pd.concat([trials, twin]), "weighting", formula="~ group", fix={"p0": 0.4})
    fitted = analysis.summary.query("parameter == 'gamma'").set_index("participant")["median"]
    exported = analysis.participants.set_index("participant")["gamma_median"]
    assert fitted["twin"] < 0.85 * fitted["p0"]
    assert exported["twin"] == pytest.approx(exported["p0"], rel=0.04)


def test_names_are_those_that_spss_accepts(tmp_path):
    import pyreadstat

    names = spss_names(
        ["Age", "age", "âge", "ALL", "to", "2nd", "年齢", "性別", "a.b c.", "x" * 70, "x" * 71, "$v"]
    )
    assert names[:6] == ["Age", "age_2", "age_3", "ALL_2", "to_2", "v2nd"]
    assert len({name.lower() for name in names}) == 12
    pyreadstat.write_sav(pd.DataFrame(dict.fromkeys(names, (1.0,))), tmp_path / "names.sav")
    assert pyreadstat.read_sav(tmp_path / "names.sav")[1].column_names == names


def test_effect_sizes_are_those_of_people_drawn_from_the_population(monkeypatch):
    monkeypatch.setattr(standardised, "_bootstrap_weights", lambda people: np.full((1, people), 1 / people))
    trials = group_study(30, 2)
    trials["score"] += 15 * (trials["group"] == "patients")
    model = urnbox.build(trials, "weighting", formula="~ group + score + C(session)")
    rng, gamma, cells = np.random.default_rng(1), model.rule.free[0], model.cells
    truth = model.population.draw_hyperparameters(rng, 1)
    people = model.population.draw_typical(truth.repeat(4000, axis=0), np.arange(30), rng)
    values = model.population.unconstrained(people)[:, 0]
    score, patient = cells["score"].to_numpy(), (cells["group"] == "patients").to_numpy(float)
    later = (cells["session"] == cells["session"].iloc[-1]).to_numpy(float)
    design = np.column_stack([np.ones(60), patient, score / score[:30].std(ddof=1), later])
    expected = np.linalg.lstsq(design, values.mean(axis=0))[0] / np.sqrt(values.var(axis=0).mean())
    effects = Effects(model, SimpleNamespace(hyperparameters=truth[None], random_effects=people[None, :1]))
    assert standardised_effects(effects, gamma)[0, 1:] == pytest.approx(expected[1:], rel=0.01, abs=0.02)
    columns = (
        (values[:, :30] + values[:, 30:]).ravel(),
        np.tile(score[:30], 4000),
        np.tile(patient[:30], 4000),
    )
    plain = np.corrcoef(columns)
    inverse = np.linalg.inv(plain)
    expected = [plain[0, 1], -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])]
    found = list(score_correlations(effects, gamma))
    assert [(name, others) for name, others, _ in found] == [("score", []), ("score", ["group"])]
    assert [draws[0] for *_, draws in found] == pytest.approx(expected, abs=0.01)


def test_the_report_opens_with_the_groups_in_the_tasks_own_words():
    page = described().report()
    assert re.search(r"<h2>Findings</h2>\s*<h3>Do the groups differ\?</h3>", page)
    assert ">the number of beads drawn before deciding</td>" in page.partition("</table>")[0]
    words = re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert not re.search(r"\b(open\w*|box|boxes|urns?)\b|10\.0\.0\.7", words)
    ungrouped = urnbox.fit(stopping_study(), "random").report()
    assert "boxes opened" in ungrouped
    assert not re.search("groups differ|Welch|odds ratio", ungrouped)


def test_the_terminal_has_the_findings_on_one_screen():
    lines = str(modelled()).splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert "the weighting slope is lower for patients than for controls" in " ".join(" ".join(lines).split())


def test_figures_by_group_share_their_axes():
    trials = group_study(8, 10).rename(columns={"session": "condition"})
    analysis = urnbox.fit(trials, "weighting", formula="~ group", fix={"p0": 0.4}, max_iterations=60)
    for draw in (plots.population, plots.participants):
        figure = draw(analysis, by="group")
        assert len({(ax.get_xlim(), ax.get_ylim()) for ax in figure.axes}) == 1 < len(figure.axes)
        assert "patients" in " ".join(text.get_text() for text in figure.legends[0].get_texts())
    ((low, high),) = {ax.get_xlim() for ax in plots.effects(analysis).axes}
    assert analysis.effects["standardised_median"].dropna().between(low, high).all()
    ((low, high),) = {ax.get_ylim() for ax in plots.groups(described()).axes}
    assert low < 1 < 8 < high
    with pytest.raises(UrnboxError, match="one population for all levels of 'score'"):
        plots.population(analysis, by="score")
    with pytest.raises(UrnboxError, match="'prior' varies within people"):
        plots.participants(analysis, by="prior")
