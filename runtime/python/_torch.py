"""Loads the library into PyTorch, and registers what its stable ABI lacks, from fake kernels to sharding."""

import builtins
import ctypes
import functools
import sys
from collections.abc import Sequence
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version

from ._binary import Binary
from ._tables import LIST, OPTIONAL, WIDENED, Signature
from ._torch_arguments import DEFAULTS, UNTYPED, Arguments, default, is_symbol, items_of, lifted, lowered
from ._torch_autograd import FORWARD, FURTHER, GRADIENT, Family, differentiate
from ._torch_caches import CacheKeys
from ._torch_eager import eager_function
from ._torch_fake import Fake, Groups, flat, is_cpu_scalar, tensors_in, written
from ._torch_stateful import ControlFlow, call_for_each_index, define_stateful, keep_calls, keep_order_in_inductor
from ._torch_vmap import map_call

__all__ = [
    "DEFAULTS",
    "Library",
    "Op",
    "Sequence",
    "Tensor",
    "builtins",
    "default",
    "inf",
    "like",
    "nan",
    "parts",
    "sizes",
    "torch",
    "type_of",
]

PLAIN = (Tensor, torch.nn.Parameter)
AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU).add(torch._C.DispatchKey.AutocastCUDA)
is_dynamo_compiling = torch.compiler.is_dynamo_compiling
is_grad_enabled = torch.is_grad_enabled
is_tracing = torch._C._is_tracing
is_transforming = torch._C._are_functorch_transforms_active
mode_count = torch._C._len_torch_dispatch_stack
set_grad_enabled = torch._C._set_grad_enabled
type_of = type  # a function or a parameter may hide the builtin
unsharded: list[tuple["Op", Any]] = []  # the overloads that DTensor does not know yet


def parts(value: complex | Sequence[complex] | None) -> list[float] | None:
    """Complex numbers as the schema takes them."""
    if value is None:
        return None
    numbers = value if isinstance(value, Sequence) else [value]
    return [float(part) for number in numbers for part in (number.real, number.imag)]


def sizes(shape: Sequence[int | None] | None) -> list[int] | None:
    """A shape as the schema takes it."""
    return None if shape is None else [-1 if size is None else size for size in shape]


def like(device: torch.device | str | int | None, *tensors: Any) -> Tensor | None:
    """How the schema names a device. Without tensors to go by, None is the default device."""
    return None if device is None and any(isinstance(x, Tensor) for x in tensors) else torch.empty(0, device=device)


def refuse(gradients: list[Tensor], message: str) -> Tensor:
    raise RuntimeError(message)


def meet_dtensor() -> None:
    """DTensor takes a second to import, so this waits until the program has done that."""
    if unsharded and hasattr(sys.modules.get("torch.distributed.tensor"), "DTensor"):
        from ._torch_sharding import call_on_shards, handlers

        handlers().update({overload: functools.partial(call_on_shards, op) for op, overload in unsharded})
        unsharded.clear()


# Dynamo runs it, and does not trace it. The public way to say so would import Dynamo.
meet_dtensor._dynamo_marked_constant = True  # type: ignore[attr-defined]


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
        self.twins.define("NoGradient(Tensor[] gradients, str message) -> Tensor")
        self.twins.impl("NoGradient", refuse, "CompositeExplicitAutograd")
        self.refuse = getattr(torch.ops, self.twins.ns).NoGradient.default
        torch.library.register_fake(self.refuse, lambda gradients, message: torch.empty(()), lib=self.twins)

    def link(self, *ops: "Op") -> tuple["Op", ...]:
        """Tells all the ops of each other."""
        for op in ops:
            if not op.signature.op.gradient:
                continue
            further = op.signature.derivatives or ()
            for order, address in zip((GRADIENT, *FURTHER), (op.signature.op.gradient, *further), strict=False):
                member = op.family.members[order] = self.ops[address]
                member.origin = op
                if further and not member.signature.op.gradient:
                    member.family, member.order = op.family, order
        meet_dtensor()
        return ops


class Op:
    """`passing` has a letter for each attribute, "-" if the schema leaves it out.

    It is `ranked` if every output has a declared shape, and only then has a fake kernel.
    An op has a `schema` if it needs tags, and the binary has then not defined it. Either it is `ordered`, since it is
    stateful or has no outputs and refs, or on a GPU it waits for a value.
    It is `independent` if each element of its batch gives what it would give in a call of its own.
    With a `lifted_schema` it has a variant that takes floats as tensors, which a compiled graph need not know.
    """

    def __init__(
        self,
        library: Library,
        index: int,
        name: str,
        passing: str,
        ranked: bool,
        schema: str | None = None,
        ordered: bool = False,
        stateful: bool = False,
        independent: bool = False,
        lifted_schema: str | None = None,
    ) -> None:
        address = library.native.opc_torch_op(index)
        library.ops[address] = self
        self.library, self.ranked, self.ordered = library, ranked, ordered
        self.stateful, self.independent = stateful, independent
        self.signature = signature = Signature(address)
        self.refs, self.fake = signature.refs, Fake(signature, passing, library.dtypes)
        self.family, self.order = Family(self), FORWARD
        self.origin: Op | None = None  # the op that this is a derivative of
        self.public, self.twin = (self.define(each, name, schema) for each in (library.public, library.twins))
        self.direct = self.update if self.refs else self.twin.op
        parameters = self.public._schema.arguments
        # The place among the arguments of each attribute that the schema takes, and then of the device's tensor.
        passed = [i for i, how in enumerate(passing) if how != "-"]
        self.slots = dict(zip([*passed, len(passing)], range(len(signature.inputs), len(parameters)), strict=False))
        self.eager = eager_function(library.native, address, passing + "d" * (len(passing) in self.slots))
        self.defaults = [parameter.default_value for parameter in parameters]
        self.arguments = Arguments(signature, {i: self.slots[i] for i in passed}, library.dtypes)
        self.input_forms = [(bool(row.flags & LIST), bool(row.flags & OPTIONAL)) for row in signature.inputs]
        self.output_lists = [bool(row.flags & LIST) for row in signature.outputs]
        library.twins.impl(name, torch.library.fallthrough_kernel, "Autograd")
        self.register_kernels(self.twin, library.twins)
        self.register_rules(self.public, library.public)
        self.lifted: Any = None
        self.lifted_slots: list[int] = []
        if lifted_schema is not None:
            self.lifted = self.define(library.twins, f"Lifted_{name}", lifted_schema)
            pairs = enumerate(zip(parameters, self.lifted._schema.arguments, strict=True))
            self.lifted_slots = [i for i, (own, other) in pairs if own.type != other.type]
            library.twins.impl(self.lifted, self.run_lifted, "CompositeExplicitAutograd")
            self.register_rules(self.lifted, library.twins)

    def define(self, registrations: Any, name: str, schema: str | None) -> Any:
        if schema is not None and self.ordered:
            define_stateful(registrations, name, schema)
        elif schema is not None:
            registrations.define(name + schema, tags=[torch.Tag.cudagraph_unsafe])
        return getattr(getattr(torch.ops, registrations.ns), name).default

    def register_kernels(self, overload: Any, registrations: Any) -> None:
        if self.ranked:
            torch.library.register_fake(overload, functools.partial(self.trace, overload), lib=registrations)
        for key in ("Conjugate", "Negative") if self.refs else ():
            registrations.impl(overload, functools.partial(self.update_views, overload), key)
        for key in ("AutocastCPU", "AutocastCUDA"):
            registrations.impl(overload, functools.partial(self.autocast, overload), key)

    def register_rules(self, overload: Any, registrations: Any) -> None:
        """All that the twin does without."""
        self.register_kernels(overload, registrations)
        registrations.impl(overload, functools.partial(self.autograd, overload), "Autograd", with_keyset=True)
        if self.refs:
            counter = functools.partial(self.count_update, overload)
            registrations.impl(overload, counter, "ADInplaceOrView", with_keyset=True)
        torch.library.register_vmap(overload, functools.partial(map_call, self), lib=registrations)
        unsharded.append((self, overload))
        if self.ordered:
            keep_calls(overload, self.refs, registrations, self.library.twins)
            self.library.control_flow.add(overload, self.stateful)
        if self.stateful:
            call_for_each_index(overload, registrations)

    def call(self, tensors: Sequence[Any], arguments: Sequence[Any]) -> Any:
        """For the package's function. The public op passes through Python, its twin only through the dispatcher."""
        if is_dynamo_compiling():
            return self.call_in_graph(tensors, arguments)
        try:
            if forward_ad._current_level < 0 and (result := self.eager(*arguments)) is not NotImplemented:
                return result
            if mode_count() or is_transforming() or is_tracing() or forward_ad._current_level >= 0:
                return self.public(*self.prepared(tensors, arguments))
            for tensor in tensors:
                if tensor is not None and (type(tensor) not in PLAIN or (tensor.requires_grad and is_grad_enabled())):
                    return self.call_with_autograd(tensors, arguments)
            return self.direct(*arguments)
        except RuntimeError:
            self.arguments.check_ranges(arguments)  # PyTorch says only that it cannot convert a number
            raise

    def call_with_autograd(self, tensors: Sequence[Any], arguments: Sequence[Any]) -> Any:
        """If gradients are all that keep it from being eager, it is recorded without the dispatcher."""
        result = NotImplemented
        if is_grad_enabled() and not self.refs and not self.ordered:
            set_grad_enabled(False)
            try:
                result = self.eager(*arguments)
            finally:
                set_grad_enabled(True)
        if result is NotImplemented:
            return self.public(*self.prepared(tensors, arguments))
        # The caller may change a list before the backward pass.
        return differentiate(self, lambda: result, [x[:] if type(x) is list else x for x in arguments])

    def call_in_graph(self, tensors: Sequence[Any], given: Sequence[Any]) -> Any:
        self.arguments.check_ranges(given)
        arguments = self.prepared(tensors, given)
        # A float that Dynamo has made a symbol would become a constant again, and each value would compile anew.
        changes = any(is_symbol(item) for slot in self.lifted_slots for item in items_of(arguments[slot]))
        return self.call_lifted(arguments) if changes else self.public(*arguments)

    def prepared(self, tensors: Sequence[Any], arguments: Sequence[Any]) -> Sequence[Any]:
        meet_dtensor()
        for tensor in tensors:
            if isinstance(tensor, UNTYPED):
                return self.arguments.with_tensors(arguments)
        return arguments

    def call_lifted(self, arguments: Sequence[Any]) -> Any:
        return self.lifted(*[lifted(x) if i in self.lifted_slots else x for i, x in enumerate(arguments)])

    def run_lifted(self, *arguments: Any) -> Any:
        return self.twin.op(*[lowered(x) if i in self.lifted_slots else x for i, x in enumerate(arguments)])

    def parse(self, arguments: Sequence[Any]) -> tuple[Groups, list[Any]]:
        """The inputs, and the value of each attribute and then of the device's tensor, or None."""
        arguments = [*arguments, *self.defaults[len(arguments) :]]  # PyTorch leaves out trailing defaults
        attributes: list[Any] = [None] * (len(self.signature.attributes) + 1)
        for position, slot in self.slots.items():
            attributes[position] = arguments[slot]
        return [tensors_in(value) for value in arguments[: len(self.input_forms)]], attributes

    def completed(self, inputs: Groups, attributes: list[Any]) -> list[Any]:
        """With the attributes that this op's inputs tell, which another of its family may need to be given."""
        attributes = list(attributes)
        for row, group in zip(self.signature.inputs, inputs, strict=True):
            if group and row.length_attribute >= 0 and row.length_attribute not in self.slots:
                attributes[row.length_attribute] = len(group)
            if group and row.type_attribute >= 0 and row.type_attribute not in self.slots and not row.flags & WIDENED:
                is_list = self.signature.attributes[row.type_attribute].flags & LIST
                attributes[row.type_attribute] = [x.dtype for x in group] if is_list else group[0].dtype
        return attributes

    def invoke(self, inputs: Groups, attributes: Sequence[Any]) -> Groups:
        """The reverse of `parse`, and the call."""
        arguments: list[Any] = [
            None if not group and (is_optional or not is_list) else group if is_list else group[0]
            for group, (is_list, is_optional) in zip(inputs, self.input_forms, strict=True)
        ]
        arguments += [attributes[position] for position in self.slots]
        if any(isinstance(item, Tensor) for slot in self.lifted_slots for item in items_of(arguments[slot])):
            return self.results(self.call_lifted(arguments))
        return self.results(self.call(flat(inputs), arguments))

    def results(self, returned: Any) -> Groups:
        return [tensors_in(value) for value in ([returned] if len(self.output_lists) == 1 else returned or ())]

    def returned(self, results: Sequence[list[Any]]) -> Any:
        values = [group if is_list else group[0] for group, is_list in zip(results, self.output_lists, strict=True)]
        return None if not values else values[0] if len(values) == 1 else tuple(values)

    def trace(self, overload: Any, *arguments: Any) -> Any:
        self.library.cache_keys.renew()
        if self.ordered:
            keep_order_in_inductor()
        return self.returned(self.fake(*self.parse(arguments), is_lifted=overload is self.lifted))

    def autocast(self, overload: Any, *arguments: Any) -> Any:
        with torch._C._ExcludeDispatchKeyGuard(AUTOCAST):
            return overload(*self.arguments.promoted(arguments))

    def update(self, *arguments: Any) -> Any:
        increment_version(written(self.refs, arguments))
        return self.twin.op(*arguments)

    def count_update(self, overload: Any, keys: Any, *arguments: Any) -> Any:
        """Lets autograd notice that a tensor which it saved has changed."""
        increment_version(written(self.refs, arguments))
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return overload.redispatch(keys & torch._C._after_ADInplaceOrView_keyset, *arguments)

    def update_views(self, overload: Any, *arguments: Any) -> Any:
        """PyTorch resolves conjugate and negative views itself, but only for ops that return what they write."""

        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(each) for each in value]
            return value.resolve_conj().resolve_neg() if isinstance(value, Tensor) else value

        resolved = [resolve(value) for value in arguments]
        result = (overload if overload is self.lifted else self.twin)(*resolved)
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

    def autograd(self, overload: Any, keys: Any, *arguments: Any) -> Any:
        meet_dtensor()
        if mode_count():  # a traced program must show the copy, or its CUDA graph would keep the scalar's first value
            arguments = self.on_one_device(arguments)

        def call() -> Any:
            with torch._C._AutoDispatchBelowAutograd():
                return overload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

        return differentiate(self, call, arguments)
