"""The paper's data against quadrature, and the thesis's design against a very long run."""

import numpy as np
import pytest

import urnbox

SEEDS = (0, 1, 2)


def means(fit, expected):
    """Give each population mean's distance from the reference, its sd, and its Monte Carlo error."""
    summary = fit.summary.query("participant == ''").set_index("parameter")
    for name in (name for name in expected if f"{name}_sd" in expected):
        row, sd = summary.loc[name], expected[f"{name}_sd"]
        yield name, abs(row["mean"] - expected[name]), sd, sd / np.sqrt(row["ess_bulk"])


def assert_within_monte_carlo_error(analysis, conditions):
    for fit in analysis:
        expected = conditions[fit.condition][fit.name]
        assert fit.converged, fit.headline
        for name, distance, _, error in means(fit, expected):
            assert distance < 4 * error + 0.0005, (fit.headline, name)  # The reference has three decimals.
        if "lopo" in expected:
            score = fit.pointwise("lopo")
            # Twice the resolution moves the reference's deviances by up to 0.02.
            assert abs(score.elpd + expected["lopo"] / 2) < 4 * score.mcse + 0.01, fit.headline
        if not fit.model.rule.free:
            assert -2 * fit.pointwise("waic").elpd == pytest.approx(expected["waic"], abs=0.001)


def test_one_condition_of_the_paper_at_default_settings(reference_dir, reference):
    table = urnbox.read(reference_dir / "data" / "urn_boos2016.csv").table
    analysis = urnbox.analyze(table[table["condition"] == "PcLu"], prior="paper")
    assert_within_monte_carlo_error(analysis, reference("urn_boos2016")["conditions"])
    assert 0.4 < (analysis["weighting:pooled"].tree["posterior"]["gamma"] < 1).mean() < 0.66


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_paper_at_default_settings(reference_dir, reference, seed):
    analysis = urnbox.analyze(reference_dir / "data" / "urn_boos2016.csv", prior="paper", seed=seed)
    assert sum(fit.record.iterations > 0 for fit in analysis) == 12
    assert_within_monte_carlo_error(analysis, reference("urn_boos2016")["conditions"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_paper_with_small_monte_carlo_error(reference_dir, reference, seed):
    analysis = urnbox.analyze(
        reference_dir / "data" / "urn_boos2016.csv", prior="paper", seed=seed, min_ess=4000
    )
    assert analysis.converged
    for fit in analysis:
        expected = reference("urn_boos2016")["conditions"][fit.condition][fit.name]
        for criterion in expected.keys() & {"waic", "lopo"}:
            assert abs(-2 * fit.pointwise(criterion).elpd - expected[criterion]) < 1.5, (
                fit.headline,
                criterion,
            )
        if "lopo_by_choice" in expected:
            assert -2 * fit.pointwise("lopo_by_choice").elpd == pytest.approx(
                expected["lopo_by_choice"], rel=0.01
            )
        for name, distance, sd, _ in means(fit, expected):
            assert distance < 0.15 * sd, (fit.headline, name)
    assert 0.48 < (analysis["PcLu", "weighting:pooled"].tree["posterior"]["gamma"] < 1).mean() < 0.58


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_papers_data_converge_under_the_default_priors(reference_dir, seed):
    models = "weighting:pooled,weighting:unpooled,weighting:hierarchical"
    assert urnbox.analyze(reference_dir / "data" / "urn_boos2016.csv", models, seed=seed).converged


@pytest.mark.slow
def test_the_papers_two_step_analysis(reference_dir, reference):
    fits = urnbox.fit(
        reference_dir / "data" / "urn_boos2016.csv", "weighting:unpooled", prior="paper", min_ess=4000
    )
    for name, expected in reference("urn_boos2016")["mixed_model_uncertain_likelihood"].items():
        table = urnbox.two_step(fits, f"{name} ~ C(prior) * C(p_h2)").table.set_index("term")
        found = table.loc["C(p_h2)[T.0.3]", ["estimate", "se"]].tolist()
        assert found == pytest.approx(expected["from_exact_means"], abs=0.01)
        assert found == pytest.approx(expected["published"], abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_simulated_box_study(reference_dir, reference, seed):
    analysis = urnbox.fit(reference_dir / "data" / "box_simulated.csv", "softmax:hierarchical", seed=seed)
    assert [fit.converged for fit in analysis] == [True, True]
    summary = analysis["limited"].summary.set_index("parameter")
    for name, expected in reference("box_simulated")["posterior"].items():
        assert abs(summary["mean"][name] - expected["mean"]) < 0.2 * expected["sd"], name


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_real_box_study_converges_in_its_main_modes(reference_dir, seed):
    analysis = urnbox.fit(reference_dir / "data" / "box_eisenberg2019.csv", "softmax:hierarchical", seed=seed)
    assert [fit.converged for fit in analysis] == [True, True]
    spread = analysis.summary.query("parameter == 'sigma_log_alpha'").set_index("condition")["median"]
    # By quadrature, the narrow mode holds 99.5% of the mass in fixed_win. The wide one is near 3.
    assert spread["fixed_win"] < 1 < 4 < spread["decreasing_win"]
