"""Exponentials and logarithms that vectorise, correct to a few units in the last place.

A call into the C library stops a compiled loop from using vector instructions, and these functions are
most of the cost of a likelihood. Subnormal numbers count as zero. All but ``erfcx`` also take lanes.
"""

import math

from urnbox.inference.kernels.jit import inner
from urnbox.inference.kernels.lanes import reinterpret, where

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # Adding this leaves the nearest integer in the low bits.
_ROUNDER_BITS, _SQRT_HALF_BITS = 0x4338000000000000, 0x3FE6A09E667F3BCD


@inner
def exp(x: float) -> float:
    shifted = x * 1.4426950408889634 + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600)
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    power = reinterpret((reinterpret(shifted) + 1023) << 52)
    return where(x < -708.0, 0.0, where(x > 709.0, math.inf, series * power))


@inner
def log(x: float) -> float:
    bits = reinterpret(1.0 * x)
    k = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = reinterpret(bits - (k << 52))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    low = (1 / 3 + z * (1 / 5)) + z2 * (1 / 7 + z * (1 / 9))
    high = (1 / 11 + z * (1 / 13)) + z2 * (1 / 15 + z * (1 / 17) + z2 * (1 / 19))
    power = reinterpret(k + _ROUNDER_BITS) - _ROUNDER
    value = power * _LN2_HIGH + (2.0 * s + (2.0 * s * z * (low + z2 * z2 * high) + power * _LN2_LOW))
    edge = where(x > 1.0, x, where(x >= 0.0, -math.inf, math.nan))
    return where((x > 2.3e-308) & (x < math.inf), value, edge)


@inner
def log1p(x: float) -> float:
    total = 1.0 + x
    return log(total) + where((total > 0.0) & (total < 2.0), (x - (total - 1.0)) / total, 0.0)


@inner
def softplus(x: float) -> float:
    return where(x > 0.0, x, 0.0) + log1p(exp(-abs(x)))


@inner
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + exp(-x))


@inner
def constrain(x: float, lower: float, upper: float) -> float:
    """``Link.constrain`` for compiled code."""
    if lower == -math.inf:
        return x
    return lower + exp(x) if upper == math.inf else lower + (upper - lower) * sigmoid(x)


@inner
def link_slope(value: float, lower: float, upper: float) -> float:
    """Give the derivative of ``constrain`` where its result is ``value``."""
    if lower == -math.inf:
        return 1.0
    return value - lower if upper == math.inf else (value - lower) * (upper - value) / (upper - lower)


@inner
def times_power(product: float, total: float, x: float, power: float) -> tuple[float, float]:
    """Take power·log(x) from ``total − log(product)``. A small whole power needs no logarithm."""
    whole = int(power)
    if whole != power or not 0 < whole < 8:
        return product, total - power * log(x)
    square = x * x
    product *= where(whole & 1 > 0, x, 1.0) * where(whole & 2 > 0, square, 1.0)
    return product * where(whole > 3, square * square, 1.0), total


@inner
def erfcx(x: float) -> float:
    """exp(x²)·erfc(x), which PyMC's truncated densities need."""
    if x < 25.0:
        return math.exp(x * x) * math.erfc(x)
    z = 0.5 / (x * x)
    return (1.0 - z * (1.0 - 3.0 * z * (1.0 - 5.0 * z * (1.0 - 7.0 * z)))) / (x * math.sqrt(math.pi))


@inner
def log_ndtr(x: float) -> float:
    """The log of the standard normal distribution function."""
    tail, z, is_far = math.erfc(abs(x) / math.sqrt(2.0)) / 2.0, 1.0 / (x * x + 1e-300), x < -35.0
    # Further out, erfc underflows. The asymptotic series then leaves out the factor exp(−x²/2).
    series = (1.0 - z * (1.0 - 3.0 * z * (1.0 - 5.0 * z * (1.0 - 7.0 * z)))) * math.sqrt(z / (2.0 * math.pi))
    return log(where(x > 0.0, 1.0 - tail, where(is_far, series, tail))) - where(is_far, x * x / 2.0, 0.0)
