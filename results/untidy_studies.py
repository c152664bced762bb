"""Simulate untidy beads studies, for false_findings.py. This shares no code with urnbox.

Each kind of study is a function of a random generator, and of whether there is a true effect.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

MOST_BEADS = 20
RATIOS = (0.85, 0.6) * 4
REPORTED_BEADS = 8
STOPPING_MODELS, REPORT_MODELS = "net_cost,costed_bayes", "weighted_bayes,anchored"

# Each parameter's mean, its sd between people, and the size of a true effect.
POPULATION = {
    "cost": (0.010, 0.006, 0.006),
    "log_eta": (np.log(45), 0.4, np.log(28 / 45)),
    "caution": (2.0, 0.8, -0.8),
    "prior_weight": (0.9, 0.08, 0.0),
    "evidence_weight": (0.8, 0.25, 0.25),
    "log_noise": (np.log(0.25), 0.3, 0.0),
    "logit_stay": (-2.0, 0.8, 0.0),
}


class Study(NamedTuple):
    """Trials, how to analyse them, and the truth.

    A true effect is one of ``term`` on the ``parameters``, in the contrasts that name all of ``levels``. It
    has the ``sign`` in the first of them. No parameters means that it has no name in the fitted models.
    ``real_terms`` have effects of their own in every study, and are not scored.
    """

    trials: pd.DataFrame
    parameters: tuple[str, ...]
    sign: int
    formula: str = "~ group"
    term: str = "group"
    levels: tuple[str, ...] = ("patients",)
    real_terms: tuple[str, ...] = ()
    models: str = STOPPING_MODELS


def sample(rng: np.random.Generator, sizes: dict[str, int], spreads: Sequence[float] = ()) -> pd.DataFrame:
    """Draw people, all of whom follow ``net_cost`` or ``weighted_bayes``. ``spreads`` scale groups' sds."""
    people = pd.DataFrame({"group": np.repeat(list(sizes), list(sizes.values())), "rule": "net_cost"})
    spread = np.repeat(spreads, list(sizes.values())) if spreads else np.ones(len(people))
    for name, (mean, sd, _) in POPULATION.items():
        people[name] = rng.normal(mean, sd * spread)
    return people.assign(participant=[f"p{k:03}" for k in people.index])


def shift(people: pd.DataFrame, name: str, by: float | pd.Series, group: str = "patients") -> pd.DataFrame:
    """Give one group a true effect, or a multiple of it."""
    return people.assign(**{name: people[name] + by * POPULATION[name][2] * (people["group"] == group)})


def make_odd(people: pd.DataFrame, group: str, rules: list[str]) -> pd.DataFrame:
    people = people.copy()
    people.loc[people.index[people["group"] == group][: len(rules)], "rule"] = rules
    return people


def policies(people: pd.DataFrame, ratio: float) -> np.ndarray:
    """Give the chances of naming blue, naming red and drawing, as person × beads seen × reds × action."""
    cost, eta, rule = (
        values.to_numpy()[:, None] for values in (people["cost"], np.exp(people["log_eta"]), people["rule"])
    )
    chances = np.zeros((len(people), MOST_BEADS + 1, MOST_BEADS + 1, 3))
    value = np.zeros((len(people), MOST_BEADS + 2))
    for seen in range(MOST_BEADS, 0, -1):
        lead = 2 * np.arange(seen + 1) - seen
        red = expit(lead * logit(ratio))
        next_red = red * ratio + (1 - red) * (1 - ratio)
        drawing = cost + next_red * value[:, 1:] + (1 - next_red) * value[:, :-1]
        losses = np.stack(np.broadcast_arrays(red, 1 - red, drawing), axis=-1)
        offered = np.array([True, True, seen < MOST_BEADS])
        planned = softmax(np.where(offered, -eta[..., None] * losses, -np.inf), axis=-1)
        value = np.where(rule == "costed_bayes", (planned * losses).sum(-1), losses[..., offered].min(-1))
        urge = 0.9 * abs(lead) + 1.2 * np.log((1 + seen) / 11) - people[["caution"]].to_numpy()
        stops = {
            "collapsing": expit(urge),
            "at_once": 1.0,
            "five_beads": float(seen >= 5),
            "every_bead": 0.0,
        }
        names_red = expit(eta * (2 * red - 1))
        for name, stop in stops.items():
            stop = np.broadcast_to(stop if seen < MOST_BEADS else 1.0, names_red.shape)
            own = np.stack([stop * (1 - names_red), stop * names_red, 1 - stop], axis=-1)
            planned = np.where(rule[..., None] == name, own, planned)
        planned = np.where(rule[..., None] == "guesses", offered / offered.sum(), planned)
        planned = np.where(rule[..., None] == "swaps_keys", planned[..., [1, 0, 2]], planned)
        chances[:, seen, : seen + 1] = planned
    return chances


def _beads(rng: np.random.Generator, people: int, ratio: float, count: int) -> np.ndarray:
    """Give each person a sequence from a random jar, with True for red."""
    return rng.random((people, count)) < np.where(rng.random((people, 1)) < 0.5, ratio, 1 - ratio)


def _spelt(beads: np.ndarray) -> list[str]:
    return ["".join(row) for row in np.where(beads, "R", "B")]


def _known(people: pd.DataFrame) -> pd.DataFrame:
    return people.drop(columns=["rule", *POPULATION]).assign(simulated=True)


def decide(rng: np.random.Generator, people: pd.DataFrame, ratios: Sequence[float] = RATIOS) -> pd.DataFrame:
    """Let everyone draw beads until she names a jar. The first bead is shown unasked."""
    chances, who, trials = (
        {ratio: policies(people, ratio) for ratio in set(ratios)},
        np.arange(len(people)),
        [],
    )
    for ratio in ratios:
        beads = _beads(rng, len(people), ratio, MOST_BEADS)
        met = chances[ratio][who[:, None], np.arange(1, MOST_BEADS + 1), beads.cumsum(axis=1)]
        actions = (rng.random((*beads.shape, 1)) > met.cumsum(axis=-1)[..., :2]).sum(axis=-1)
        last = (actions < 2).argmax(axis=1)
        answers = {"draws": last + 1, "choice": np.where(actions[who, last] == 1, "R", "B")}
        trials.append(
            _known(people).assign(ratio=ratio, max_draws=MOST_BEADS, sequence=_spelt(beads), **answers)
        )
    return pd.concat(trials).sort_values("participant", kind="stable", ignore_index=True)


def report(rng: np.random.Generator, people: pd.DataFrame, sequences: int = 4) -> pd.DataFrame:
    """Let everyone state the probability of the red jar after each bead, often rounded to 5% or 10%."""
    rows, size, ratio = [], len(people), 0.7
    for trial in range(1, sequences + 1):
        beads = _beads(rng, size, ratio, REPORTED_BEADS)
        belief, said = np.zeros(size), np.full(size, 0.5)
        for seen, red in enumerate(beads.T, 1):
            evidence = np.where(red, 1, -1) * logit(ratio)
            belief = people["prior_weight"] * belief + people["evidence_weight"] * evidence
            meant = expit(belief + rng.logistic(0, np.exp(people["log_noise"])))
            meant = np.where(people["rule"] == "guesses", rng.random(size), meant)
            step = rng.choice([0.01, 0.05, 0.1], size)
            stays = (rng.random(size) < expit(people["logit_stay"])) | (people["rule"] == "never_moves")
            said = np.where(stays, said, np.round(meant / step) * step).round(2)
            columns = {
                "trial": trial,
                "ratio": ratio,
                "sequence": _spelt(beads),
                "draws": seen,
                "report": said,
            }
            rows.append(_known(people).assign(**columns))
    return pd.concat(rows).sort_values(["participant", "trial", "draws"], ignore_index=True)


EQUAL = {"controls": 25, "patients": 25}
UNEQUAL = {"controls": 45, "patients": 15}


def clean_cost(rng: np.random.Generator, effect: bool) -> Study:
    return Study(decide(rng, shift(sample(rng, EQUAL), "cost", effect)), ("cost",), 1)


def clean_noise(rng: np.random.Generator, effect: bool) -> Study:
    return Study(decide(rng, shift(sample(rng, EQUAL), "log_eta", effect)), ("eta",), -1)


def odd_controls(rng: np.random.Generator, effect: bool) -> Study:
    """Two controls guess, and one always takes five beads. Patients are noisier."""
    people = make_odd(sample(rng, EQUAL), "controls", ["guesses", "guesses", "five_beads"])
    return Study(decide(rng, shift(people, "log_eta", effect)), ("eta",), -1)


def odd_patients(rng: np.random.Generator, effect: bool) -> Study:
    """One patient takes every bead, one guesses, and one swaps the keys."""
    people = make_odd(sample(rng, EQUAL), "patients", ["every_bead", "guesses", "swaps_keys"])
    return Study(decide(rng, shift(people, "cost", effect)), ("cost",), 1)


def guessing_patients(rng: np.random.Generator, effect: bool) -> Study:
    """Four patients guess, which shortens their group's sampling just as a cost would."""
    people = make_odd(sample(rng, EQUAL), "patients", ["guesses"] * 4)
    return Study(decide(rng, shift(people, "cost", effect)), ("cost",), 1)


def unequal(rng: np.random.Generator, effect: bool) -> Study:
    """A third as many patients, who vary three times as much."""
    return Study(decide(rng, shift(sample(rng, UNEQUAL, (0.6, 1.8)), "cost", 1.5 * effect)), ("cost",), 1)


def small(rng: np.random.Generator, effect: bool) -> Study:
    people = sample(rng, {"controls": 14, "patients": 7}, (0.7, 1.4))
    return Study(decide(rng, shift(people, "cost", 2 * effect)), ("cost",), 1)


def three_groups(rng: np.random.Generator, effect: bool) -> Study:
    """The score is pure noise."""
    people = sample(rng, {"at_risk": 20, "controls": 20, "patients": 20})
    people = shift(people, "cost", 1.3 * effect).assign(score=rng.normal(50, 10, len(people)).round())
    return Study(decide(rng, people), ("cost",), 1, "~ group + score")


def confounded(rng: np.random.Generator, effect: bool) -> Study:
    """Patients have a lower IQ, and a lower IQ goes with a higher cost and more noise."""
    people = sample(rng, EQUAL)
    iq = rng.normal(np.where(people["group"] == "patients", -0.5, 0.5))
    people = people.assign(cost=people["cost"] - 0.003 * iq, log_eta=people["log_eta"] + 0.2 * iq)
    people = shift(people, "cost", 1.2 * effect).assign(iq=(100 + 12 * iq).round())
    return Study(decide(rng, people), ("cost",), 1, "~ group + iq", real_terms=("iq",))


def slopes(rng: np.random.Generator, effect: bool) -> Study:
    """Patients have higher and skewed scores, which go with the cost among them alone."""
    people = sample(rng, {"controls": 30, "patients": 30})
    typical = pd.Series(np.where(people["group"] == "patients", 12.0, 5.0))
    score = rng.gamma(4, typical / 4).round()
    people = shift(people, "cost", effect * (score - typical) / 5).assign(score=score)
    real = ("group", "score") if effect else ()
    return Study(decide(rng, people), ("cost",), 1, "~ group * score", "group:score", real_terms=real)


def trial_with_dropouts(rng: np.random.Generator, effect: bool) -> Study:
    """Everyone's cost falls with practice. Those who drew few beads tend to drop out, more so in therapy."""
    people = sample(rng, {"therapy": 25, "waitlist": 25})
    later = people.assign(
        cost=people["cost"] + rng.normal(-0.001, 0.002, len(people)),
        log_eta=people["log_eta"] + rng.normal(0, 0.15, len(people)),
    )
    before, after = decide(rng, people), decide(rng, shift(later, "cost", -0.8 * effect, "therapy"))
    draws = before.groupby("participant")["draws"].mean().to_numpy()
    risk = expit(np.where(people["group"] == "therapy", -1, -2) - (draws - draws.mean()) / draws.std())
    stayed = people.loc[rng.random(len(people)) > risk, "participant"]
    trials = pd.concat([before.assign(session=1), after[after["participant"].isin(stayed)].assign(session=2)])
    trials = trials.rename(columns={"group": "arm"})
    real = ("session", "arm") if effect else ("session",)
    # The contrast is waitlist less therapy.
    return Study(trials, ("cost",), 1, "~ arm * session", "arm:session", ("therapy",), real)


def subgroup(rng: np.random.Generator, effect: bool) -> Study:
    """A third of the patients decide at once. Without the effect, a sixth of each group does."""
    people = make_odd(sample(rng, EQUAL), "patients", ["at_once"] * (8 if effect else 4))
    return Study(decide(rng, make_odd(people, "controls", ["at_once"] * (0 if effect else 4))), (), 0)


def noisy_planners(rng: np.random.Generator, effect: bool) -> Study:
    """People follow ``costed_bayes``, and patients are much noisier, which ``net_cost`` takes for a cost."""
    people = sample(rng, EQUAL).assign(rule="costed_bayes")
    return Study(decide(rng, shift(people, "log_eta", 2 * effect)), ("eta",), -1)


def collapsing(rng: np.random.Generator, effect: bool) -> Study:
    """People follow a rule that is not fitted."""
    people = sample(rng, EQUAL).assign(rule="collapsing")
    return Study(decide(rng, shift(people, "caution", effect)), (), 0)


def one_trial(rng: np.random.Generator, effect: bool) -> Study:
    """One sequence for each ratio, as in the classic studies."""
    return Study(decide(rng, shift(sample(rng, EQUAL), "cost", 2 * effect), RATIOS[:2]), ("cost",), 1)


def _of_reports(rng: np.random.Generator, people: pd.DataFrame, effect: float) -> Study:
    trials = report(rng, shift(people, "evidence_weight", effect))
    return Study(trials, ("evidence_weight",), 1, models=REPORT_MODELS)


def clean_reports(rng: np.random.Generator, effect: bool) -> Study:
    return _of_reports(rng, sample(rng, EQUAL), effect)


def odd_reports(rng: np.random.Generator, effect: bool) -> Study:
    """Two patients answer at random, and one never moves the slider."""
    people = make_odd(sample(rng, EQUAL), "patients", ["guesses", "guesses", "never_moves"])
    return _of_reports(rng, people, effect)


KINDS: dict[str, Callable[[np.random.Generator, bool], Study]] = {
    kind.__name__: kind
    for kind in (
        *(clean_cost, clean_noise, odd_controls, odd_patients, guessing_patients, unequal, small),
        *(three_groups, confounded, slopes, trial_with_dropouts, subgroup, noisy_planners, collapsing),
        *(one_trial, clean_reports, odd_reports),
    )
}
