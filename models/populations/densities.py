"""Compile PyMC's log-density graphs into functions that the blocked sampler can call.

No density is written a second time: the graph that ``pm.logp`` builds for a distribution is printed as a
loop and compiled. Arguments stay symbolic, so a family is translated once, and later runs need no PyMC.
"""

import functools
import hashlib
import importlib.metadata
import warnings
from pathlib import Path
from typing import Any

from numba import types

from urnbox.inference.kernels.jit import VECTOR, address, generated_module
from urnbox.models.errors import UrnboxError
from urnbox.models.links import Link

DENSITY = types.void(VECTOR, VECTOR, VECTOR)
"""``density(x, arguments, total)`` adds the log density of each ``x`` to ``total``."""

_INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "TrueDiv": "/", "Pow": "**", "AND": "&", "OR": "|"}
_INFIX |= {"LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NEQ": "!=", "MakeVector": "&"}
_CALLS = {name: name.lower() + "({0})" for name in ("Exp", "Log", "Log1p", "Softplus", "Sigmoid", "Erfcx")}
_CALLS |= {name: f"math.{name.lower()}({{0}})" for name in ("Sqrt", "Erf", "Erfc", "Expm1", "IsNan", "IsInf")}
_CALLS |= {"Switch": "{1} if {0} else {2}", "Neg": "-{0}", "Sqr": "{0} * {0}", "Reciprocal": "1.0 / {0}"}
_CALLS |= {"Abs": "abs({0})", "Sign": "np.sign({0})", "GammaLn": "math.lgamma({0})", "Invert": "not {0}"}
_CALLS |= {"All": "{0}", "Cast": "{0}", "Second": "{1}", "Log1mexp": "log(-math.expm1({0}))"}
_CALLS |= {"Maximum": "max({0}, {1})", "Minimum": "min({0}, {1})", "Clip": "min(max({0}, {1}), {2})"}
_HEADER = """import math
from math import inf, nan
import numpy as np
from urnbox.inference.kernels.vector_math import erfcx, exp, log, log1p, sigmoid, softplus
def density(values, arguments, total):
"""


def _graph(family: str, keywords: tuple[str, ...], link: Link) -> tuple[Any, Any, list[Any]]:
    """Build the log density of x where ``link.natural(x)`` has the distribution."""
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import ancestors, rewrite_graph

    from urnbox.models.populations.distributions import distribution

    x, arguments = pt.dscalar(), [pt.dscalar() for _ in keywords]
    positional = [a for key, a in zip(keywords, arguments, strict=True) if not key]
    named = {key: a for key, a in zip(keywords, arguments, strict=True) if key}
    try:
        with warnings.catch_warnings(action="ignore"):
            logp = pm.logp(distribution(family).dist(*positional, **named), link.constrain(x, pt))
        # PyMC passes over what it does not know, so Normal(0, sd=5) would quietly be Normal(0, 1).
        for position, key in enumerate(keywords):
            if arguments[position] not in ancestors([logp]):
                raise TypeError(f"it has no use for {key or f'number {position + 1}'}")
    except UrnboxError:
        raise
    except (TypeError, ValueError, NotImplementedError) as error:
        raise UrnboxError(f"{family} does not take these arguments ({error}). See pymc.{family}.") from None
    if link.name == "log":
        logp += x
    elif link.name == "logit":
        logp += pt.log(link.upper - link.lower) - pt.softplus(x) - pt.softplus(-x)
    for stages in (("local_check_parameter_to_ninf_switch", "canonicalize", "stabilize"), ("specialize",)):
        with warnings.catch_warnings(action="ignore"):  # PyTensor warns of a missing BLAS, which is not used.
            logp = rewrite_graph(logp, include=stages)
    return logp, x, arguments


def _source(family: str, keywords: tuple[str, ...], link: Link) -> str:
    from pytensor.graph.traversal import toposort

    logp, x, arguments = _graph(family, keywords, link)
    names = {x: "x"} | {a: f"a{k}" for k, a in enumerate(arguments)}
    before = [f"a{k} = arguments[{k}]" for k in range(len(arguments))]
    inside, varying = ["x = values[i]"], {x}

    def name(variable: Any) -> str:
        return names.get(variable) or f"({variable.data.item()!r})"

    for node in toposort([logp]):
        op, inputs = type(getattr(node.op, "scalar_op", node.op)).__name__, list(map(name, node.inputs))
        if op not in _INFIX and op not in _CALLS:
            raise UrnboxError(f"The default sampler cannot compile {family}. Choose another family.")
        code = f" {_INFIX[op]} ".join(inputs) if op in _INFIX else _CALLS[op].format(*inputs)
        names[node.outputs[0]] = f"v{len(names)}"
        if varying.intersection(node.inputs):
            varying.add(node.outputs[0])
        # Normalising constants, the costly part, are computed once for all values.
        (inside if node.outputs[0] in varying else before).append(f"{names[node.outputs[0]]} = {code}")
    loop = ["for i in range(values.size):", *(f"    {s}" for s in [*inside, f"total[i] += {name(logp)}"])]
    return _HEADER + "".join(f"    {line}\n" for line in before + loop)


@functools.cache
def _version() -> bytes:
    files = ("densities.py", "distributions.py", "links.py")
    code = b"".join(Path(__file__).with_name(file).read_bytes() for file in files)
    return code + importlib.metadata.version("pymc").encode()


@functools.cache
def density_address(family: str, keywords: tuple[str, ...], link: Link) -> int:
    """Give the address of a compiled ``DENSITY``; an empty keyword stands for a positional argument."""
    key = hashlib.sha256(_version() + repr((family, keywords, link)).encode()).hexdigest()[:16]
    module = generated_module(f"density_{key}", lambda: _source(family, keywords, link))
    return address(module.density, DENSITY)
