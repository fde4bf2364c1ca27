"""Productions for the scans, `sort`, `argsort` and `topk`."""

import re
from dataclasses import replace
from random import Random

from . import kinds
from .generate import Author, Productions, Want, generate
from .shapes import SHAPES, integer, resized, spelled
from .tree import SIZES, Node, Op


def may_be_stored(want: Want) -> bool:
    """Whether the loops around it have sizes. An extent that is data has no bound."""
    return all(loop.extent in SIZES or loop.extent.isdigit() for loop in want.loops)


def name_of(author: Author, want: Want) -> str:
    """A call that keeps the kind and the shape, with a place for its arguments."""
    names = ["cumsum({})", "cumsum({})", "cumprod({})"]
    if want.kind.family != "complex":
        names += ["cummax({})", "cummin({})", "sort({})", "sort({}, descending = true)"]
    return author.pick(*names)


def is_possible(author: Author, want: Want) -> bool:
    return want.kind != kinds.BOOL and may_be_stored(want) and author.caller is None


def along(author: Author, want: Want) -> Node | None:
    if not want.shape or not is_possible(author, want):
        return None
    axis = spelled(author, author.random.randrange(len(want.shape)), len(want.shape))
    arguments = author.pick("{}", f"{{}}, {axis}")
    element = replace(want.part(), tame=True)
    if want.kind.family == "integer" and author.chance(0.4):
        form = author.pick("argsort({})", "argsort({}, descending = true)", "cumsum({})")
        kind = kinds.BOOL if form == "cumsum({})" else author.some_kind("integer", "float")
        return want.node(f"{want.kind}({form.format(arguments)})", author.value(replace(element, kind=kind)))
    return want.node(name_of(author, want).format(arguments), author.value(element))


def top(author: Author, want: Want) -> Node | None:
    """A builder cannot bind two names, so this one stands outside all loops."""
    if not want.shape or want.loops or want.kind.family == "complex" or not is_possible(author, want):
        return None
    axis = author.random.randrange(len(want.shape))
    size = want.shape[axis]
    if size not in SIZES and size.removesuffix(" / 2") not in SIZES:
        return None
    longer = author.pick(f"{size} + 1", f"2 * {size}", size) if size in SIZES else size[0]
    source = author.value(replace(want.part(shape=resized(want.shape, axis, longer)), tame=True))
    takes_positions = want.kind.family == "integer" and author.chance(0.5)
    both = Node(
        f"topk({{}}, {size}, {spelled(author, axis, len(want.shape))})",
        (source,),
        binding=author.fresh("v"),
        targets="_, {}" if takes_positions else "{}, _",
    )
    return want.node(f"{want.kind}({{}})", both)


def reduced(author: Author, want: Want) -> Node | None:
    """A reduction of a scanned or sorted row, whose length may be data."""
    if want.shape or not author.sizes or not want.has_room_for(1):
        return None
    template, element = author.reduction_of(want)
    if not is_possible(author, element):
        return None
    size = author.pick(*author.sizes)
    parts = [author.value(replace(element, shape=(size,)))]
    row = author.pick("{0}", f"{{0}}[:clamp({{1}}, 0, {size})]", "{0}[{1}:]")
    parts += [integer(author)] if "{1}" in row else []
    return want.node(template.format(name_of(author, element).format(row)), *parts)


SCANS: Productions = {along: 50, top: 15, reduced: 15}


def generate_scans(seed: int) -> Op:
    """An op that scans or sorts. For every third seed it has a gradient."""
    random = Random(seed)
    while True:
        op = generate(random.getrandbits(32), SHAPES | SCANS)
        if re.search(r"\b(cum\w+|sort|argsort|topk)\(", op.body()) and (seed % 3 != 0 or op.has_gradient()):
            return op
