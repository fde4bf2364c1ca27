"""Long files of constants that are valid both as Go and as the op language."""

import itertools
import random
from collections import deque
from collections.abc import Iterator

# References go to one of this many latest names of a sort. Each sort has a known range, so values stay small.
WINDOW = 200
# A stem for the name, the sort that later lines may use it as, and the rest of the line.
FORMS = (
    ("dim", "size", "= {n}"),
    ("dim", "size", "= 0x{n:04X}"),
    ("tile", "size", "= ({a}*{n} + {b}) % 65536 + 1"),
    ("block", "size", "= max(min({a}, {b}), 1<<{digit})"),
    ("aligned", None, "= ({a} + 63) &^ 63"),
    ("blocks", None, "= ({a} + {b} - 1) / {b}"),
    ("mask", None, "uint64 = 1<<{shift} - 1"),
    ("wide", None, "= {a}<<{long_shift} | {b}"),
    ("stride", None, "int32 = {a} * {n}"),
    ("low", None, "= ^uint16({a}&0xff) >> {digit}"),
    ("scale", "scale", "= {fraction:.6f}"),
    ("eps", "scale", "= {digit}e-{digit}"),
    ("ratio", None, "= {scale}*{n} + 1.0/{a}"),
    ("gain", None, "float32 = {scale} / {a}"),
    ("bias", None, "= float64({a})*{scale} - 0x1.8p-{shift}"),
    ("fits", None, "= {a}*{b} <= 1<<24 && {scale} > 0.5"),
    ("label", "label", '= "op_{n}"'),
    ("width", None, '= len({label} + "_grad") + {a}'),
)
ENUMERATIONS = ("= iota", "uint32 = 1 << iota", "uint8 = iota + 1")


class Writer:
    def __init__(self) -> None:
        self.rng = random.Random(1)
        self.serials = itertools.count()
        self.recent = {sort: deque([f"base{sort.title()}"], WINDOW) for sort in ("size", "scale", "label")}

    def constant(self) -> str:
        rng = self.rng
        stem, sort, form = rng.choice(FORMS)
        rest = form.format(
            a=rng.choice(self.recent["size"]),
            b=rng.choice(self.recent["size"]),
            scale=rng.choice(self.recent["scale"]),
            label=rng.choice(self.recent["label"]),
            n=rng.randint(1, 4096),
            digit=rng.randint(1, 9),
            shift=rng.randint(1, 40),
            long_shift=rng.randint(51, 90),
            fraction=rng.uniform(0.1, 10),
        )
        name = f"{stem}{next(self.serials)}"
        if sort:
            self.recent[sort].append(name)
        return f"{name} {rest}"

    def block(self) -> list[str]:
        roll, size = self.rng.random(), self.rng.randint(4, 16)
        if roll < 0.3:
            return [f"const {self.constant()}" for _ in range(size)]
        if roll < 0.85:
            members = [self.constant() for _ in range(size)]
        else:
            members = [f"flag{next(self.serials)}" for _ in range(size + 1)]
            members[0] += " " + self.rng.choice(ENUMERATIONS)
        return ["const (", *(f"\t{member}" for member in members), ")"]


def lines(count: int) -> Iterator[str]:
    """A file of exactly `count` lines, the same on every run."""
    head = ["package big", 'const baseSize, baseScale, baseLabel = 64, 0.125, "op"']
    yield from head
    writer, left = Writer(), count - len(head)
    while len(block := writer.block()) <= left:
        yield from block
        left -= len(block)
    yield from (f"const {writer.constant()}" for _ in range(left))
