"""Records a call for both modes of autograd, eagerly or at one level of torch.func."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from ._tables import DIFFERENTIABLE, SAVED, unwanted
from ._torch_fake import Groups, flat, grouped

if TYPE_CHECKING:
    from ._torch import Op

is_transforming = torch._C._are_functorch_transforms_active
mode_count = torch._C._len_torch_dispatch_stack
Kind = tuple[torch.Size, torch.dtype, torch.device]
Sparse = list[list[Tensor | None]]  # None is zero


class NoDerivativeError(RuntimeError):
    pass


def kind_of(tensor: Tensor) -> Kind:
    return tensor.shape, tensor.dtype, tensor.device


def zeros(kind: Kind) -> Tensor:
    return torch.zeros((), dtype=kind[1], device=kind[2]).expand(kind[0])


def filled(groups: Sparse, kinds: Sequence[Sequence[Kind]]) -> Groups | None:
    """None if all are zero."""
    if all(x is None for group in groups for x in group):
        return None
    pairs = zip(groups, kinds, strict=True)
    return [[zeros(own[i]) if x is None else x for i, x in enumerate(group)] for group, own in pairs]


def differentiable(rows: Sequence[Any]) -> list[int]:
    return [i for i, row in enumerate(rows) if row.flags & DIFFERENTIABLE]


class Order(NamedTuple):
    """Which derivative an op is: forward mode along so many tangents, and then perhaps reverse mode."""

    tangents: int
    reverse: bool


FORWARD, GRADIENT = Order(0, False), Order(0, True)
FURTHER = (Order(1, False), Order(1, True), Order(2, False))  # as in Signature.derivatives


class Family:
    """An op and its derivatives, whose own derivatives are in the family too."""

    def __init__(self, op: "Op") -> None:
        self.members = {FORWARD: op}
        self.input_count = len(op.signature.inputs)
        self.sources, self.targets = differentiable(op.signature.inputs), differentiable(op.signature.outputs)


class Derivative(NamedTuple):
    """A call of a member. It takes the op's inputs, and is linear in each of its tangents and in its cotangent."""

    family: Family
    attributes: list[Any]
    inputs: Groups
    tangents: list[Groups]  # each has a group for every differentiable input
    cotangent: Groups | None  # and this for every differentiable output
    unwanted: int = 0  # the results that nobody will read, if there is a cotangent

    def run(self) -> Groups:
        """A group for each differentiable input if there is a cotangent, and otherwise for each such output."""
        family, order = self.family, Order(len(self.tangents), self.cotangent is not None)
        if order not in family.members:
            raise NoDerivativeError(f"{family.members[FORWARD].signature.name} has no gradient of the third order")
        arguments = [*self.inputs, *flat(self.tangents), *(self.cotangent or ())]
        member, (*attributes, device) = family.members[order], self.attributes
        results = member.invoke(arguments, [*attributes, *[self.unwanted] * member.signature.takes_unwanted, device])
        if not order.reverse:
            return results
        return [group if self.inputs[i] else [] for i, group in zip(family.sources, results, strict=True)]

    def along(self, tangent: Groups) -> "Derivative":
        return self._replace(tangents=[*self.tangents, tangent])

    def without(self, tangent: int) -> "Derivative":
        return self._replace(tangents=[each for i, each in enumerate(self.tangents) if i != tangent])

    def against(self, cotangent: Groups | None) -> "Derivative":
        return self._replace(cotangent=cotangent)


class Record:
    """What autograd keeps of a call, but for its tensors. Those it deals in as one flat list."""

    def __init__(self, op: "Op", inputs: Groups, attributes: list[Any]) -> None:
        self.op, self.attributes = op, attributes
        self.counts = [len(group) for group in inputs]
        self.has_derivatives = len(op.family.members) > 1
        # Without derivatives the inputs are not saved.
        self.input_kinds = None if self.has_derivatives else [kind_of(x) for x in flat(inputs)]
        self.output_kinds: list[list[Kind]] = []

    def operands(self) -> list[Sequence[int]]:
        """The positions of the differentiable inputs, of each tangent, and of the cotangent if there is one."""
        family, order = self.op.family, self.op.order
        starts = [family.input_count + i * len(family.sources) for i in range(order.tangents + 1)]
        ends = starts[1:] + [len(self.counts)] * order.reverse
        return [family.sources, *(range(start, end) for start, end in zip(starts, ends, strict=False))]

    def carriers(self) -> Sequence[int]:
        """The positions of the differentiable outputs."""
        return self.op.family.targets if self.op.order == FORWARD else range(len(self.output_kinds))

    def derivative(self, inputs: Groups) -> Derivative:
        if any(x.is_complex() for x in flat(inputs)) or any(kind[1].is_complex for kind in flat(self.output_kinds)):
            raise RuntimeError(f"{self.op.signature.name} has no gradient for complex tensors")
        op, linear = self.op, [[inputs[i] for i in positions] for positions in self.operands()[1:]]
        cotangent = linear.pop() if op.order.reverse else None
        attributes = op.completed(inputs, self.attributes) if op.origin else self.attributes
        left_out = attributes.pop(-2) if op.signature.takes_unwanted else 0
        return Derivative(op.family, attributes, inputs[: op.family.input_count], linear, cotangent, left_out)

    def pull_back(self, saved: Sequence[Tensor], of_outputs: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
        if not self.has_derivatives:
            raise NoDerivativeError(f"{self.op.signature.name} has no gradient")
        inputs, wants = grouped(saved, self.counts), grouped(wanted, self.counts)
        call, given = self.derivative(inputs), grouped(of_outputs, map(len, self.output_kinds))
        if call.cotangent is not None:  # the gradient of an absent input is only a placeholder
            given = [group if inputs[i] else [] for i, group in zip(call.family.sources, given, strict=True)]
        seed = filled([given[i] for i in self.carriers()], [self.output_kinds[i] for i in self.carriers()])
        found: Sparse = [[None] * count for count in self.counts]
        if seed is None:
            return flat(found)
        # The scalar <seed, results> is linear in each tangent and in the cotangent. Leaving one out gives its gradient.
        scalar = call.against(seed) if call.cotangent is None else call.along(seed)
        gradients = [scalar, *map(scalar.without, range(len(call.tangents))), scalar.against(None)]
        for positions, gradient in zip(self.operands(), gradients, strict=False):
            if any(asked := [any(wants[i]) for i in positions]):
                for i, group in zip(positions, gradient._replace(unwanted=unwanted(asked)).run(), strict=True):
                    found[i] = [x if want else None for x, want in zip(group, wants[i], strict=True)]
        return flat(found)

    def push_forward(self, saved: Sequence[Tensor], of_inputs: Sequence[Any]) -> list[Any]:
        found: Sparse = [[None] * len(group) for group in self.output_kinds]
        if not any(dtype.is_floating_point or dtype.is_complex for _, dtype, _ in flat(self.output_kinds)):
            return flat(found)
        if FURTHER[0] not in self.op.family.members:
            raise RuntimeError(f"{self.op.signature.name} has no forward-mode gradient")
        inputs, given = grouped(saved, self.counts), grouped(of_inputs, self.counts)
        call = self.derivative(inputs)
        for operand, positions in enumerate(self.operands()):
            tangent = filled([given[i] for i in positions], [[kind_of(x) for x in inputs[i]] for i in positions])
            if tangent is None:
                continue
            if operand > len(call.tangents):
                term = call.against(tangent)
            else:
                term = (call.without(operand - 1) if operand else call).along(tangent)
            for i, group in zip(self.carriers(), term.run(), strict=True):
                for item, y in enumerate(group):
                    total = found[i][item]
                    found[i][item] = y if total is None else total + y
        # Every float needs a tangent, even the placeholder for an absent input.
        pairs = zip(flat(found), flat(self.output_kinds), strict=True)
        return [zeros(kind) if y is None and kind[1].is_floating_point else y for y, kind in pairs]


def will_run(node: Any) -> bool:
    try:
        return node is not None and torch._C._will_engine_execute_node(node)
    except RuntimeError:  # a leaf that autograd.grad asks for
        return True


class Recorded(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, record: Record, call: Callable[[], Groups], *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.record = record
        ctx.set_materialize_grads(False)
        if record.has_derivatives:
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)
        results = call()
        record.output_kinds = [[kind_of(y) for y in group] for group in results]
        return tuple(flat(results))

    @staticmethod
    def backward(ctx: Any, *of_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
        record, saved, wanted = ctx.record, ctx.saved_tensors, ctx.needs_input_grad[2:]
        # A gradient that this pass does not ask for may be costly, or of the third order.
        if record.op.order != FORWARD or sum(wanted) > 1:
            wanted = [will_run(node) for node, _ in ctx.next_functions]
        try:
            return (None, None, *record.pull_back(saved, of_outputs, wanted))
        except NoDerivativeError as error:
            if is_transforming() or not mode_count():
                raise RuntimeError(str(error)) from None
            never = record.op.library.refuse([x for x in of_outputs if x is not None], str(error))
        kinds = zip(record.input_kinds or map(kind_of, saved), wanted, strict=True)
        return (
            None,
            None,
            *(never.to(at, dtype).expand(shape) if want else None for (shape, dtype, at), want in kinds),
        )

    @staticmethod
    def jvp(ctx: Any, _record: None, _call: None, *of_inputs: Tensor | None) -> tuple[Tensor | None, ...]:
        # PyTorch has turned forward mode off, but an outer jvp must see these calls.
        with forward_ad._set_fwd_grad_enabled(True):
            primals = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            return tuple(ctx.record.push_forward(primals, of_inputs))


def untraced() -> AbstractContextManager[Any]:
    """Inductor traces an update twice, and fails if the graph has grown by a view that a test has made."""
    if not mode_count():
        return nullcontext()
    from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing  # it takes long to import

    return disable_proxy_modes_tracing()  # type: ignore[no-any-return, unused-ignore]


class Duals:
    """Dynamo's graphs enter a dual level without telling Python. Once one has been traced, any call may meet duals."""

    traced = False

    @classmethod
    def among(cls, tensors: Sequence[Tensor]) -> bool:
        if forward_ad._current_level >= 0:
            cls.traced = cls.traced or mode_count() > 0
        elif not cls.traced:
            return False
        floats = (x for x in tensors if (x.is_floating_point() or x.is_complex()) and not x.is_inference())
        with untraced():
            return any(forward_ad.unpack_dual(x, level=0).tangent is not None for x in floats)


def before_update(op: "Op", inputs: Groups) -> Groups:
    """What the derivatives take. For a ref that they do not read, any tensor of its kind will do."""
    name, rows = op.signature.name, op.signature.inputs
    if GRADIENT not in op.family.members:
        raise RuntimeError(f"{name} updates in place and has no gradient: call it under torch.no_grad()")
    saved = list(inputs)
    for i in op.refs:
        if Duals.among(inputs[i]) or (torch.is_grad_enabled() and any(x.requires_grad for x in inputs[i])):
            raise RuntimeError(f"{name}: {rows[i].name.decode()} is updated in place and has no gradient: detach it")
        saved[i] = [x.clone() if rows[i].flags & SAVED else zeros(kind_of(x)) for x in inputs[i]]
    return saved


def differentiate(op: "Op", call: Callable[[], Any], arguments: Sequence[Any]) -> Any:
    """The kernel for autograd. `call` makes the call below it."""
    inputs, attributes = op.parse(arguments)
    tensors, is_recording = flat(inputs), torch.is_grad_enabled()
    has_duals = Duals.among(tensors)
    if not has_duals and not (is_recording and any(x.requires_grad for x in tensors)):
        return call()
    if op.refs:
        tensors = flat(before_update(op, inputs))
    record = Record(op, inputs, attributes)
    if not is_transforming():
        results = Recorded.apply(record, lambda: op.results(call()), *tensors)  # type: ignore[no-untyped-call, unused-ignore]
    else:
        # This kernel runs once for each level of torch.func, as those of PyTorch's own ops do. A Function turns both
        # modes off, which the levels below need as they were.
        is_pushing = torch._C._is_fwd_grad_enabled()

        def below() -> Groups:
            with torch.set_grad_enabled(is_recording), forward_ad._set_fwd_grad_enabled(is_pushing):
                return op.results(call())

        with enable_single_level_autograd_function():
            results = super(torch.autograd.Function, Recorded).apply(record, below, *tensors)  # type: ignore[misc, unused-ignore]
    return op.returned(grouped(results, map(len, record.output_kinds)))
