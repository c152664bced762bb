"""Leave one participant out of any graph. Only her trials go: her covariates and other measures stay known.

All people take their nodes in the same evaluations. That needs each one's terms to be free of the others'
variables. Where they are not, her own value is the only node, and most people need a refit.
"""

from collections.abc import Iterator

import numpy as np

from urnbox.inference.graph_terms import GraphTerms
from urnbox.inference.importance import Students
from urnbox.inference.marginal import NO_WEIGHT, Integrand, Terms, Values
from urnbox.inference.mcmc.nuts import Nuts
from urnbox.inference.scoring.lopo import Lopo, batches

_NODES = 23
_REFIT_TUNE = 400
_BATCH_WITH_NODES, _BATCH_WITHOUT = 125, 500
"""The draws that are used of each half chain. Without nodes each is noisier, and far cheaper."""


class GraphIntegrand:
    """The people at the rising places ``who`` on the graph's coordinate. The others keep their values."""

    def __init__(self, terms: GraphTerms, who: np.ndarray) -> None:
        self.terms, self.who, self.rows = terms, who, np.flatnonzero(np.isin(terms.participant, who))
        self.kind, self.owner = np.arange(self.rows.size), np.searchsorted(who, terms.participant[self.rows])

    def effects(self, draws: Values) -> np.ndarray:
        size = len(next(iter(draws.values())))
        parts = [np.moveaxis(draws[name], axis + 1, -1) for name, axis in self.terms.people.items()]
        parts = [part.reshape(size, -1, part.shape[-1])[..., self.who] for part in parts]
        return np.concatenate([np.empty((size, 0, self.who.size)), *parts], axis=1)

    def _at(self, point: Values, effects: np.ndarray) -> tuple[np.ndarray, ...]:
        changed, start = dict(point), 0
        for name, axis in self.terms.people.items():
            changed[name] = point[name].copy()
            view = np.moveaxis(changed[name], axis, -1)
            width = view.size // view.shape[-1]
            view[..., self.who] = effects[start : start + width].reshape(*view.shape[:-1], -1)
            start += width
        found = self.terms(changed)
        return found.others[self.who], found.together[self.who], found.alone[self.rows]

    def __call__(self, draws: Values, nodes: np.ndarray) -> Terms:
        size, _, count, _ = nodes.shape
        points = [{name: values[s] for name, values in draws.items()} for s in range(size)]
        found = [self._at(points[s], nodes[s, :, k]) for s, k in np.ndindex(size, count)]
        # Far-out nodes can overflow a rule or a density. They carry no weight.
        return Terms._make(
            np.fmax(part, NO_WEIGHT).reshape(size, count, -1) for part in zip(*found, strict=True)
        )

    def learn(self, draws: Values) -> None:
        self.like_her = Students(self.effects(draws))

    def weighted_nodes(self, draws: Values, count: int, rng: np.random.Generator) -> tuple[Terms, np.ndarray]:
        """Each draw has nodes of its own. A Student t that fits everyone stands in for the population."""
        own = self.effects(draws)
        everyone = GraphIntegrand(self.terms, np.unique(self.terms.participant)).effects(draws)
        parts = self.like_her, Students.pooled(everyone, self.who.size)
        first = rng.random((len(own), 1, count, self.who.size)) < 0.5
        drawn = np.where(first, *(part.draw(len(own), count, rng) for part in parts))
        nodes = np.concatenate([own[:, :, None], drawn], axis=2)
        terms = self(draws, nodes)
        return terms, terms.others - np.logaddexp(*(part.log_density(nodes) for part in parts))


class GraphLopo(Lopo):
    """``draws`` are of the variables that NUTS moves."""

    def __init__(self, terms: GraphTerms, nuts: Nuts, draws: Values) -> None:
        self.terms, self.nuts, self.draws, self.participant = terms, nuts, draws, terms.participant
        self.nodes = _NODES if terms.people and terms.by_participant and self._are_apart() else 0
        self.batch_size = _BATCH_WITH_NODES if self.nodes else _BATCH_WITHOUT
        self.at_once = terms.n_people

    def _are_apart(self) -> bool:
        """Move half of the people, and see whether the others' terms stay. Some half parts each pair."""
        integrand, (first, *_, last) = self.integrand(np.unique(self.participant)), batches(self.draws, 1)
        own, other = (integrand.effects(draw)[:, :, None] for draw in (first, last))
        before, number = integrand(first, own), np.arange(own.shape[-1])
        for bit, side in np.ndindex(int(number[-1]).bit_length(), 2):
            stays = (number >> bit) % 2 == side
            after = integrand(first, np.where(stays, own, other))
            for old, new in ((before.together, after.together), (before.others, after.others)):
                if not np.allclose(old[..., stays], new[..., stays], rtol=1e-10, atol=1e-10):
                    return False
        return True

    def integrand(self, who: np.ndarray) -> Integrand:
        return GraphIntegrand(self.terms, who)

    def refits(self, who: int, rng: np.random.Generator) -> Iterator[Values]:
        length = 2 * self.batch_size
        yield self.nuts.run(rng, _REFIT_TUNE, length, length, left_out=who).values
