"""Loads the library into PyTorch, and adds what its stable ABI lacks: fake kernels, autograd and lazy views."""

import builtins
import ctypes
import functools
from collections.abc import Callable, Sequence
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version

from ._binary import Binary
from ._tables import DIFFERENTIABLE, LIST, Signature
from ._torch_caches import CacheKeys
from ._torch_fake import Fake, Formula, is_cpu_scalar, tensors_in, written
from ._torch_stateful import ControlFlow, call_for_each_index, define_stateful, keep_calls, keep_order_in_inductor

__all__ = ["Library", "Op", "Sequence", "Tensor", "builtins", "inf", "like", "nan", "parts", "sizes", "torch"]

PLAIN = (Tensor, torch.nn.Parameter)
is_dynamo_compiling = torch.compiler.is_dynamo_compiling
is_grad_enabled = torch.is_grad_enabled
is_tracing = torch._C._is_tracing
is_transforming = torch._C._are_functorch_transforms_active
mode_count = torch._C._len_torch_dispatch_stack


def parts(value: complex | Sequence[complex] | None) -> list[float] | None:
    """Complex numbers as the schema takes them."""
    if value is None:
        return None
    numbers = value if isinstance(value, Sequence) else [value]
    return [float(part) for number in numbers for part in (number.real, number.imag)]


def sizes(shape: Sequence[int | None] | None) -> list[int] | None:
    """A shape as the schema takes it."""
    return None if shape is None else [-1 if size is None else size for size in shape]


def like(device: torch.device | str | int | None, *tensors: Tensor | None) -> Tensor | None:
    """How the schema names a device. Without tensors to go by, None is the default device."""
    return None if device is None and any(tensor is not None for tensor in tensors) else torch.empty(0, device=device)


def refuse_gradient(gradients: list[Tensor], name: str) -> Tensor:
    raise RuntimeError(f"{name} has no gradient")


class Library:
    def __init__(self, name: str, binary: Binary, dtypes: dict[int, Any]) -> None:
        self.name, self.dtypes = name, dtypes
        self.ops: dict[int, Op] = {}  # by the address of their tables
        self.native = binary.native
        self.native.opc_torch_op.restype = ctypes.c_void_p
        if not self.native.opc_torch_registered():
            raise ImportError(f"PyTorch refused the ops of {name}: does another package have that name?")
        self.cache_keys = CacheKeys(name, binary.digest)
        self.public = torch.library.Library(name, "FRAGMENT")  # type: ignore[no-untyped-call, unused-ignore]
        self.twins = torch.library.Library(f"{name}__no_grad", "FRAGMENT")  # type: ignore[no-untyped-call, unused-ignore]
        self.control_flow = ControlFlow(self.twins)
        # An op, so that a compiled graph raises the error when its backward pass runs, not when it is traced.
        self.twins.define("NoGradient(Tensor[] gradients, str name) -> Tensor")
        self.twins.impl("NoGradient", refuse_gradient, "CompositeExplicitAutograd")
        self.refuse_gradient = getattr(torch.ops, self.twins.ns).NoGradient.default
        torch.library.register_fake(self.refuse_gradient, lambda gradients, name: torch.empty(()), lib=self.twins)


class WithoutGradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(ctx: Any, op: "Op", call: Callable[[], list[Tensor]], *tracked: Tensor) -> tuple[Tensor, ...]:
        ctx.op, ctx.kinds = op, [(tensor.shape, tensor.dtype, tensor.device) for tensor in tracked]
        return tuple(call())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        never = ctx.op.library.refuse_gradient(list(gradients), ctx.op.signature.name)
        return (None, None, *(never.to(device, dtype).expand(shape) for shape, dtype, device in ctx.kinds))


class WithGradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(
        ctx: Any, call: Callable[[], list[Tensor]], pull_back: Callable[..., list[Any]], *inputs: Tensor
    ) -> tuple[Tensor, ...]:
        ctx.pull_back = pull_back
        ctx.save_for_backward(*inputs)
        return tuple(call())

    @staticmethod
    def backward(ctx: Any, *of_outputs: Tensor) -> tuple[Tensor | None, ...]:
        pairs = zip(ctx.pull_back(ctx.saved_tensors, of_outputs), ctx.needs_input_grad[2:], strict=True)
        return (None, None, *(gradient if need else None for gradient, need in pairs))


def regrouped(arguments: Sequence[Any], counts: Sequence[int | None], tensors: Sequence[Tensor]) -> list[Any]:
    """A value for each argument, from the flat tensors that autograd deals in. An absent one has no count."""
    rest = iter(tensors)
    return [
        None if count is None else [next(rest) for _ in range(count)] if argument.flags & LIST else next(rest)
        for argument, count in zip(arguments, counts, strict=True)
    ]


class Op:
    """`passing` has a letter for each attribute, "-" if the schema leaves it out.

    `formulas` has one for each declared dimension of each output; it is None if some output's rank is not declared.
    An op has a `schema` if it needs tags, and the binary has then not defined it. Either it is `ordered`, since it is
    stateful or has no outputs and refs, or on a GPU it waits for a value.
    """

    def __init__(
        self,
        library: Library,
        index: int,
        name: str,
        passing: str,
        formulas: Sequence[Sequence[Formula | None]] | None,
        schema: str | None = None,
        ordered: bool = False,
        stateful: bool = False,
    ) -> None:
        for registrations in (library.public, library.twins):
            if schema is not None and ordered:
                define_stateful(registrations, name, schema)
            elif schema is not None:
                registrations.define(name + schema, tags=[torch.Tag.cudagraph_unsafe])  # type: ignore[no-untyped-call, unused-ignore]
        address = library.native.opc_torch_op(index)
        library.ops[address] = self
        self.library, self.passing = library, passing
        self.signature = Signature(address)
        self.refs = self.signature.refs
        self.public = getattr(getattr(torch.ops, library.public.ns), name).default
        self.twin = getattr(getattr(torch.ops, library.twins.ns), name).default
        self.direct = self.update if self.refs else self.twin.op
        library.public.impl(name, self.autograd, "Autograd", with_keyset=True)
        library.twins.impl(name, torch.library.fallthrough_kernel, "Autograd")
        if self.refs:
            library.public.impl(name, self.count_update, "ADInplaceOrView", with_keyset=True)
        for op, registrations in ((self.public, library.public), (self.twin, library.twins)):
            if formulas is not None:
                fake = Fake(self.signature, passing, formulas, library.dtypes)
                torch.library.register_fake(op, functools.partial(self.trace, fake), lib=registrations)
            for key in ("Conjugate", "Negative") if self.refs else ():
                registrations.impl(name, self.update_views, key)
        if ordered:
            keep_calls(self.public, self.refs, library.public, library.twins)
            library.control_flow.add(self.public, stateful)
        if stateful:
            call_for_each_index(self.public, library.public)

    def pick(self, *tensors: Any) -> Any:
        """What to call. The public op passes through Python for autograd; its twin serves when nothing is recorded."""
        if is_dynamo_compiling() or mode_count() or is_transforming() or is_tracing() or forward_ad._current_level >= 0:
            return self.public
        for tensor in tensors:
            if tensor is not None and (type(tensor) not in PLAIN or (tensor.requires_grad and is_grad_enabled())):
                return self.public
        return self.direct

    def trace(self, fake: Fake, *arguments: Any) -> Any:
        self.library.cache_keys.renew()
        if self.public in self.library.control_flow.stateful:
            keep_order_in_inductor()
        return fake(*arguments)

    def update(self, *arguments: Any) -> Any:
        increment_version(written(self.refs, arguments))
        return self.twin.op(*arguments)

    def count_update(self, keys: Any, *arguments: Any) -> Any:
        """Lets autograd notice that a tensor which it saved has changed."""
        increment_version(written(self.refs, arguments))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return self.public.redispatch(keys & torch._C._after_ADInplaceOrView_keyset, *arguments)

    def update_views(self, *arguments: Any) -> Any:
        """PyTorch resolves conjugate and negative views itself, but only for ops that return what they write."""

        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(each) for each in value]
            return value.resolve_conj().resolve_neg() if isinstance(value, Tensor) else value

        resolved = [resolve(value) for value in arguments]
        result = self.twin(*resolved)
        for view, copy in zip(written(self.refs, arguments), written(self.refs, resolved), strict=True):
            if view is not copy:
                view.copy_(copy)
        return result

    def on_one_device(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Copies the CPU's scalars to the GPU of the other tensors."""
        pairs = list(zip(self.signature.inputs, arguments, strict=False))
        gpu = next((x.device for _, value in pairs for x in tensors_in(value) if x.is_cuda), None)

        def moved(row: Any, value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [moved(row, each) for each in value]
            return value.to(gpu) if gpu and value is not None and is_cpu_scalar(row, value) else value

        return (*(moved(row, value) for row, value in pairs), *arguments[len(pairs) :])

    def autograd(self, keys: Any, *arguments: Any) -> Any:
        if mode_count():  # a traced program must show the copy, or its CUDA graph would keep the scalar's first value
            arguments = self.on_one_device(arguments)

        def call() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return self.public.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

        name = self.signature.name
        tensors = [tensor for value in arguments[: len(self.signature.inputs)] for tensor in tensors_in(value)]
        if forward_ad._current_level >= 0 and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors):
            raise RuntimeError(f"{name} has no forward-mode gradient")
        tracked = [tensor for tensor in tensors if tensor.requires_grad] if is_grad_enabled() else []
        if not tracked:
            return call()
        if self.refs:
            raise RuntimeError(f"{name} updates in place and has no gradient: call it under torch.no_grad()")
        if is_transforming():
            raise RuntimeError(f"{name} has no gradient under torch.func")
        return self.record(call, arguments, tensors, tracked)

    def record(
        self, call: Callable[[], Any], arguments: Sequence[Any], tensors: list[Tensor], tracked: list[Tensor]
    ) -> Any:
        inputs, outputs = self.signature.inputs, self.signature.outputs
        given = [*arguments, *[None] * len(inputs)][: len(inputs)]  # PyTorch leaves out trailing defaults
        lengths = [None if value is None else len(tensors_in(value)) for value in given]
        attributes = arguments[len(inputs) :]
        counts: list[int] = []

        def flat() -> list[Tensor]:
            result = call()
            groups = [tensors_in(value) for value in ([result] if len(outputs) == 1 else result or ())]
            counts.extend(map(len, groups))
            return [tensor for group in groups for tensor in group]

        def pull_back(saved: Sequence[Tensor], of_outputs: Sequence[Tensor]) -> list[Any]:
            if any(tensor.is_complex() for tensor in (*saved, *of_outputs)):
                raise RuntimeError(f"{self.signature.name} has no gradient for complex tensors")
            values = regrouped(inputs, lengths, saved)
            found = self.pull_back(values, attributes, regrouped(outputs, counts, of_outputs))
            return [found[i][k] if i in found else None for i, length in enumerate(lengths) for k in range(length or 0)]

        if self.signature.op.gradient:
            recorded = WithGradient.apply(flat, pull_back, *tensors)  # type: ignore[no-untyped-call, unused-ignore]
        else:
            recorded = WithoutGradient.apply(self, flat, *tracked)  # type: ignore[no-untyped-call, unused-ignore]
        results = regrouped(outputs, counts, recorded)
        return None if not results else results[0] if len(results) == 1 else tuple(results)

    def pull_back(
        self, inputs: Sequence[Any], attributes: Sequence[Any], of_outputs: Sequence[Any]
    ) -> dict[int, list[Tensor]]:
        """The gradients of the float inputs, by position."""
        gradient = self.library.ops[self.signature.op.gradient]
        pairs = zip(self.signature.outputs, of_outputs, strict=True)
        values = [*inputs, *(value for output, value in pairs if output.flags & DIFFERENTIABLE)]
        # The gradient op infers a type that only an output had.
        positions = [i for i, how in enumerate(self.passing) if how != "-"]
        passed = [value for i, value in zip(positions, attributes, strict=False) if gradient.passing[i] != "-"]
        result = gradient.pick(*(tensor for value in values for tensor in tensors_in(value)))(*values, *passed)
        outputs = gradient.signature.outputs
        results = [result] if len(outputs) == 1 else result
        return {output.batch_of: tensors_in(value) for output, value in zip(outputs, results, strict=True)}
