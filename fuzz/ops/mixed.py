"""Makes an op in which loops, scans, slices, filters and reductions over the batch meet each other."""

import re
from dataclasses import replace
from random import Random

from .generate import Author, Loop, Productions, Want, assignment, clauses, computing, is_plain
from .kinds import FLOAT32, INT64
from .scans import SCANS, may_be_stored
from .shapes import SHAPES, spelled
from .tree import Argument, Node, Op, read

ARRAY_FORMS = re.compile(r"\b(cum\w+|\w*sort|topk|concat|stack|reshape|transpose|dot|axis = )|\[[^]]*:[^=]|for \.\.\.")


def of_rows(author: Author, want: Want) -> Node | None:
    """The prelude's functions of arrays."""
    if want.kind.family != "float" or not author.sizes or len(want.shape) > 2 or not want.has_room_for(1):
        return None
    if want.shape and author.chance(0.5):
        name, shape = author.pick("softmax", "log_softmax"), want.shape
        axis = author.random.randrange(len(shape))
    else:
        name, axis = author.pick("logsumexp", "norm", "variance"), author.random.randint(0, len(want.shape))
        shape = (*want.shape[:axis], author.some_extent(), *want.shape[axis:])
    rows = author.value(replace(want.part(shape=shape), tame=True))
    return want.node(f"{name}({{}}, {spelled(author, axis, len(shape))})", rows)


def over_batch(author: Author, want: Want) -> Node | None:
    """It is bound before its statement, since no loop may stand around it."""
    if not author.batched or author.caller or want.kind.family not in ("integer", "float") or not may_be_stored(want):
        return None
    element = Want(want.kind, want.shape, want.budget - 1, tame=True)
    parts = [author.value(element)]
    parts += [author.condition(element.part(2, shape=()))] * author.chance(0.3)
    name = author.pick("sum", "sum", "max", "min", *["mean"] * (want.kind.family == "float"))
    total = want.node(f"{name}({{}} for ...{' if {}' * (len(parts) - 1)})", *parts)
    return replace(total, binding=author.fresh("v"))


MIXED: Productions = SHAPES | SCANS | {of_rows: 20, over_batch: 6}


def reading(author: Author, value: Node, variable: Node) -> Node:
    """The value with the variable in place of one of its parts, if one fits that no binding uses."""
    bound = {part for node in value.walk() if node.binding for part in node.walk()}
    fitting = [part for part in value.walk() if (part.kind, part.shape) == (variable.kind, variable.shape)]
    parts = [part for part in fitting if part not in bound and part != value and not part.argument]
    return value.substitute(author.pick(*parts), variable) if parts else value


def some_want(author: Author, budget: int, *ranks: int) -> Want:
    kind = computing(author.pick(*author.kinds))
    if author.differentiable and kind.family != "float":
        kind = FLOAT32
    shape = tuple(author.pick(*author.sizes) for _ in range(author.pick(*ranks)))
    return Want(kind if kind.computes and not kind.word else INT64, shape, budget, tame=True)


def looped(author: Author, budget: int) -> Node:
    want = some_want(author, budget, 0, 1, 1, 1, 2)
    loop = Loop(author.fresh("t"), author.pick(*author.sizes, "3"))
    inside = replace(want, loops=(loop,))
    variable = Node(author.fresh("h"), kind=want.kind, shape=want.shape)
    value = reading(author, author.value(inside), variable)
    join = "!=" if want.kind.family == "bool" else author.pick("+", "-")
    steps = [f"H = {{2}} {join} H", f"if {{3}} {{{{ H = {{2}} {join} H }}}}"]
    if want.shape:
        steps += [f"H = {{2}} {join} H[::-1]", f"H[::-1] = {{2}} {join} H", f"H[::2] = ({{2}} {join} H)[::2]"]
    lines = ["var H = {1}", f"for {clauses([loop])} {{{{", f"    {author.pick(*steps)}"]
    each = len(want.shape) < 2 and author.chance(0.3)
    lines += [f"    {{0}}[{loop.name}] = H"] if each else ["    if {3} {{ break }}"] * author.chance(0.3)
    lines += ["}}"] + ["{0} = H"] * (not each)
    output = Argument(author.fresh("y"), want.kind, (loop.extent,) * each + want.shape, role="output")
    parts = [replace(read(output), kind=None), author.value(replace(want, budget=1)), value]
    text = "\n".join(lines).replace("H", str(variable))
    parts += [author.condition(replace(inside, shape=(), budget=2))] if "{3}" in text else []
    return Node(text, tuple(parts))


def filtered(author: Author, budget: int) -> Node:
    want = some_want(author, budget, 0, 0, 1)
    loops = tuple(Loop(author.fresh("i"), author.some_extent()) for _ in range(author.pick(1, 1, 2)))
    inside = replace(want, loops=loops)
    builder = Node(
        f"[{{}} for {clauses(loops)} if {{}}]", (author.value(inside), author.condition(replace(inside, shape=())))
    )
    return assignment(Argument(author.fresh("y"), want.kind, ("?", *want.shape), role="output"), builder)


def attempt(random: Random) -> Op | None:
    author = Author(random, more=MIXED)
    if not author.sizes or not is_plain(tuple(author.sizes)):
        return None
    makers = [looped, Author.statement, *[filtered] * 2 * (not author.batched)]
    statements = [author.pick(*makers)(author, random.randint(3, 5)) for _ in range(author.pick(1, 1, 2))]
    return Op(tuple(statements), author.differentiable)


def generate_mixed(seed: int) -> Op:
    """For every third seed it has a gradient."""
    random = Random(seed)
    while True:
        op = attempt(random)
        if op and ARRAY_FORMS.search(op.body()) and (seed % 3 != 0 or op.has_gradient()):
            return op
