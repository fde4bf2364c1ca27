"""The kinds that a body computes with, and values of them that find mistakes."""

import re
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Literal

Family = Literal["bool", "integer", "float", "complex", "quantized"]


@dataclass(frozen=True)
class Kind:
    name: str
    family: Family
    bits: int
    signed: bool = True
    fraction: int = 0  # the bits of a float's fraction
    word: bool = False  # no tensor holds it, and `bits` is the least that it has

    def __str__(self) -> str:
        return self.name

    @property
    def narrow(self) -> bool:
        return self.family == "float" and self.bits < 32

    @property
    def computes(self) -> bool:
        return not self.narrow and self.family != "quantized"

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1


BOOL = Kind("bool", "bool", 8)
INTEGERS = [Kind(f"{u}int{bits}", "integer", bits, not u) for u in ("", "u") for bits in (8, 16, 32, 64)]
WORDS = [Kind(name, "integer", 32, name == "int", word=True) for name in ("int", "uint", "uintptr")]
FLOATS = [Kind("float32", "float", 32, fraction=23), Kind("float64", "float", 64, fraction=52)]
NARROW = [
    Kind("float16", "float", 16, fraction=10),
    Kind("bfloat16", "float", 16, fraction=7),
    Kind("float8_e4m3fn", "float", 8, fraction=3),
    Kind("float8_e5m2", "float", 8, fraction=2),
]
COMPLEX = [Kind("complex64", "complex", 64), Kind("complex128", "complex", 128)]
QUANTIZED = [
    Kind(f"q{kind}", "quantized", kind.bits, kind.signed) for kind in INTEGERS if kind.bits < 32 or kind.name == "int32"
]
KINDS = {kind.name: kind for kind in [BOOL, *INTEGERS, *WORDS, *FLOATS, *NARROW, *COMPLEX, *QUANTIZED]}
FLOAT32, INT64 = KINDS["float32"], KINDS["int64"]
PART_OF = dict(zip(COMPLEX, FLOATS, strict=True))
COMPLEX_OF = dict(zip(FLOATS, COMPLEX, strict=True))

COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
BITWISE = ["&", "|", "^", "&^"]
ROUNDINGS = ["floor", "ceil", "trunc", "round"]
BUILTINS = Path(__file__).parents[2] / "types" / "builtins.def"
FUNCTIONS = re.findall(r'^OPC_MATH\(\w+, (\w+), "x",', BUILTINS.read_text(), re.MULTILINE)  # those of one operand
PRELUDE = (BUILTINS.parents[1] / "check" / "prelude.op").read_text()
FUNCTIONS += re.findall(r"^func ([a-z]\w*)\[T Float\]\(x T\) T", PRELUDE, re.MULTILINE)
FUNCTIONS_OF_TWO = ["pow", "atan2", "copysign", "fmod", "hypot", "xlogy"]


def draw_integer(random: Random, kind: Kind) -> int:
    """A small value, a neighbour of a power of two or of an extreme, or any."""
    centre = random.choice([0, 0, kind.lowest, kind.highest, kind.bits, 1 << random.randrange(kind.bits)])
    choices = [centre + random.randint(-1, 1), random.randint(2, 12), random.getrandbits(random.randint(1, kind.bits))]
    value = random.choice(choices) * (-1 if kind.signed and random.random() < 0.3 else 1)
    return min(max(value, kind.lowest), kind.highest)


def draw_float_bits(random: Random, kind: Kind) -> int:
    """The bits of a finite float, never -0: ordinary, whole, halfway between integers, subnormal or extreme."""
    top = (1 << kind.bits - 1 - kind.fraction) - 2
    bias = top // 2
    near = bias + random.randint(-3, 7)
    whole = bias + random.choice([7, 8, 15, 16, 31, 32, 63, 64, kind.fraction]) - random.randint(0, 1)
    exponent = min(random.choice([near, near, near, near, whole, 0, 1, top, random.randint(0, top)]), top)
    short = random.getrandbits(kind.fraction) & -(1 << random.randint(max(kind.fraction - 8, 0), kind.fraction))
    fraction = random.choice([0, 1, (1 << kind.fraction) - 1, short, short, random.getrandbits(kind.fraction)])
    magnitude = exponent << kind.fraction | fraction
    return magnitude | (magnitude != 0 and random.random() < 0.35) << kind.bits - 1
