"""Makes a well-typed op from a seed. Most of what could fault is guarded, so that most calls give values to compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import Literal, TypeVar

from . import kinds
from .kinds import BOOL, FLOAT32, INT64, Kind
from .tree import SIZES, Argument, Node, Op, Shape, read

T = TypeVar("T")

MOST_INPUTS = 4
MOST_LOOPS = 3


@dataclass(frozen=True)
class Loop:
    name: str
    extent: str


@dataclass(frozen=True)
class Want:
    """What an expression must be. It is typed and no constant, so that the checker folds nothing away."""

    kind: Kind
    shape: Shape
    budget: int  # about how many operations it has
    loops: tuple[Loop, ...] = ()
    tame: bool = False  # it may reach a conversion, so a constant that it passes on must fit every kind

    def node(self, template: str, *children: Node) -> Node:
        return Node(template, children, self.kind, self.shape)

    def part(self, among: int = 1, kind: Kind | None = None, shape: Shape | None = None) -> "Want":
        """An operand, one of `among` that share the budget."""
        shape = self.shape if shape is None else shape
        return Want(kind or self.kind, shape, (self.budget - 1) // among, self.loops, self.tame)

    def has_room_for(self, loops: int) -> bool:
        return len(self.loops) + len(self.shape) + loops <= MOST_LOOPS


def is_plain(shape: Shape) -> bool:
    return all(size in SIZES or size.isdigit() for size in shape)


def windows_of(size: str) -> str:
    return f"max(({size} - window + stride) / stride, 0)"


class Author:
    """Writes one op or func. Each production gives None if it cannot be what is wanted."""

    def __init__(
        self, random: Random, caller: "Author | None" = None, *, func: bool = False, more: "Productions | None" = None
    ) -> None:
        self.random = random
        self.computed: Productions = caller.computed if caller else COMPUTED | (more or {})
        self.caller = caller
        self.func = func
        self.numbers: count[int] = caller.numbers if caller else count()
        self.differentiable: bool = caller.differentiable if caller else self.chance(0.1)
        self.batched = not func and (caller is not None or self.chance(0.75))
        self.sizes: list[str] = [] if func else caller.sizes if caller else self.draw_sizes()
        self.kinds: list[Kind] = caller.kinds if caller else [self.draw_kind() for _ in range(random.randint(1, 3))]
        self.named: list[Node] = []  # inputs, bindings and the outputs that are set

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def draw_sizes(self) -> list[str]:
        return self.pick(
            [], [], ["D"], ["D"], ["D"], ["D", "N"], ["D", "N", "M"], ["D", self.pick("1", "3", "4", "17")]
        )

    def draw_kind(self) -> Kind:
        if self.differentiable:
            return self.pick(*kinds.FLOATS * 4, *kinds.NARROW[:2], self.pick(*kinds.INTEGERS))
        families = [kinds.FLOATS, kinds.INTEGERS, kinds.NARROW, kinds.COMPLEX, kinds.QUANTIZED, [BOOL], kinds.WORDS]
        return self.pick(*self.random.choices(families, [36, 38, 10, 7, 3, 4, 2])[0])

    def some_kind(self, *families: kinds.Family) -> Kind:
        """One that computes, and one of the op's own if it has such a one."""
        own = [kind for kind in self.kinds if kind.family in families and kind.computes]
        return self.pick(*own or [kind for kind in kinds.FLOATS + kinds.INTEGERS if kind.family in families])

    def some_extent(self) -> str:
        size = self.pick(*self.sizes)
        derived = [f"{size} / 2", f"{size} + 1", f"2 * {size}", windows_of(size), windows_of(size)]
        return self.pick(*derived) if size in SIZES and self.chance(0.25) else size

    def value(self, want: Want) -> Node:
        productions = STORED if not want.kind.computes else self.computed
        while want.budget > 0:
            production = self.random.choices(list(productions), list(productions.values()))[0]
            if node := production(self, want):
                return node
        return self.leaf(want)

    # Leaves.

    def new_input(self, kind: Kind, shape: Shape, role: Literal["input", "optional", "ref"] = "input") -> Node:
        first = not any(node.argument for node in self.named)
        batched = self.batched and (first or self.caller is not None or self.chance(0.7))
        movable = batched and len(shape) == 1 and not self.caller and self.chance(0.04)
        node = read(Argument(self.fresh("x"), kind, shape, batched, role, movable))
        if role != "optional":
            self.named.append(node)
        return node

    def leaf(self, want: Want) -> Node:
        want = replace(want, budget=0)
        if not is_plain(want.shape):
            return self.build(want, 1)
        if want.loops and want.has_room_for(0) and self.chance(0.85) and (element := self.element(want)):
            return element
        return self.whole(want)

    def whole(self, want: Want) -> Node:
        """A name, converted if there are enough inputs already."""
        shaped = [node for node in self.named if node.shape == want.shape]
        exact = [node for node in shaped if node.kind == want.kind]
        full = len(self.named) >= MOST_INPUTS
        if exact and (full or self.chance(0.6)):
            return self.pick(*exact)
        if shaped and full:
            return want.node(f"{want.kind}({{}})", self.pick(*shaped))
        if want.kind.word:
            return want.node(f"{want.kind}({{}})", self.new_input(INT64, want.shape))
        return self.new_input(want.kind, want.shape)

    def constant(self, kind: Kind, tame: bool = False) -> Node:
        if kind == BOOL:
            text = self.pick("true", "false")
        elif tame:
            text = self.pick("0", "1", "2", "7", "100")
        elif kind.family == "integer":
            text = str(kinds.draw_integer(self.random, kind))
        elif kind.family == "complex":
            text = self.pick("1i", "(2 - 0.5i)", "3", "0.1")
        else:
            edge = self.pick("0", "inf", "-inf", "nan", f"{kind}.max", f"{kind}.tiny", f"({kind}.tiny / 3)", "1e30")
            full = f"bitcast({kind}, {kinds.draw_float_bits(self.random, kind):#x})"
            short = self.pick("1", "-1", "2", "0.5", "3", "-7", "10", "0.1", "255", "1e-3", "pi", "sqrt(2)")
            text = self.pick(edge, full, short, short, short)
        return Node(f"({text})" if text.startswith("-") else text)

    def weak(self, want: Want) -> Node | None:
        if self.func or want.kind == BOOL:
            return None
        if self.chance(0.2):
            return Node("select({}, 1, 3)", (self.value(want.part(2, BOOL)),))
        counters = [loop.name for loop in want.loops]
        position = self.pick("0", *counters)
        choices = ["offset", "stride", *counters * 3]
        choices += [size for size in self.sizes if size in SIZES]
        if want.kind.family != "integer":
            choices += ["gain", "gain", "damping", "(1.0 / window)"]
        if not self.caller:  # a callee cannot read a list
            items = "steps" if want.kind.family == "integer" else "weights"
            choices.append(f"{items}[{position} % len({items})]")
        return Node(self.pick(*choices))

    def operand(self, want: Want, passed_on: bool = False) -> Node:
        """What goes beside an operand that fixes the type and the shape: it may be constant, weak or of lower rank."""
        draw = self.random.random()
        if draw < 0.25:
            return self.constant(want.kind, passed_on and want.tame)
        if draw < 0.37 and (weak := self.weak(want)):
            return weak
        if draw < 0.55 and want.shape:
            return self.value(replace(want, shape=want.shape[self.random.randint(1, len(want.shape)) :]))
        if draw < 0.55 and want.loops:
            return self.value(replace(want, loops=want.loops[:-1]))
        return self.value(want)

    def operands(self, want: Want, number: int, passed_on: bool = False) -> list[Node]:
        """For `want` itself, in any order."""
        each = replace(want.part(number), tame=want.tame and passed_on)
        nodes = [self.value(replace(each, budget=max(want.budget - 1 - each.budget * (number - 1), 0)))]
        for _ in range(number - 1):
            nodes.insert(0 if self.chance(0.25) else len(nodes), self.operand(each, passed_on))
        return nodes

    # Element by element.

    def arithmetic(self, want: Want) -> Node | None:
        operators = {
            "bool": ["&&", "||", "&&", "||", "==", "!="],
            "integer": ["+", "-", "*"] * 2 + kinds.BITWISE,
        }.get(want.kind.family, ["+", "+", "-", "*", "*", "/"])
        operator = self.pick(*operators)
        if operator in ("&&", "||"):  # a constant would decide it, and drop the other side
            return want.node(f"({{}} {operator} {{}})", self.value(want.part(2)), self.value(want.part(2)))
        return want.node(f"({{}} {operator} {{}})", *self.operands(want, 2))

    def division(self, want: Want) -> Node | None:
        """Above all by constants and by what a loop does not change, which have code of their own."""
        if want.kind.family not in ("integer", "float"):
            return None
        dividend = self.value(want.part())
        by = self.value(want.part(2, shape=self.pick((), want.shape)))
        constant = self.constant(want.kind)
        if want.kind.family == "float":
            return want.node("({} / {})", dividend, self.pick(by, constant))
        operator = self.pick("/", "%")
        if str(constant) != "0" and self.chance(0.55):
            return want.node(f"({{}} {operator} {{}})", dividend, constant)
        if by.argument:
            return want.node(f"({{}} {operator} {{}})", dividend, by)
        guarded = self.pick(f"({{0}} {operator} ({{1}} | 1))", f"select({{1}} != 0, {{0}} {operator} {{1}}, 1)")
        return want.node(guarded, dividend, by)

    def quantization(self, want: Want) -> Node | None:
        """A rounded quotient and a saturating conversion have code of their own too."""
        if want.kind.family not in ("integer", "float"):
            return None
        kind = want.kind if want.kind.family == "float" else self.some_kind("float")
        scale = self.constant(kind) if self.chance(0.3) else self.value(Want(kind, (), want.budget // 4))
        form = self.pick("round({} / {})", "round({} / {})", "clamp(round({} / {} + 3), 0, 100)", "round(-({} / {}))")
        return want.node(f"{want.kind}({form})", self.value(want.part(1, kind)), scale)

    def shift(self, want: Want) -> Node | None:
        if want.kind.family != "integer":
            return None
        operator = self.pick("<<", ">>")
        shifted = self.value(want.part())
        if self.chance(0.4):
            return want.node(f"({{}} {operator} {self.random.randint(0, want.kind.bits + 1)})", shifted)
        by = self.value(want.part(3, self.pick(want.kind, *kinds.INTEGERS), self.pick((), want.shape, want.shape)))
        forms = ["({0} @ ({1} & 7))", "({0} @ ({1} & 127))", "select({1} >= 0, {0} @ {1}, 2)", "({0} + 1 @ ({1} & 63))"]
        form = "({0} @ {1})" if by.argument and self.chance(0.5) else self.pick(*forms)
        return want.node(form.replace("@", operator), shifted, by)

    def unary(self, want: Want) -> Node | None:
        names = {
            "bool": ["!"],
            "integer": ["-", "^", "abs", "abs", self.pick("+", "conj", "sign", "relu", "popcount", "leading_zeros")],
            "complex": ["-", "conj", self.pick("-", "exp", "sqrt")],
        }.get(want.kind.family, ["-", "abs", "abs", self.pick("sign", "relu", "stop_gradient"), *kinds.ROUNDINGS])
        return want.node(f"{self.pick(*names)}({{}})", self.value(want.part()))

    def function(self, want: Want) -> Node | None:
        if want.kind.family == "integer":
            exact = ("floordiv({}, {} | 1)", "mod({}, {} | 1)", f"pow({want.kind}({{}}), {{}} & 3)")
            return want.node(self.pick(*exact, f"{want.kind}(random_bits({{}}, {{}}) >> 25)"), *self.operands(want, 2))
        if want.kind.family != "float":
            return None
        of_two = [*kinds.FUNCTIONS_OF_TWO, "logaddexp", "floordiv", "mod"]
        name = self.pick(*kinds.FUNCTIONS, *of_two, "fma", "logistic", "random")
        if name == "random":
            integers = self.operands(want.part(kind=self.pick(*kinds.INTEGERS)), 2)
            return want.node(f"{want.kind}({self.pick('uniform', 'normal')}({{}}, {{}}))", *integers)
        if name == "fma":
            return want.node("fma({}, {}, {})", *self.operands(want, 3))
        if name == "logistic":  # these spellings are replaced by stable forms
            spellings = (
                "({1} / (1 + exp({0})))",
                "(log1p(exp({0})) + {1})",
                "({1} * (1 + tanh({0})))",
                "sqrt({0} * {0} + {1} * {1})",
            )
            return want.node(self.pick(*spellings), self.value(want.part()), self.value(want.part()))
        if name in of_two:
            return want.node(f"{name}({{}}, {{}})", *self.operands(want, 2))
        positive = name.startswith(("log", "sqrt", "rsqrt")) and (self.differentiable or self.chance(0.5))
        return want.node(f"{name}(abs({{}}))" if positive else f"{name}({{}})", self.value(want.part()))

    def extreme(self, want: Want) -> Node | None:
        if want.kind.family not in ("integer", "float"):
            return None
        name, number = self.pick(("min", 2), ("max", 2), ("min", 2), ("max", 2), ("max", 3), ("clamp", 3))
        return want.node(f"{name}({', '.join(['{}'] * number)})", *self.operands(want, number, passed_on=True))

    def select(self, want: Want) -> Node | None:
        sides = self.operands(replace(want, budget=want.budget - 1), 2, passed_on=True)
        return want.node("select({}, {}, {})", self.condition(want), *sides)

    def condition(self, want: Want) -> Node:
        """One that may choose between values of `want`."""
        counters = [loop.name for loop in want.loops]
        if counters and self.chance(0.5):
            bound = self.pick(*counters[:-1] * 2, "2", "offset", *(f"{size} / 2" for size in self.sizes))
            compared = f"{counters[-1]} {self.pick(*kinds.COMPARISONS, '<', '>=')} {bound}"
            return Node(self.pick(compared, compared, f"{self.pick(*counters)} % 3 != 1"))
        if not self.func and self.chance(0.12):
            return Node(self.pick("flag", 'mode != "up"', "offset > 1", "gain < 0.5"))
        shape = () if self.chance(0.2) else want.shape
        return self.value(Want(BOOL, shape, max(want.budget // 3, self.chance(0.8)), want.loops))

    def comparison(self, want: Want) -> Node | None:
        if want.kind != BOOL:
            return None
        kind = self.pick(*self.kinds)
        if kind.family == "float" and self.chance(0.1):
            return want.node(self.pick("isnan({})", "isinf({})"), self.value(want.part(1, kind)))
        if kind.family == "quantized":
            return want.node("({} == {})", self.value(want.part(2, kind)), self.value(want.part(2, kind)))
        operator = self.pick(*kinds.COMPARISONS[: 6 if kind.family in ("integer", "float") else 2])
        return want.node(f"({{}} {operator} {{}})", *self.operands(replace(want, kind=computing(kind)), 2))

    def conversion(self, want: Want) -> Node | None:
        source = self.pick(*self.kinds) if self.chance(0.75) else self.draw_kind()
        if source == want.kind:
            return None
        converted = self.value(replace(want.part(1, source), tame=True))
        if want.kind == FLOAT32 and source.narrow and self.chance(0.7):
            return want.node("{}", converted)
        return want.node(f"{want.kind}({{}})", converted)

    def bitcast(self, want: Want) -> Node | None:
        plain = kinds.INTEGERS + kinds.FLOATS + kinds.NARROW + kinds.QUANTIZED
        if want.kind not in plain or self.differentiable:
            return None
        source = self.pick(*(kind for kind in plain if kind.bits == want.kind.bits))
        # The bits of a value that may be rounded in several ways say nothing.
        operand = self.value(want.part(1, source)) if source.family == "integer" else self.leaf(want.part(1, source))
        return want.node(f"bitcast({want.kind}, {{}})", operand)

    def complex_parts(self, want: Want) -> Node | None:
        if part := kinds.PART_OF.get(want.kind):
            return want.node("complex({}, {})", *self.operands(replace(want, kind=part), 2))
        whole = kinds.COMPLEX_OF.get(want.kind)
        if whole is None or self.differentiable or (whole not in self.kinds and self.chance(0.85)):
            return None
        return want.node(self.pick("real({})", "imag({})", "abs({})"), self.value(want.part(1, whole)))

    def optional(self, want: Want) -> Node | None:
        if self.caller or want.kind.word or not is_plain(want.shape) or self.chance(0.5):
            return None
        given = replace(self.new_input(want.kind, want.shape, "optional"), kind=None)
        return want.node("select({0} != nil, {0}, {1})", given, self.value(want.part()))

    def binding(self, want: Want) -> Node | None:
        if self.func or want.budget < 2:
            return None
        value = self.value(Want(want.kind, want.shape, want.budget - 1, tame=True))
        self.named.append(replace(want.node("{}", value), binding=self.fresh("v")))
        return self.named[-1]

    # Arrays.

    def builder(self, want: Want) -> Node | None:
        return self.build(want, self.random.randint(1, len(want.shape))) if want.shape else None

    def build(self, want: Want, rank: int) -> Node:
        loops = tuple(Loop(self.fresh("i"), extent) for extent in want.shape[:rank])
        element = self.value(replace(want, shape=want.shape[rank:], loops=want.loops + loops))
        return want.node(f"[{{}} for {clauses(loops)}]", element)

    def index(self, size: str, loops: Sequence[Loop]) -> Node:
        """One that is in range, unless the array is empty or an input says otherwise."""
        own = [loop.name for loop in loops if loop.extent == size]
        halves = [loop.name for loop in loops if loop.extent == f"{size} / 2"]
        starts = [loop.name for loop in loops if loop.extent == windows_of(size)]
        within = [loop.name for loop in loops if loop.extent == "window"]
        if starts and self.chance(0.9):
            return Node(f"{starts[-1]} * stride + {within[-1] if within else 0}")
        if halves and self.chance(0.9):
            return Node(self.pick("2 * @", "2 * @ + 1", f"@ + {size} / 2").replace("@", halves[-1]))
        if own and self.chance(0.9):
            moved = [f"{size} - 1 - @", "@ / 2", f"(@ + 1) % {size}", f"min(@ + 1, {size} - 1)", "max(@ - 2, 0)"]
            return Node((self.pick(*moved) if self.chance(0.35) else "@").replace("@", self.pick(*own, own[-1])))
        if loops and self.chance(0.6):
            form = self.pick(f"@ % {size}", f"min(@, {size} - 1)", f"(3 * @ + 1) % {size}")
            return Node(form.replace("@", self.pick(*loops).name))
        if self.chance(0.3):
            return Node(self.pick("0", f"{size} - 1", f"{size} / 2"))
        return self.position(size, (), loops)

    def position(self, size: str, shape: Shape, loops: Sequence[Loop]) -> Node:
        """An index that is data."""
        kind = self.pick(*kinds.INTEGERS[:7])
        rows = [loop for loop in loops if is_plain((loop.extent,))][-1:]
        data = self.whole(Want(kind, tuple(loop.extent for loop in rows) + shape, 0))
        text = f"{{}}[{rows[0].name}]" if rows else "{}"
        return Node(text if data.argument and self.chance(0.5) else f"clamp({text}, 0, {size} - 1)", (data,))

    def array_for(self, want: Want, rank: int) -> Node:
        """An array with `rank` more dimensions than `want`, which mostly are those of the loops around it."""
        looped = [size for loop in want.loops for size in self.sizes if size in loop.extent.replace("(", " ").split()]
        leading = tuple(self.pick(*looped * 3, *self.sizes) for _ in range(rank))
        array = Want(want.kind, leading + want.shape, want.budget - 1, tame=want.tame)
        if not is_plain(array.shape) or array.budget > 0:
            return self.value(array)
        return self.whole(array)

    def element(self, want: Want) -> Node | None:
        if not self.sizes or len(want.shape) > 1:
            return None
        rank = 2 if not want.shape and len(want.loops) > 1 and self.chance(0.6) else 1
        array = self.array_for(want, rank)
        indices = [self.index(size, want.loops) for size in array.shape[:rank]]
        return want.node(f"{{}}[{', '.join(['{}'] * rank)}]", array, *indices)

    def guarded_element(self, want: Want) -> Node | None:
        if not want.loops or want.shape:
            return None
        array = self.array_for(want, 1)
        i, other = want.loops[-1].name, want.loops[0].name
        at = self.pick(f"{i} + 1", f"{i} - 1", f"{i} + offset", f"{i} * stride - 1", f"{other} + {i} - 1", f"3 - {i}")
        otherwise = self.constant(want.kind, want.tame)
        return want.node(f"select({at} >= 0 && {at} < len({{0}}), {{0}}[{at}], {{1}})", array, otherwise)

    def gather(self, want: Want) -> Node | None:
        if len(want.shape) != 1 or not is_plain(want.shape):
            return None
        array = self.array_for(replace(want, shape=()), 1)
        return want.node("{}[{}]", array, self.position(array.shape[0], want.shape, ()))

    def reduction_of(self, want: Want) -> tuple[str, Want]:
        """Its name, and its elements."""
        element = replace(want.part(), tame=True)
        if want.kind.family == "integer" and self.chance(0.6 if want.kind == INT64 else 0.15):
            name = f"{want.kind}({self.pick('argmax', 'argmin')}({{}}))"
            return name, replace(element, kind=self.some_kind("integer", "float"))
        names = {
            "bool": ["any", "all"],
            "integer": ["sum", "sum", "prod", "max", "min"],
            "complex": ["sum", "mean", "prod"],
        }.get(want.kind.family, ["sum", "sum", "sum", "mean", "mean", "max", "max", "min", "prod"])
        return f"{self.pick(*names)}({{}})", element

    def reduction(self, want: Want) -> Node | None:
        if want.shape or not self.sizes or not want.has_room_for(1):
            return None
        template, element = self.reduction_of(want)
        rank = 2 if want.has_room_for(2) and self.chance(0.15) else 1
        return want.node(template, self.value(replace(element, shape=tuple(self.some_extent() for _ in range(rank)))))

    def generator(self, want: Want) -> Node | None:
        if not self.sizes or not want.has_room_for(1) or (want.shape and self.chance(0.7)):
            return None
        template, element = self.reduction_of(want)
        children: list[Node] = []
        loops = list(want.loops)
        for _ in range(2 if want.has_room_for(2) and self.chance(0.15) else 1):
            extents = [self.some_extent()] * 8 + ["window", "3", "offset % 9", "{} % 8"]
            if loops:
                extents += [f"{loops[-1].name} + 1", f"{self.pick(*self.sizes)} - {loops[-1].name}"]
                extents += ["window"] * 40 * ("window - " in loops[-1].extent or "- window" in loops[-1].extent)
            extent = self.pick(*extents)
            if "{}" in extent:
                children.append(self.whole(Want(self.pick(*kinds.INTEGERS[:7]), (), 0)))
            loops.append(Loop(self.fresh("k"), extent))
        element = replace(element, loops=tuple(loops))
        text = f"{{}} for {clauses(loops[len(want.loops) :])}"
        if self.chance(0.35):
            text += " if {}"
            children.append(self.condition(replace(element, shape=())))
        return want.node(template.format(text), self.value(element), *children)

    def guarded_loop(self, want: Want) -> Node | None:
        """Its extent may be huge, but only where its result is discarded."""
        if not self.sizes or not want.has_room_for(1):
            return None
        template, element = self.reduction_of(want)
        if self.chance(0.5):
            extent = self.whole(Want(INT64, (), 0))
            bound = "9"
        else:
            extent = Node(self.pick("offset", "window"))
            bound = self.pick("9", *self.sizes, *(loop.name for loop in want.loops))
        loop = Loop(self.fresh("k"), "{1}")
        reduced = template.format(f"{{0}} for {clauses([loop])}")
        value = self.value(replace(element, loops=(*want.loops, loop)))
        otherwise = self.constant(want.kind, want.tame)
        return want.node(f"select({{1}} <= {bound}, {reduced}, {{2}})", value, extent, otherwise)

    def against_row(self, want: Want) -> Node | None:
        """A row and a reduction of it, as in a softmax or a norm."""
        if len(want.shape) != 1 or want.kind.family != "float" or not (row := self.binding(want)):
            return None
        form = self.pick("({0} / @({0}))", "({0} - @({0}))", "({0} * rsqrt(@({0} * {0}) + 1))")
        return want.node(form.replace("@", self.pick("sum", "mean", "max")), row)

    # Calls.

    def func_call(self, want: Want) -> Node | None:
        if self.func or want.budget < 2:
            return None
        callee = Author(self.random, self, func=True)
        result = Want(want.kind, (), want.budget // 2, tame=True)
        parts = [callee.value(result)]
        if self.chance(0.5):
            parts += [callee.condition(result), callee.value(replace(result, budget=1))]
        parameters = Op(tuple(parts)).inputs()
        name = self.fresh("$_f")
        early = f"if {parts[1]} {{ return {parts[2]} }}; " if parts[1:] else ""
        signature = f"({', '.join(f'{each.name} {each.kind}' for each in parameters)}) {want.kind}"
        declaration = f"func {name}{signature} {{ {early}return {parts[0]} }}\n"
        return self.call(want, name, declaration, parameters, want.shape)

    def op_call(self, want: Want) -> Node | None:
        if self.caller or want.budget < 2 or not is_plain(want.shape):
            return None
        batch = want.shape[: self.random.randint(0, len(want.shape))]
        shape = want.shape[len(batch) :]
        value = Author(self.random, self).value(Want(want.kind, shape, want.budget - 1, tame=True))
        if want.kind.word or len(batch) + max(len(each.shape) for each in Op((value,)).inputs()) > 2:
            return None
        op = Op((assignment(Argument("y", want.kind, shape, role="output"), value),))
        name = self.fresh("$_Op")
        declaration = op.callees() + op.declaration(name)
        return self.call(want, name, declaration, op.inputs(), batch, ", gain = damping" * ("attr gain" in declaration))

    def call(
        self, want: Want, name: str, declaration: str, parameters: list[Argument], batch: Shape, attributes: str = ""
    ) -> Node:
        each = replace(want.part(2 * len(parameters)), tame=True)
        arguments = [
            self.value(replace(each, kind=p.kind, shape=(batch if p.batched or not p.shape else ()) + p.shape))
            for p in parameters
        ]
        call = want.node(f"{name}({', '.join(['{}'] * len(arguments))}{attributes})", *arguments)
        return replace(call, callee=declaration)

    # Statements.

    def statement(self, budget: int) -> Node:
        kind = self.pick(*self.kinds)
        kind = INT64 if kind.word else kind
        if self.differentiable and kind.family != "float":
            kind = FLOAT32
        shape = tuple(self.some_extent() for _ in range(self.pick(0, 1, 1, 1, 1, 2) if self.sizes else 0))
        rounded = kind.narrow and self.chance(0.7)
        want = Want(self.pick(FLOAT32, *kinds.FLOATS) if rounded else kind, shape, budget, tame=kind.narrow)
        if is_plain(shape) and not self.differentiable and self.chance(0.17):
            return self.update(kind, want)
        output = Argument(self.fresh("y"), kind, shape, role="output")
        if self.chance(0.12):
            sides = [assignment(output, self.value(want.part(2))) for _ in range(2)]
            statement = Node(
                "if {} {{\n    {}\n}} else {{\n    {}\n}}", (self.condition(want.part(1, shape=())), *sides)
            )
        else:
            statement = assignment(output, self.value(want))
        if not any(node.kind is None and not node.children and not node.argument for node in statement.walk()):
            self.named.append(read(output))  # no constant of it could reach a conversion
        return statement

    def update(self, kind: Kind, want: Want) -> Node:
        if self.sizes and len(want.shape) < 2 and self.chance(0.4):
            size = self.pick(*self.sizes)
            table = Argument(self.fresh("r"), kind, (size, *want.shape), self.batched and self.chance(0.3), "ref")
            self.named.append(read(table))
            target = Node("{}[{}]", (replace(read(table), kind=None), self.position(size, (), ())))
            statement = Node("{} = {}", (target, self.value(want)))
        else:
            whole = Argument(self.fresh("r"), kind, want.shape, self.batched, "ref")
            self.named.append(read(whole))
            statement = assignment(whole, self.value(want))
        if self.chance(0.3):
            return Node("if {} {{\n    {}\n}}", (self.condition(want.part(1, shape=())), statement))
        return statement

    def op(self) -> Op:
        number = self.pick(1, 1, 1, 2)
        budget = self.random.randint(3, 5 if self.differentiable else 9)
        statements = [self.statement(max(budget // number, 2)) for _ in range(number)]
        if "D" in self.sizes and self.chance(0.05):
            statements.insert(0, Node(f'require {self.pick("D % 2 == 0", "D >= window", "D != 3")}, "no"'))
        return Op(tuple(statements), self.differentiable)


def computing(kind: Kind) -> Kind:
    return FLOAT32 if kind.narrow else kind


def clauses(loops: Sequence[Loop]) -> str:
    return ", ".join(f"{loop.name} in {loop.extent}" for loop in loops)


def assignment(target: Argument, value: Node) -> Node:
    return Node("{} = {}", (replace(read(target), kind=None), value))


Productions = dict[Callable[[Author, Want], Node | None], float]  # with their weights

STORED: Productions = {Author.leaf: 3, Author.conversion: 6, Author.bitcast: 1, Author.element: 1, Author.builder: 1}
COMPUTED: Productions = {
    Author.arithmetic: 20,
    Author.division: 9,
    Author.quantization: 2.5,
    Author.shift: 6,
    Author.unary: 7,
    Author.function: 12,
    Author.extreme: 6,
    Author.select: 7,
    Author.comparison: 90,
    Author.conversion: 14,
    Author.bitcast: 1.5,
    Author.complex_parts: 6,
    Author.optional: 1,
    Author.binding: 5,
    Author.builder: 25,
    Author.element: 4,
    Author.guarded_element: 10,
    Author.gather: 2,
    Author.reduction: 18,
    Author.generator: 18,
    Author.guarded_loop: 2,
    Author.against_row: 5,
    Author.func_call: 2,
    Author.op_call: 2,
}


def generate(seed: int, more: Productions) -> Op:
    """Every other op also draws on `more`."""
    return Author(Random(seed), more=None if seed % 2 else more).op()
