"""Productions for slices, the shape functions, sizes that are data and constant tables."""

from dataclasses import replace

from . import kinds
from .generate import Author, Loop, Productions, Want
from .tree import SIZES, Node, Shape


def resized(shape: Shape, axis: int, *sizes: str) -> Shape:
    return shape[:axis] + sizes + shape[axis + 1 :]


def spelled(author: Author, axis: int, rank: int) -> str:
    return f"axis = {author.pick(axis, axis - rank)}"


def integer(author: Author) -> Node:
    return author.whole(Want(author.pick(*kinds.INTEGERS[:7]), (), 0))


def sliced(author: Author, want: Want) -> Node | None:
    if not want.shape:
        return None
    axis = author.random.randrange(len(want.shape))
    size = want.shape[axis]
    ways = [(size, "::-1"), (size, ":")]
    if size in SIZES:
        start = author.pick("{1} & 1", "{1} & 1", "{1}", "offset", *(f"{loop.name} % 2" for loop in want.loops))
        ways += [(f"{size} + 1", way) for way in ("1:", f":{size}", *[f"({start}) : ({start}) + {size}"] * 2)]
        ways += [(f"2 * {size}", way) for way in ("::2", "::-2", f"{size}:")]
    elif (whole := size.removesuffix(" / 2")) in SIZES:
        ways += [(whole, way) for way in (f":{size}", f"{whole} - {size}:", f"min(1, {whole})::2")] * 3
    source, way = author.pick(*ways)
    parts = [author.value(want.part(shape=resized(want.shape, axis, source)))]
    parts += [integer(author)] if "{1}" in way else []
    return want.node(f"{{0}}[{':, ' * axis}{way}]", *parts)


def stretched(author: Author, want: Want) -> Node | None:
    if len(want.shape) != 2 or want.kind.family not in ("integer", "float"):
        return None
    column = author.value(replace(want.part(2, shape=want.shape[:1]), tame=True))
    rest = author.value(replace(want.part(2, shape=author.pick(want.shape, want.shape[1:])), tame=True))
    return want.node(author.pick("({}[:, nil] * {})", "({1} - {0}[:, nil])", "max({}[:, nil], {})"), column, rest)


def joined(author: Author, want: Want) -> Node | None:
    if not want.shape:
        return None
    axis = author.random.randrange(len(want.shape))
    size = want.shape[axis]
    if size in SIZES:
        sizes = [f"{size} / 2", f"{size} - {size} / 2"]
    elif size.removesuffix(" + 1") in SIZES:
        sizes = [size[0], "1"]
    elif size.removeprefix("2 * ") in SIZES:
        sizes = [size[-1]] * 2
    else:
        return None
    author.random.shuffle(sizes)
    parts = [author.value(want.part(2, shape=resized(want.shape, axis, each))) for each in sizes]
    if sizes[0] == sizes[1] and author.chance(0.5):
        return want.node(f"reshape(stack({{}}, {{}}, axis = {axis + 1}), {', '.join(want.shape)})", *parts)
    return want.node(f"concat({{}}, {{}}, {spelled(author, axis, len(want.shape))})", *parts)


def stacked(author: Author, want: Want) -> Node | None:
    if author.func or not want.has_room_for(1):
        return None
    parts = [author.value(want.part(2)) for _ in range(2)]
    at = author.pick("0", "1", "offset & 1", *(f"{loop.name} % 2" for loop in want.loops))
    axis = author.random.randint(0, len(want.shape))
    whole = f"stack({{}}, {{}}, {spelled(author, axis, len(want.shape) + 1)})" if axis else "[{}, {}]"
    return want.node(f"{whole}[{':, ' * axis}{at}]", *parts)


def reshaped(author: Author, want: Want) -> Node | None:
    if len(want.shape) == 2:
        form = author.pick("transpose({})", "transpose({}, -1, 0)", f"reshape({{}}, {', '.join(want.shape)})")
        return want.node(form, author.value(want.part(shape=want.shape[::-1])))
    if len(want.shape) != 1 or (size := want.shape[0]) not in SIZES:
        return None
    form = author.pick(f"reshape({{}}, {size}, 2)[:, 1]", "reshape({}, -1, 2)[:, 0]", f"reshape({{}}, 2, {size})[1]")
    if want.has_room_for(1) and author.chance(0.4):
        return want.node(f"reshape({{}}, -1)[:{size}]", author.value(want.part(shape=(size, "3"))))
    return want.node(form, author.value(want.part(shape=(f"2 * {size}",))))


def reduced(author: Author, want: Want) -> Node | None:
    if not author.sizes or len(want.shape) > 1 or not want.has_room_for(1):
        return None
    template, element = author.reduction_of(want)
    axis = author.random.randint(0, len(want.shape))
    shape = (*want.shape[:axis], author.some_extent(), *want.shape[axis:])
    text = template.format(f"{{}}, {spelled(author, axis, len(shape))}")
    return want.node(text, author.value(replace(element, shape=shape)))


def product(author: Author, want: Want) -> Node | None:
    if not author.sizes or want.kind == kinds.BOOL or len(want.shape) > 2 or not want.has_room_for(1):
        return None
    inner = (author.some_extent(),)
    rows = author.random.randint(0, 1) if len(want.shape) == 1 else len(want.shape) // 2
    shapes = (want.shape[:rows] + inner, inner + want.shape[rows:])
    return want.node("dot({}, {})", *(author.value(want.part(2, shape=shape)) for shape in shapes))


def ragged(author: Author, want: Want) -> Node | None:
    """A reduction of an array whose size is data."""
    if want.shape or not author.sizes or not want.has_room_for(1):
        return None
    template, element = author.reduction_of(want)
    size = author.pick(*author.sizes)
    row = author.value(replace(element, shape=(size,)))
    length = author.pick("{1}", *[f"clamp({{1}}, 0, {size})"] * 3)
    t = author.fresh("k")
    forms = [f"{{0}}[:{length}]", f"{{0}}[{length}:]", f"[{{0}}[{t}] for {t} in {length}]"]
    forms.append(f"[{{0}}[at{t}] for {t} in {length}, at{t} := {size} - 1 - {t}]")
    array = author.pick(*forms)
    if element.kind.family != "float" or want.loops or author.chance(0.4):
        return want.node(template.format(array), row, integer(author))
    # It is costly and is read twice, so it is stored.
    kept = Node(f"tanh({array})", (row, integer(author)), binding=author.fresh("v"))
    return want.node(template.format("{0} * sum({0}[::-1] * {0})"), kept)


def bound(author: Author, want: Want) -> Node | None:
    if not want.shape:
        return None
    loop, name = Loop(author.fresh("i"), want.shape[0]), author.fresh("b")
    value = author.value(replace(want.part(shape=want.shape[1:]), loops=(*want.loops, loop)))
    return want.node(f"[{name} for {loop.name} in {loop.extent}, {name} := {{}}]", value)


def table(author: Author, want: Want) -> Node | None:
    if want.kind.family not in ("integer", "float") or want.kind.word:
        return None
    numbers = ["0", "1", "7", "100"] + ["0.1", "pi", "1.0 / 3"] * (want.kind.family == "float")
    items = f"[{', '.join(author.pick(*numbers) for _ in range(4))}]"
    items = author.pick(items, f"{items}[::-1]", f"reshape(transpose(reshape({items}, 2, 2)), 4)")
    code = author.value(want.part(2, author.pick(*kinds.INTEGERS[:7])))
    lookup = f"{items}[int64({{}}) & {author.pick(3, 3, 3, 7)}]"
    if author.chance(0.5):
        return want.node(f"{want.kind}({lookup})", code)
    return want.node(f"({lookup} * {{}})", code, author.value(want.part(2)))


SHAPES: Productions = {
    sliced: 40,
    stretched: 30,
    joined: 20,
    stacked: 6,
    reshaped: 25,
    reduced: 12,
    product: 8,
    ragged: 25,
    bound: 4,
    table: 6,
}
