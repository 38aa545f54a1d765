"""Prints reference.txt: results of the `f64` methods, from mpmath at 200 bits.

A line has the method, its arguments, the nearest `f64` to the result, and how many ULP the result
lies above that. The optional argument is the number of lines for each entry.
"""

import math
import random
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

Sampler = Callable[[], float]


def within(low: float, high: float) -> Sampler:
    """Even over a range."""
    return lambda: random.uniform(low, high)


def sized(low: int, high: int, signs: Sequence[int] = (-1, 1)) -> Sampler:
    """Even over the exponents of 2 in a range."""
    return lambda: (
        random.choice(signs) * math.ldexp(random.uniform(1, 2), random.randrange(low, high))
    )


def either(*samplers: Sampler) -> Sampler:
    """Any one of several."""
    return lambda: random.choice(samplers)()


def near(centre: float, signs: Sequence[int] = (-1, 1)) -> Sampler:
    """Close to a point, at every scale."""
    return lambda: centre + sized(-50, -1, signs)()


def either_width(sampler: Sampler) -> Sampler:
    """Half of its values are also an `f32`."""
    return either(sampler, lambda: float(struct.unpack("f", struct.pack("f", sampler()))[0]))


def inverse_erfc(y: mp.mpf) -> mp.mpf:
    """The `x` whose `erfc` is `y`."""
    if y > 1e-9:
        return mp.erfinv(1 - y)
    return mp.findroot(lambda x: mp.ln(mp.erfc(x) / y), mp.sqrt(-mp.ln(y))) if y else mp.inf


SMALL = either(within(-3, 3), sized(-30, 0))
ANY = either(SMALL, sized(0, 30), sized(-1070, 1023))
POSITIVE = either(within(0, 3), near(1), sized(-1070, 1023, [1]))
UNIT = either(within(-1, 1), sized(-30, 0), near(1, [-1]), near(-1, [1]))
GROWING = either(SMALL, within(-709, 709))
CHANCE = either(within(0, 1), within(0, 1), sized(-120, -1, [1]), sized(-1074, -1, [1]))
WAVES = either_width(either(within(0, 30), sized(-20, 40, [1])))

METHODS: list[tuple[str, Callable[..., Any], list[Sampler]]] = [
    ("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), [ANY]),
    ("hypot", mp.hypot, [ANY, ANY]),
    ("powf", mp.power, [POSITIVE, either(SMALL, sized(0, 60))]),
    ("powf", mp.power, [within(1 - 3e-7, 1 + 3e-7), sized(30, 33)]),
    ("exp", mp.exp, [either(GROWING, within(-745, -700))]),
    ("exp2", lambda x: 2**x, [either(SMALL, within(-1074, 1023))]),
    ("exp_m1", mp.expm1, [GROWING]),
    ("ln", mp.ln, [POSITIVE]),
    ("ln_1p", mp.log1p, [either(UNIT, POSITIVE)]),
    ("log", mp.log, [POSITIVE, POSITIVE]),
    ("log2", lambda x: mp.log(x, 2), [POSITIVE]),
    ("log10", mp.log10, [POSITIVE]),
    ("sin", mp.sin, [either(ANY, near(math.pi))]),
    ("cos", mp.cos, [either(ANY, near(math.pi / 2))]),
    ("sin_of_sin_cos", mp.sin, [ANY]),
    ("cos_of_sin_cos", mp.cos, [ANY]),
    ("tan", mp.tan, [either(ANY, near(math.pi / 2))]),
    ("asin", mp.asin, [UNIT]),
    ("acos", mp.acos, [UNIT]),
    ("atan", mp.atan, [ANY]),
    ("atan2", mp.atan2, [ANY, ANY]),
    ("sinh", mp.sinh, [GROWING]),
    ("cosh", mp.cosh, [GROWING]),
    ("tanh", mp.tanh, [either(SMALL, within(-20, 20))]),
    ("asinh", mp.asinh, [ANY]),
    ("acosh", mp.acosh, [either(near(1, [1]), within(1, 3), sized(0, 1023, [1]))]),
    ("atanh", mp.atanh, [UNIT]),
    ("rsqrt", lambda x: 1 / mp.sqrt(x), [POSITIVE]),
    ("erf", mp.erf, [either(SMALL, within(-6, 6))]),
    ("erfc", mp.erfc, [either(SMALL, within(-6, 27))]),
    ("norm_cdf", mp.ncdf, [either(SMALL, within(-38, 9))]),
    ("gamma", mp.gamma, [either(SMALL, within(-170, 171))]),
    ("log_gamma", mp.loggamma, [either(POSITIVE, near(2), within(0, 10))]),
    ("sinpi", mp.sinpi, [either(ANY, near(1))]),
    ("cospi", mp.cospi, [either(ANY, near(0.5))]),
    ("rcbrt", lambda x: mp.sign(x) / mp.cbrt(abs(x)), [either_width(sized(-120, 120))]),
    ("inv_norm_cdf", lambda p: -mp.sqrt(2) * inverse_erfc(2 * p), [either_width(CHANCE)]),
    ("inv_complementary_error_function", inverse_erfc, [either_width(lambda: 2 * CHANCE())]),
    (
        "scaled_complementary_error_function",
        lambda x: mp.exp(x * x) * mp.erfc(x),
        [either_width(either(SMALL, within(-26, 30), sized(4, 40, [1])))],
    ),
    ("j0", mp.j0, [WAVES]),
    ("j1", mp.j1, [WAVES]),
    ("jn", lambda x, n: mp.besselj(n, x), [WAVES, lambda: random.randrange(2, 11)]),
    ("y0", lambda x: mp.bessely(0, x), [WAVES]),
    ("y1", lambda x: mp.bessely(1, x), [WAVES]),
    ("yn", lambda x, n: mp.bessely(n, x), [WAVES, lambda: random.randrange(2, 11)]),
]


def main() -> None:
    """Prints the lines, leaving out results that are zero or infinite as an `f64`."""
    mp.mp.prec = 200
    random.seed(0)
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 32
    for name, function, samplers in METHODS:
        printed = 0
        while printed < count:
            arguments = [sampler() for sampler in samplers]
            result = function(*map(mp.mpf, arguments))
            nearest = float(result)
            if nearest != 0 and math.isfinite(nearest):
                above = float((result - nearest) / math.ulp(nearest))
                print(name, *arguments, nearest, f"{above:.3f}")
                printed += 1


if __name__ == "__main__":
    main()
