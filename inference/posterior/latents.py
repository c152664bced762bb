"""The latent quantities of recorded trials, step by step, under draws of the posterior."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from urnbox.inference.kernels.likelihood import Predictor
from urnbox.inference.posterior.playing import Players
from urnbox.models.latents import LOG_LIKELIHOOD, LOG_ODDS, beliefs, with_latents
from urnbox.models.trials import Trials, pick_component

type Columns = dict[str, np.ndarray]


class Steps:
    """The steps that were passed, in order: ``trial`` and ``step`` give each one's place."""

    def __init__(self, players: Players) -> None:
        self.players, model = players, players.rules[0]
        task, response, stimuli = model.task, model.response, model.stimuli
        width, self.draws = stimuli.path.shape[1], task.draws(stimuli)
        self.trial, self.step = np.nonzero(np.arange(width) <= task.last_step[:, None])
        self.observed = response.observations(task.outcome(), stimuli.first, width)
        self.scored = self.at(np.logical_or.reduce([self.observed[name] for name in response.counts]))
        self.asked = self.step >= stimuli.first[self.trial]
        trials = Trials(np.arange(players.cell.size), players.cell, stimuli, ())
        self.predictors = [Predictor(with_latents(rule), trials, self.observed) for rule in players.rules]
        self.of_choices = {f"{kind}_{action}" for kind in ("p", "logit") for action in response.counts}

    def at(self, values: np.ndarray) -> np.ndarray:
        """Pick these steps from trial × step."""
        return values[self.trial, self.step]

    def _of_rule(self, predictor: Predictor, theta: np.ndarray) -> Columns:
        found = predictor(theta)
        columns = {name: self.at(values) for name, values in (beliefs(found, self.draws) | found).items()}
        columns[LOG_LIKELIHOOD][~self.scored] = np.nan
        for name in self.of_choices & columns.keys():
            columns[name][~self.asked] = np.nan
        return {name: values for name, values in columns.items() if name != LOG_ODDS}

    def _average(self, draws: Iterable[tuple[list[np.ndarray], np.ndarray]]) -> Columns:
        """Weight each rule by its share. A quantity is averaged over the rules that have it."""
        total, weight = (defaultdict[str, np.ndarray](lambda: np.zeros(self.trial.size)) for _ in range(2))
        for thetas, shares in draws:
            for predictor, theta, share in zip(self.predictors, thetas, shares[self.trial].T, strict=True):
                for name, values in self._of_rule(predictor, theta).items():
                    total[name] += np.where(share > 0, values, 0) * share
                    weight[name] += share
        return {name: total[name] / np.where(weight[name] > 0, weight[name], np.nan) for name in total}

    def means(self, draws: Iterable[int]) -> Columns:
        return self._average(map(self.players.at, draws))

    def each(self, draws: Iterable[int], rng: np.random.Generator) -> Iterator[Columns]:
        """Give the quantities under each draw. A mixture's component is drawn too."""
        for thetas, shares in map(self.players.at, draws):
            chosen = pick_component(shares, self.players.chooser, rng)
            yield self._average([(thetas, np.eye(len(thetas))[chosen])])
