"""The two hierarchical models as an expert would write them in PyMC, for nutpie."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key


def urn_model(data: dict[str, Any], centred: bool) -> pm.Model:
    with pm.Model() as model:
        mu, sigma = pm.Normal("mu_gamma", 1, 1), pm.Uniform("sigma_gamma", 0, 30, initval=1)
        phi, count = pm.Beta("phi", 1, 1), pm.Pareto("lambda", 1.5, 0.1, initval=2)
        a, b = phi * count, (1 - phi) * count
        if centred:
            gamma = pm.TruncatedNormal("gamma", mu, sigma, lower=0, shape=data["P"])
        else:
            above = pm.Uniform("quantile", shape=data["P"]) * pt.erfc(-mu / sigma / math.sqrt(2))
            gamma = pm.Deterministic("gamma", mu + sigma * math.sqrt(2) * pt.erfcinv(above))
        # p0 stays on the logit scale, where it cannot round to 0 or 1.
        scale = 1.0 if centred else pt.sqrt(1 / a**2 + 1 / a + 1 / b**2 + 1 / b)
        shift = 0.0 if centred else pt.log(a / b)
        logit = pm.Deterministic("logit_p0", shift + scale * pm.Flat("offset", shape=data["P"]))
        normaliser = pt.gammaln(count) - pt.gammaln(a) - pt.gammaln(b) + pt.log(scale)
        pm.Potential("population", a * logit - count * pt.softplus(logit) + normaliser)
        z = gamma[data["who"]] * data["x"] + ((1 - gamma) * logit)[data["who"]]
        pm.Potential("choices", data["k"] * z - data["n"] * pt.softplus(z))
    return model


@numba.njit(cache=True, fastmath=True)
def box_kernel(theta: Any, red: Any, next_red: Any, who: Any, state: Any, counts: Any) -> Any:
    """The log-likelihood and its exact gradient in (α, β, η), by one induction for each participant."""
    size, total, gradient = 12, 0.0, np.zeros_like(theta)
    value, opening = np.zeros((red.size, 3)), np.zeros((red.size, 3))  # A loss, then its two derivatives.
    for e in range(who.size):
        p = who[e]
        alpha, beta, eta = theta[0, p], theta[1, p], theta[2, p]
        if e == 0 or who[e - 1] != p:
            for i in range(size - 1, -1, -1):
                hazard = 1 / (size - i) if i else 0.0
                for s in range(i * (i + 1) // 2, (i + 1) * (i + 2) // 2):
                    for k in range(3):
                        ahead = value[s + i + 1, k] + next_red[s] * (
                            value[s + i + 2, k] - value[s + i + 1, k]
                        )
                        opening[s, k] = (1 - hazard) * ahead
                    opening[s, 0] += (1 - hazard) * alpha + hazard * beta
                    opening[s, 1] += 1 - hazard
                    opening[s, 2] += hazard
                    naming = min(red[s], 1 - red[s])
                    opens = opening[s, 0] < naming
                    value[s, 0] = min(opening[s, 0], naming)
                    value[s, 1], value[s, 2] = opens * opening[s, 1], opens * opening[s, 2]
        s = state[e]
        losses = red[s], 1 - red[s], opening[s, 0]
        least = min(losses)
        weights = (
            math.exp(eta * (least - losses[0])),
            math.exp(eta * (least - losses[1])),
            math.exp(eta * (least - losses[2])),
        )
        normaliser, visits = weights[0] + weights[1] + weights[2], counts[e, 0] + counts[e, 1] + counts[e, 2]
        total -= visits * math.log(normaliser)
        for a in range(3):
            total += counts[e, a] * eta * (least - losses[a])
            gradient[2, p] -= (counts[e, a] - visits * weights[a] / normaliser) * losses[a]
        for k in range(2):
            gradient[k, p] -= (counts[e, 2] - visits * weights[2] / normaliser) * eta * opening[s, k + 1]
    return np.full(1, total), gradient


class BoxLikelihood(Op):
    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(v) for v in inputs], [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, out: Any) -> None:
        out[0][0], out[1][0] = box_kernel(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k == 0, False] for k in range(6)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0][0] * outputs[1], *(disconnected_type() for _ in range(5))]


@register_funcify_default_op_cache_key(BoxLikelihood)
def _compile(op: Op, node: Apply, **_: Any) -> tuple[Any, int]:
    @numba_njit
    def evaluate(theta: Any, red: Any, next_red: Any, who: Any, state: Any, counts: Any) -> Any:
        return box_kernel(theta, red, next_red, who, state, counts)

    return evaluate, 1


def box_model(data: dict[str, Any], centred: bool) -> pm.Model:
    """The partly centred form offsets α alone, which the data say least about."""
    with pm.Model() as model:
        rows = []
        for name, mean in (("alpha", -4), ("beta", -1), ("eta", 3)):
            mu, sigma = pm.Normal(f"mu_log_{name}", mean, 1.5), pm.HalfNormal(f"sigma_log_{name}", 1)
            if centred and name != "alpha":
                linked = pm.Normal(f"log_{name}", mu, sigma, shape=data["P"])
            else:
                linked = mu + sigma * pm.Normal(f"offset_{name}", shape=data["P"])
            rows.append(pm.Deterministic(name, pt.exp(linked)))
        tables = (data[name] for name in ("red", "next_red", "who", "state", "counts"))
        pm.Potential("choices", BoxLikelihood()(pt.stack(rows), *tables)[0])
    return model


def prepare(task: str, data: dict[str, Any], centred: bool) -> Callable[..., tuple[dict[str, Any], int]]:
    return sampler_of({"urn": urn_model, "box": box_model}[task](data, centred))


def sampler_of(model: pm.Model) -> Callable[..., tuple[dict[str, Any], int]]:
    """Compile, and give a function that samples four chains: their draws by name, and the divergences."""
    compiled = nutpie.compile_pymc_model(model)

    def sample(seed: int, draws: int, target_accept: float) -> tuple[dict[str, Any], int]:
        trace = nutpie.sample(
            compiled,
            draws=draws,
            chains=4,
            seed=seed,
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=False,
        )
        posterior = {name: values.to_numpy() for name, values in trace.posterior.data_vars.items()}
        return posterior, int(trace.sample_stats["diverging"].sum())

    return sample
