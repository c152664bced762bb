"""Sample a hand-written model with NumPyro's NUTS, one chain on each of four devices."""

import time
from collections.abc import Callable
from typing import Any

import numpyro

numpyro.set_host_device_count(4)  # This must come before JAX starts.

import jax  # noqa: E402
import pymc as pm  # noqa: E402
from numpyro.infer import MCMC, NUTS  # noqa: E402
from pymc.sampling.jax import get_jaxified_graph, get_jaxified_logp  # noqa: E402


def prepare(model: pm.Model) -> Callable[..., tuple[dict[str, Any], int, float]]:
    """As ``with_nutpie.prepare``. Each length of chain is compiled anew, and that is not timed."""
    potential, point = get_jaxified_logp(model, negative_logp=False), model.initial_point()
    start, shown = [point[v.name] for v in model.value_vars], model.unobserved_value_vars
    constrain = jax.jit(jax.vmap(jax.vmap(get_jaxified_graph(inputs=model.value_vars, outputs=shown))))

    def sample(seed: int, draws: int, target_accept: float) -> tuple[dict[str, Any], int, float]:
        def chain(key: Any) -> tuple[Any, Any]:
            kernel = NUTS(potential_fn=potential, target_accept_prob=target_accept)
            mcmc = MCMC(kernel, num_warmup=500, num_samples=draws, progress_bar=False)
            mcmc.run(key, init_params=start)
            return mcmc.get_samples(), mcmc.get_extra_fields()["diverging"]

        keys = jax.random.split(jax.random.PRNGKey(seed), 4)
        compiled, began = jax.pmap(chain).lower(keys).compile(), time.perf_counter()
        values, diverging = jax.block_until_ready(compiled(keys))
        seconds = time.perf_counter() - began
        return (
            dict(zip((v.name for v in shown), constrain(*values), strict=True)),
            int(diverging.sum()),
            seconds,
        )

    return sample
