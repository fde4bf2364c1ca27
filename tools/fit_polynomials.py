"""Fit the polynomials of the math builtins and print runtime/math/coefficients.h (then run clang-format on it).

Each fit minimises the largest weighted error on a grid, by Remez exchange. Coefficients are rounded one at a time and
the rest fitted again, so that later ones make up for the rounding of earlier ones.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import mpmath as mp

Real = Any  # mpmath has no annotations
Function = Callable[[Real], Real]

mp.mp.prec = 200
HALF_LN2 = mp.ln2 / 2 * mp.mpf("1.001")  # a reduced argument can be a little out of range
HIGHEST_BY_REMEZ = 20  # beyond this degree, the exchange does not converge


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    suffix: str

    def literal(self, value: Real) -> str:
        digits, exponent = float(rounded(value, self.precision)).hex().split("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"

    def scalar(self, name: str, value: Real) -> str:
        return f"constexpr {self.name} {name} = {self.literal(value)};"

    def braces(self, values: Iterable[Real]) -> str:
        return "{" + ", ".join(map(self.literal, values)) + "}"

    def array(self, name: str, values: Iterable[Real]) -> str:
        return f"constexpr {self.name} {name}[] = {self.braces(values)};"


SINGLE = Format("float", 24, "F")
DOUBLE = Format("double", 53, "")


def rounded(value: Real, precision: int) -> Real:
    with mp.workprec(precision):
        return +mp.mpf(value)


def parts(value: Real, precisions: Sequence[int]) -> list[Real]:
    """Numbers of these precisions whose sum is nearly the value."""
    result: list[Real] = []
    for precision in precisions:
        result.append(rounded(value - sum(result), precision))
    return result


def alternating_peaks(errors: Sequence[Real], count: int, least: Real) -> list[int]:
    peaks: list[int] = []
    for i, error in enumerate(errors):
        if abs(error) < least:
            continue
        if not peaks or (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(rows: Sequence[Sequence[Real]], targets: Sequence[Real]) -> list[Real]:
    """The c that minimises the largest |row . c - target|."""
    count = len(rows[0]) + 1
    points = [(3 * i + 1) * len(rows) // (3 * count) for i in range(count)]  # symmetry could make the level zero
    for _ in range(30):
        system = mp.matrix([[*rows[point], (-1) ** i] for i, point in enumerate(points)])
        *solution, level = mp.lu_solve(system, [targets[point] for point in points])
        errors = [mp.fdot(row, solution) - target for row, target in zip(rows, targets, strict=True)]
        points = alternating_peaks(errors, count, abs(level) * 0.999)
        if len(points) < count or max(map(abs, errors)) < abs(level) * 1.01:
            break
    return list(solution)


@dataclass(frozen=True)
class Problem:
    """Approximate `function` between `low` and `high`; an error e costs e * weight(x)."""

    formula: str
    function: Function
    weight: Function
    low: Real
    high: Real
    fixed: tuple[int, ...] = ()  # the first coefficients


def fit(problem: Problem, degree: int, precision: int, order: Iterable[int] | None = None) -> tuple[list[Real], Real]:
    """The coefficients, from the constant term up, and the largest weighted error."""
    size = 16 * (degree + 2)
    middle, radius = (problem.low + problem.high) / mp.mpf(2), (problem.high - problem.low) / mp.mpf(2)
    grid = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * size)) for i in range(size)]
    weights = [abs(problem.weight(x)) for x in grid]
    powers = [[weight * x**k for k in range(degree + 1)] for x, weight in zip(grid, weights, strict=True)]
    left = [weight * problem.function(x) for x, weight in zip(grid, weights, strict=True)]
    free = list(order or range(degree + 1))
    coefficients = [mp.mpf(0)] * (degree + 1)
    while free:
        k = free[0]
        if k < len(problem.fixed):
            coefficients[k] = problem.fixed[k]
        else:
            # Remez needs a basis without a common change of sign, which an odd lowest power has at zero.
            signs = [mp.sign(x) ** min(free) for x in grid]
            rows = [[sign * row[j] for j in free] for sign, row in zip(signs, powers, strict=True)]
            best = remez(rows, [sign * rest for sign, rest in zip(signs, left, strict=True)])
            coefficients[k] = rounded(best[0], precision)
        left = [rest - coefficients[k] * row[k] for rest, row in zip(left, powers, strict=True)]
        free.pop(0)
    return coefficients, max(map(abs, left))


def interpolate(problem: Problem, degree: int, precision: int) -> tuple[list[Real], Real]:
    """As `fit`, through Chebyshev's points. That is nearly as good if the weight varies little."""
    falling = [
        rounded(each, precision) for each in mp.chebyfit(problem.function, [problem.low, problem.high], degree + 1)
    ]
    grid = [problem.low + (problem.high - problem.low) * mp.mpf(2 * i + 1) / 512 for i in range(256)]
    return falling[::-1], max(abs((mp.polyval(falling, x) - problem.function(x)) * problem.weight(x)) for x in grid)


def polynomial(form: Format, name: str, problem: Problem, degree: int, storage: str = "static") -> str:
    coefficients, error = (fit if degree <= HIGHEST_BY_REMEZ else interpolate)(problem, degree, form.precision)
    return f"// {problem.formula}; error 2^{float(mp.log(error, 2)):.1f}\n{storage} {form.array(name, coefficients)}"


def exponential(formula: str, base: Real, radius: Real) -> Problem:
    return Problem(formula, lambda x: base**x, lambda x: base**-x, -radius, radius, fixed=(1,))


def odd(name: str, function: Function, high: Real) -> Problem:
    return Problem(
        f"{name}(x) = x + x^3 P(x^2)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        high**2,
    )


def shared_members(form: Format) -> list[str]:
    single = form is SINGLE
    ln2 = parts(mp.ln2, [12 if single else 40, form.precision])
    scalars = {"kLn2": mp.ln2, "kLn2High": ln2[0], "kLn2Low": ln2[1], "kLog2E": 1 / mp.ln2, "kSqrtHalf": mp.sqrt(0.5)}
    log2_to_10 = parts(mp.log10(2), [12 if single else 40, form.precision])
    scalars |= {"kLog10E": mp.log10(mp.e), "kLog2To10High": log2_to_10[0], "kLog2To10Low": log2_to_10[1]}
    scalars |= {"kHalfPi": mp.pi / 2, "kTwoOverPi": 2 / mp.pi}
    quarter = mp.pi / 4 * mp.mpf("1.001")
    loose = quarter * mp.mpf("1.06") if single else quarter  # 2/pi as a float misplaces the quadrants of large angles
    expm1 = Problem(
        "exp(x) - 1 = x + x^2 P(x)",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        -HALF_LN2,
        HALF_LN2,
    )
    cos = Problem(
        "cos(x) = 1 + x^2 P(x^2)", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), 0, loose**2
    )
    fits = [
        ("kExp", exponential("exp(x) = P(x)", mp.e, HALF_LN2), 5, 11),
        ("kExp2", exponential("2^x = P(x)", mp.mpf(2), 0.5), 5, 11),
        ("kExpm1", expm1, 4, 9),
        ("kSin", odd("sin", mp.sin, loose), 2, 5),
        ("kCos", cos, 3, 6),
        ("kTan", odd("tan", mp.tan, quarter), 5, 13),
        ("kAtan", odd("atan", mp.atan, 1), 7, 19),
    ]
    return [
        *("static " + form.scalar(name, value) for name, value in scalars.items()),
        "static " + form.array("kHalfPiParts", parts(mp.pi / 2, [24, 24, 24] if single else [33, 33, 53])),
        *(polynomial(form, name, problem, low if single else high) for name, problem, low, high in fits),
    ]


def tail(formula: str, function: Function, shift: float, limit: Real) -> Problem:
    """A function that falls as 1 / x does, from 0 to the limit."""

    def factor(w: Real) -> Real:
        x = shift * (w + 0.5) / (0.5 - w)
        return function(x) * (x + shift)

    formula += f" = P(x / (x + {shift}) - 1/2) / (x + {shift})"
    return Problem(formula, factor, lambda w: 1 / factor(w), -0.5, limit / (limit + mp.mpf(shift)) - 0.5)


def tail_members(form: Format) -> list[str]:
    """For runtime/math/tails.inc. Beyond its limit, a function's tail rounds to zero."""
    single = form is SINGLE
    limits = {"kSiluLimit": 112, "kNormalLimit": 14.625, "kErfcLimit": 10.25}
    if not single:
        limits = {"kSiluLimit": 756, "kNormalLimit": 38.75, "kErfcLimit": 27.5}
    whole = tail("", lambda x: mp.exp(x**2 / 2) * mp.ncdf(-x), 2, limits["kNormalLimit"])
    normal = Problem(
        "exp(x^2 / 2) ncdf(-x) = (1 + t P(t - 1/2)) / (x + 2), with t = x / (x + 2)",
        lambda w: (whole.function(w) - 1) / (w + 0.5),
        lambda w: whole.weight(w) * (w + 0.5),
        whole.low,
        whole.high,
    )
    erfc = tail("exp(x^2) erfc(x)", lambda x: mp.exp(x**2) * mp.erfc(x), 1.5, limits["kErfcLimit"])

    def ratio(w: Real) -> Real:
        x = mp.sqrt(-mp.expm1(-w))
        return mp.erfinv(x) / x

    near = Problem("erfinv(x) = x P(w), with w = -log(1 - x^2)", ratio, lambda w: 1 / ratio(w), 0, 5)
    far = Problem(
        "erfinv(x) = x (r + P(r - 3.5)), with r = sqrt(w)",
        lambda d: ratio((d + 3.5) ** 2) - (d + 3.5),
        lambda d: 1 / (d + 3.5),
        mp.sqrt(5) - 3.5,
        mp.sqrt((form.precision - 1) * mp.ln2) - 3.5,
    )
    fits = [("kNormalTail", normal, 9, 28), ("kErfcTail", erfc, 10, 27), ("kErfinv", near, 10, 22)]
    fits.append(("kErfinvTail", far, 8, 31))
    return [
        *("static " + form.scalar(name, value) for name, value in (limits | {"kNormalPeak": mp.npdf(0)}).items()),
        *(polynomial(form, name, problem, low if single else high) for name, problem, low, high in fits),
    ]


def gamma_members() -> list[str]:
    """For runtime/math/gamma.inc."""
    far = mp.mpf(1) / 64
    series, error = interpolate(
        Problem("", lambda z: (mp.rgamma(1 + z) - 1) / z, lambda z: z, -0.5, 0.5), 27, 2 * 53 + 2
    )
    highs, lows = zip(*(parts(coefficient, [53, 53]) for coefficient in series), strict=True)
    offset = (mp.log(2 * mp.pi) - 1) / 2
    root = mp.findroot(mp.digamma, 1.46) - 1

    def stirling(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.loggamma(x) - (x - 0.5) * (mp.log(x) - 1) - offset) * x

    def digamma_tail(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.log(x) - 0.5 / x - mp.digamma(x)) / z

    def digamma(d: Real) -> Real:
        return mp.digamma(1.5 + d) / (d + 0.5 - root)

    scalars = {"kStirlingOffset": offset}
    scalars |= zip(["kDigammaRootHigh", "kDigammaRootLow"], parts(root, [53, 53]), strict=True)
    fits = [
        (
            "kStirling",
            "lgamma(x) = (x - 1/2) (log(x) - 1) + offset + P(1/x^2) / x",
            stirling,
            lambda z: mp.sqrt(z) / 8,
            0,
            far,
            5,
        ),
        ("kDigammaTail", "digamma(x) = log(x) - 1/2x - P(1/x^2) / x^2", digamma_tail, lambda z: z / 2, 0, far, 5),
        ("kDigamma", "digamma(1 + x) = (x - root) P(x - 1/2)", digamma, lambda d: 1 / digamma(d), -0.5, 0.5, 21),
    ]
    return [
        "// 1 / gamma(1 + x) = 1 + x P(x), with the first coefficients in two parts; "
        f"error 2^{float(mp.log(error, 2)):.1f}",
        "static " + DOUBLE.array("kReciprocalGamma", highs),
        "static " + DOUBLE.array("kReciprocalGammaLow", lows[:17]),
        *("static " + DOUBLE.scalar(name, value) for name, value in scalars.items()),
        *(polynomial(DOUBLE, name, Problem(*problem), degree) for name, *problem, degree in fits),
    ]


def single_members() -> list[str]:
    limit = 4
    log = Problem(
        "log(1 + x) = x + x^2 P(x)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        mp.sqrt(0.5) - 1,
        mp.sqrt(2) - 1,
    )
    log_erfc = Problem(
        "log(erfc(x)) = x P(x) - x",
        lambda x: mp.log(mp.erfc(x)) / x + 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
        0,
        limit,
    )
    return [
        polynomial(SINGLE, "kLog", log, 7),
        "static " + SINGLE.scalar("kErfLimit", limit),
        polynomial(SINGLE, "kLogErfc", log_erfc, 7),
    ]


def double_members() -> list[str]:
    limit = 6
    reach = (3 - 2 * mp.sqrt(2)) ** 2

    def excess(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

    atanh = Problem("2 atanh(x) = 2x + x^3 P(x^2)", excess, lambda z: z / 2, 0, reach)
    atanh_tail = Problem(
        "2 atanh(x) = 2x + 2/3 x^3 + x^5 P(x^2)",
        lambda z: (excess(z) - mp.mpf(2) / 3) / z,
        lambda z: z**2 / 2,
        0,
        reach,
    )
    erf = Problem(
        "erf(x) = x + x P(x^2)",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        0,
        1,
    )
    log_erfc = Problem(
        "log(erfc(1 + x)) = P(x)", lambda x: mp.log(mp.erfc(1 + x)), lambda x: mp.erfc(1 + x), 0, limit - 1
    )
    return [
        polynomial(DOUBLE, "kAtanh", atanh, 6),
        "static " + DOUBLE.scalar("kTwoThirdsLow", parts(mp.mpf(2) / 3, [53, 53])[1]),
        polynomial(DOUBLE, "kAtanhTail", atanh_tail, 7),
        "static " + DOUBLE.scalar("kErfLimit", limit),
        polynomial(DOUBLE, "kErf", erf, 11),
        polynomial(DOUBLE, "kLogErfc", log_erfc, 16),
        *gamma_members(),
    ]


def tanh_piece(low: Real, high: Real, _: Real) -> tuple[list[Real], Real]:
    """In powers of x, which saves reducing it. Their terms cancel, and the less the lower the degree."""
    problem = Problem("", mp.tanh, mp.coth, low, high, fixed=() if low else (0,))
    # Away from zero the powers are nearly parallel, and the low ones can make up for the rounding of the high.
    fits = [fit(problem, degree, SINGLE.precision, range(degree, -1, -1) if low else None) for degree in range(2, 6)]

    def total_error(candidate: tuple[list[Real], Real]) -> Real:
        terms = [coefficient * high**k for k, coefficient in enumerate(candidate[0])]
        partial_sums = sum(abs(sum(terms[k:])) for k in range(1, len(terms)))
        return candidate[1] + partial_sums * 2**-24.5 / mp.tanh(high)

    coefficients, error = min(fits, key=total_error)
    return coefficients + [0] * (6 - len(coefficients)), error


def erf_piece(low: Real, high: Real, centre: Real) -> tuple[list[Real], Real]:
    """In powers of x - centre."""
    fixed = () if low else (0,)
    problem = Problem(
        "", lambda x: mp.erf(x + centre), lambda x: 1 / mp.erf(x + centre), low - centre, high - centre, fixed
    )
    return fit(problem, 4, SINGLE.precision)


def pieces(name: str, fit_piece: Callable[[Real, Real, Real], tuple[list[Real], Real]], density: float) -> list[str]:
    """An odd function that reaches 1, as 32 polynomials; piece i is centred on i / density."""
    fits = [fit_piece(max(i - 0.501, 0) / density, (i + 0.501) / density, i / density) for i in range(31)]
    columns = [coefficients for coefficients, _ in fits]
    columns.append([1] + [0] * (len(columns[0]) - 1))
    worst = max(error for _, error in fits)
    rows = ", ".join(SINGLE.braces(row) for row in zip(*columns, strict=True))
    return [
        f"// Row k has the coefficients of the kth power; error 2^{float(mp.log(worst, 2)):.1f}",
        "inline " + SINGLE.scalar(f"k{name}Density", density),
        f"alignas(64) inline constexpr float k{name}Pieces[][32] = {{{rows}}};",
    ]


def tables() -> list[str]:
    words = 20
    with mp.workprec(64 * words + 64):
        two_over_pi = int(mp.floor(mp.ldexp(2 / mp.pi, 64 * (words - 1))))
    bits = ", ".join(f"{two_over_pi >> 64 * i & 2**64 - 1:#018x}" for i in reversed(range(words)))
    return [
        "// 2^(i/32)",
        "alignas(64) inline " + SINGLE.array("kPowersOfTwo", (2 ** (mp.mpf(i) / 32) for i in range(32))),
        polynomial(SINGLE, "kExpBetweenEntries", exponential("exp(x) = P(x)", mp.e, HALF_LN2 / 32), 2, "inline"),
        polynomial(SINGLE, "kExp2BetweenEntries", exponential("2^x = P(x)", mp.mpf(2), 1 / 64), 2, "inline"),
        *pieces("Tanh", tanh_piece, 3.5),
        *pieces("Erf", erf_piece, 8),
        "// 2/pi, from 64 places before the point, and pi/4 from the point.",
        f"inline constexpr unsigned long long kTwoOverPiBits[] = {{{bits}}};",
        f"inline constexpr unsigned long long kQuarterPiBits = {int(mp.nint(mp.ldexp(mp.pi, 62))):#x};",
    ]


def main() -> None:
    lines = [
        "// Written by tools/fit_polynomials.py; do not edit. Coefficients run from the constant term up.",
        "// An error is that of the approximation alone, relative to the function that it serves.",
        "#ifndef OPC_RUNTIME_MATH_COEFFICIENTS_H\n#define OPC_RUNTIME_MATH_COEFFICIENTS_H\n",
        "namespace opc::math {\n\ntemplate <class T>\nstruct Fitted;\n",
    ]
    for form, members in ((SINGLE, single_members()), (DOUBLE, double_members())):
        lines += [f"template <>\nstruct Fitted<{form.name}> {{", *shared_members(form), *members]
        lines += [*tail_members(form), "};\n"]
    lines += ["namespace fitted {\n", *tables(), "\n}  // namespace fitted\n}  // namespace opc::math\n\n#endif"]
    print("\n".join(lines))


if __name__ == "__main__":
    main()
