"""Compares each typed operation as the checker folds it with the same operation on the inputs of a kernel.

Floats travel as their bits, so nothing here computes or rounds. What has no constant value, such as an overflow, is
left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from . import kinds
from .compiler import Compiler, Crash, errors_of
from .kinds import BOOL, Kind

NAMES = "abcd"
BUILTIN_ULPS = 4
FOLDED_KINDS = kinds.INTEGERS + kinds.FLOATS + kinds.NARROW + kinds.COMPLEX


@dataclass(frozen=True)
class Operation:
    template: str  # {0}, {1} and {2} are the operands
    result: Kind  # never complex
    ulps: int = 0  # how far a kernel may be from the correctly rounded result
    guard: str = ""  # a kernel faults unless this holds


@dataclass
class Tally:
    compared: int = 0
    unfolded: int = 0
    differences: list[str] = field(default_factory=list)


def real_operations(kind: Kind) -> Iterator[Operation]:
    same = [f"{{0}} {sign} {{1}}" for sign in "+-*"]
    same += [
        "-{0}",
        "+{0}",
        "abs({0})",
        "sign({0})",
        "relu({0})",
        "min({0}, {1})",
        "max({0}, {1})",
        "clamp({0}, {1}, {2})",
    ]
    yield from (Operation(template, kind) for template in same)
    yield from (Operation(f"{{0}} {sign} {{1}}", BOOL) for sign in kinds.COMPARISONS)
    whole = "{0}" if kind.family == "integer" else "trunc({0})"
    yield from (Operation(f"{other}({whole})", other) for other in kinds.INTEGERS)
    yield from (Operation(f"{other}({{0}})", other) for other in kinds.FLOATS + kinds.NARROW)
    if kind.family == "integer":
        yield from (Operation(f"{{0}} {sign} {{1}}", kind) for sign in kinds.BITWISE)
        yield from (Operation(f"{{0}} {sign} {{1}}", kind, guard="{1} != 0") for sign in "/%")
        yield from (Operation(f"{{0}} {sign} ({{1}} & 127)", kind) for sign in ("<<", ">>"))
        yield from (Operation(f"{name}({{0}}, {{1}})", kind, guard="{1} != 0") for name in ("floordiv", "mod"))
        yield from (
            Operation(each, kind) for each in ("^{0}", "popcount({0})", "leading_zeros({0})", "pow({0}, {1} & 3)")
        )
        yield from (Operation(f"{name}({{0}}, {{1}})", kinds.FLOAT32) for name in ("uniform", "normal"))
    else:
        yield Operation("{0} / {1}", kind)
        yield Operation("fma({0}, {1}, {2})", kind)
        yield from (Operation(f"{name}({{0}})", kind) for name in kinds.ROUNDINGS)
        yield from (Operation(f"{name}({{0}})", BOOL) for name in ("isnan", "isinf", "isfinite"))
        ulps = 1 if kind.narrow else BUILTIN_ULPS  # a narrow result is a float32 that is rounded again
        yield from (Operation(f"{name}({{0}})", kind, ulps) for name in kinds.FUNCTIONS)
        yield from (Operation(f"{name}({{0}}, {{1}})", kind, ulps) for name in kinds.FUNCTIONS_OF_TWO)


def complex_operations(kind: Kind) -> Iterator[Operation]:
    """A kernel's products and quotients are not correctly rounded, so they are not among these."""
    part = kinds.PART_OF[kind]
    values = ["{0} + {1}", "{0} - {1}", "-{0}", "conj({0})"]
    yield from (Operation(f"{name}({value})", part) for value in values for name in ("real", "imag"))
    for other in kinds.COMPLEX:
        yield from (Operation(f"{name}({other}({{0}}))", kinds.PART_OF[other]) for name in ("real", "imag"))
    yield from (Operation(f"{{0}} {sign} {{1}}", BOOL) for sign in ("==", "!="))
    yield Operation("abs({0})", part, BUILTIN_ULPS)


def carrier(kind: Kind) -> Kind:
    return kinds.KINDS[f"uint{kind.bits}"] if kind.family == "float" else kind


def expression(operation: Operation, kind: Kind, carried: list[str]) -> str:
    """The operation on operands that are given in their carrier's kind."""
    part = kinds.PART_OF.get(kind, kind)
    operands = [f"bitcast({part}, {each})" if part.family == "float" else each for each in carried]
    if kind.family == "complex":
        operands = [f"complex({real}, {imag})" for real, imag in zip(operands[::2], operands[1::2], strict=True)]
    text, result = operation.template.format(*operands), operation.result
    return f"bitcast({carrier(result)}, {result}({text}))" if result.family == "float" else text


def draw_case(random: Random, part: Kind) -> list[int]:
    draw = kinds.draw_float_bits if part.family == "float" else kinds.draw_integer
    case = [draw(random, part) for _ in NAMES]
    if part.family == "float" and part.name == "float8_e4m3fn" and random.random() < 0.1:
        case[0] = random.randint(0x78, 0x7E)  # its last exponent holds numbers too
    return case[:1] * len(NAMES) if random.random() < 0.05 else case


def fold(compiler: Compiler, expressions: list[str]) -> list[int | None]:
    def evaluate(chosen: list[int]) -> str:
        return compiler.write("folded.op", "".join(f"const c{i} = {expressions[i]}\n" for i in chosen))

    valid = set(range(len(expressions)))
    while errors := errors_of(report := compiler.report("eval", "-f", evaluate(lines := sorted(valid)))):
        valid -= {lines[error["line"] - 1] for error in errors}
    values = {
        each["name"]: {"true": "1", "false": "0"}.get(each["value"], each["value"]) for each in report["constants"]
    }
    return [int(values[f"c{i}"]) if i in valid else None for i in range(len(expressions))]


def run(compiler: Compiler, kind: Kind, operations: list[Operation], cases: list[list[int]]) -> list[list[int]]:
    lines = []
    for i, operation in enumerate(operations):
        value = expression(operation, kind, list(NAMES))
        lines.append(
            f"y{i} = " + (f"select({operation.guard.format(*NAMES)}, {value}, 0)" if operation.guard else value)
        )
    inputs = f"{', '.join(NAMES)} {carrier(kinds.PART_OF.get(kind, kind))}[N]"
    outputs = ", ".join(f"y{i} {carrier(operation.result)}[N]" for i, operation in enumerate(operations))
    path = compiler.write("computed.op", "\n".join([f"op F({inputs}) ({outputs}) {{", *lines, "}\n"]))
    report = compiler.report(
        "run", path, "F", *(f"{name}={[case[i] for case in cases]}" for i, name in enumerate(NAMES))
    )
    if errors := errors_of(report):
        raise Crash(errors[0]["message"])
    return [[int(value) for value in output["values"]] for output in report["outputs"]]


def position(kind: Kind, carried: int) -> int:
    """Counts floats from zero. No constant is -0, so that is 0 too."""
    sign = 1 << kind.bits - 1
    return sign - carried if kind.family == "float" and carried >= sign else carried


def compare_folding(compilers: list[Compiler], kind: Kind, seed: int, number: int, tally: Tally) -> None:
    random = Random(f"{kind} {seed}")
    part = kinds.PART_OF.get(kind, kind)
    cases = [draw_case(random, part) for _ in range(number)]
    operations = list(complex_operations(kind) if kind.family == "complex" else real_operations(kind))
    texts = [expression(o, kind, [f"{carrier(part)}({n})" for n in case]) for o in operations for case in cases]
    constants = fold(compilers[0], texts)
    tally.unfolded += constants.count(None)
    for compiler in compilers:
        for i, (operation, found) in enumerate(zip(operations, run(compiler, kind, operations, cases), strict=True)):
            own = slice(i * number, (i + 1) * number)
            pairs = [(t, c, f) for t, c, f in zip(texts[own], constants[own], found, strict=True) if c is not None]
            tally.compared += len(pairs)
            wrong = [
                f"{text} folds to {constant}, but is {value} at run time on {compiler}"
                for text, constant, value in pairs
                if abs(position(operation.result, constant) - position(operation.result, value)) > operation.ulps
            ]
            tally.differences += wrong[:1] if pairs else [f"{operation.template} never folds for {kind}"]
