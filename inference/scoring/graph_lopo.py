"""Leave one participant out of any graph. Only her trials go: her covariates and other measures stay known.

Let f(u) be the product of the graph's other terms in her own variables u, given a draw of everything else.
Her trials y then have the probability ∫ p(y | u) f(u) du / ∫ f(u) du. Both integrals are sums over one set of
nodes, weighted by 1/q: her value in that draw, and others drawn from a proposal q. With her own value among
the nodes, the ratio of the two sums is exactly the density ratio between the two posteriors, each extended
by the nodes (as in the conditional importance sampling of Andrieu, Doucet and Holenstein 2010). So the
weighting and bridging of ``lopo`` hold for any number of nodes, and more of them only steady the weights.

All people take their nodes in the same evaluations. That needs each one's terms to be free of the others'
variables. Where they are not, her own value is the only node, and most people need a refit.
"""

import numpy as np
from scipy.stats import multivariate_t

from urnbox.inference.graph_terms import GraphTerms, Values, each_point
from urnbox.inference.mcmc.diagnostics import diagnose
from urnbox.inference.mcmc.nuts import Nuts
from urnbox.inference.parallel import Tick, stream
from urnbox.inference.scoring.lopo import Estimate, batches, gather_estimates
from urnbox.inference.scoring.psis import log_sum_exp

_NODES, _TAILS = 24, 4
_REFIT_TUNE = 400
_BATCH_WITH_NODES, _BATCH_WITHOUT = 125, 500
"""The draws that are used of each half chain. Without nodes each is noisier, and far cheaper."""


class Integrals:
    """Each participant's probability under draws of a graph. ``values`` are the whole fit's, by chain."""

    def __init__(self, terms: GraphTerms, values: Values) -> None:
        self.terms, self.nodes = terms, 1
        if terms.people and terms.by_participant:
            own = np.array([self._stack(point) for point in each_point(values)])
            self.centre, deviations = own.mean(axis=0), own - own.mean(axis=0)
            covariance = np.einsum("spi,spj->pij", deviations, deviations) / len(own)
            self.root = np.linalg.cholesky(covariance + 1e-10 * np.eye(own.shape[2]))
            self.variance = own.var(axis=(0, 1)) + 1e-10
            self.student = multivariate_t(np.zeros(own.shape[2]), df=_TAILS)
            if self._are_apart(next(each_point(values)), own[-1]):
                self.nodes = _NODES
        self.batch_size = _BATCH_WITH_NODES if self.nodes > 1 else _BATCH_WITHOUT

    def _stack(self, point: Values) -> np.ndarray:
        """Give the people's variables as participant × element."""
        parts = (np.moveaxis(point[name], axis, 0) for name, axis in self.terms.people.items())
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

    def _replacing(self, point: Values, stacked: np.ndarray) -> Values:
        """Undo ``_stack``."""
        changed, start = dict(point), 0
        for name, axis in self.terms.people.items():
            shape, width = np.moveaxis(point[name], axis, 0).shape, point[name].size // len(stacked)
            changed[name] = np.moveaxis(stacked[:, start : start + width].reshape(shape), 0, axis)
            start += width
        return changed

    def _are_apart(self, point: Values, other: np.ndarray) -> bool:
        """Move half of the people, and see whether the others' terms stay. Some half parts each pair."""
        before, own, number = self.terms(point), self._stack(point), np.arange(self.terms.n_people)
        for bit, side in np.ndindex(int(number[-1]).bit_length(), 2):
            stays = (number >> bit) % 2 == side
            after = self.terms(self._replacing(point, np.where(stays[:, None], own, other)))
            for old, new in ((before.together, after.together), (before.others, after.others)):
                if not np.allclose(old[stays[: old.size]], new[stays[: old.size]], rtol=1e-10, atol=1e-10):
                    return False
        return True

    def _propose(self, own: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Give node × participant × element, and log q up to a constant.

        q is an even mixture of two Student t's: one shaped like her posterior, and one like the spread of the
        other people in this draw, which stands in for the population.
        """
        others = len(own) - 1
        middle = (own.sum(axis=0) - own) / others
        squares = np.square(own).sum(axis=0) - np.square(own) - others * np.square(middle)
        spread = np.sqrt((squares.clip(0) + self.variance) / others)
        shape = (self.nodes - 1, *own.shape)
        noise = self.student.rvs(shape[0] * shape[1], random_state=rng).reshape(shape)
        like_her = self.centre + np.einsum("pij,npj->npi", self.root, noise)
        drawn = np.where(rng.random((*shape[:2], 1)) < 0.5, like_her, middle + spread * noise)
        nodes = np.concatenate([own[None], drawn])
        standard = np.linalg.solve(self.root, (nodes - self.centre)[..., None])[..., 0]
        return nodes, np.logaddexp(
            self.student.logpdf(standard) - np.log(self.root.diagonal(axis1=1, axis2=2)).sum(axis=1),
            self.student.logpdf((nodes - middle) / spread) - np.log(spread).sum(axis=1),
        )

    def _integrate(self, point: Values, rng: np.random.Generator) -> np.ndarray:
        if self.nodes == 1:
            terms = self.terms(point)
            return np.concatenate([terms.together, terms.alone])
        nodes, log_q = self._propose(self._stack(point), rng)
        found = [self.terms(self._replacing(point, node)) for node in nodes]
        # Far-out nodes can overflow a rule or a density. They carry no weight.
        alone, together, others = (
            np.fmax([getattr(terms, name) for terms in found], -1e200)
            for name in ("alone", "together", "others")
        )
        log_weights = others - log_q[:, : others.shape[1]]
        log_weights -= log_sum_exp(log_weights, axis=0)
        weighted = np.hstack([together + log_weights, alone + log_weights[:, self.terms.participant]])
        return log_sum_exp(weighted, axis=0)

    def __call__(self, values: Values, rng: np.random.Generator) -> np.ndarray:
        """Give log-probabilities as batch × draw × (each participant's trials together, then each trial)."""
        thinned = {name: batches(draws, self.batch_size) for name, draws in values.items()}
        shape = next(iter(thinned.values())).shape[:2]
        return np.reshape([self._integrate(point, rng) for point in each_point(thinned)], (*shape, -1))


def graph_lopo_scores(
    terms: GraphTerms, nuts: Nuts, values: Values, seed: int, tick: Tick
) -> dict[str, np.ndarray]:
    """Score each participant, in the order of their first trials, and each trial as ``lopo_by_choice``."""
    integrals = Integrals(terms, values)
    whole, people = integrals(values, stream(seed, "lopo")), []
    order = list(dict.fromkeys(terms.participant.tolist()))
    for done, who in enumerate(order):
        tick(done, len(order))
        rows = np.flatnonzero(terms.participant == who)
        person, hers = Estimate(rows, np.arange(rows.size)), np.append(who, rows - terms.participant.size)
        person.weigh(whole[..., hers])
        if not person.reliable:
            rng = stream(seed, "lopo", who)
            length = 2 * integrals.batch_size
            refit = nuts.run(rng, _REFIT_TUNE, length, length, left_out=who).values
            without = integrals(refit, rng)[:, : whole.shape[1], hers]
            moved = np.concatenate([draws.reshape(*draws.shape[:2], -1) for draws in refit.values()], axis=2)
            person.bridge(np.concatenate([whole[..., hers], without], axis=1), diagnose(moved))
        people.append(person)
    return gather_estimates(people, terms.participant.size)
