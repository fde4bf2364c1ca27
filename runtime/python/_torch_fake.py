"""Fake kernels. The library checks a call with the sizes at hand; the outputs' sizes are then worked out as symbols."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from . import _tables as tables
from ._tables import BATCHED, CPU, CUDA, LIST, REF, Signature, Spec

Size: TypeAlias = Any  # an int, a SymInt, or None if it is unknown
# From the op's size names and its attributes, both by position.
Formula: TypeAlias = Callable[[list[Size], list[Any]], Size]

minimum, maximum = torch.sym_min, torch.sym_max


def divide(a: Size, b: Size) -> Size:
    """Truncates, and asks nothing of a symbol's sign that cannot be answered."""
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # it takes long to import

    if b <= 0:
        return -divide(a, -b) if b else 0
    return a // b if guard_or_false(a >= 0) else torch.sym_max(a, 0) // b - torch.sym_max(-a, 0) // b


def remainder(a: Size, b: Size) -> Size:
    return a - divide(a, b) * b


def item(items: Sequence[Size], index: Size) -> Size:
    return items[index] if 0 <= index < len(items) else 0


def tensors_in(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def written(refs: Sequence[int], arguments: Sequence[Any]) -> list[torch.Tensor]:
    return [tensor for i in refs if i < len(arguments) for tensor in tensors_in(arguments[i])]


def is_cpu_scalar(argument: Any, tensor: torch.Tensor) -> bool:
    """As with PyTorch's own ops, it may stand beside the tensors of any device."""
    return bool(tensor.device.type == "cpu" and tensor.dim() == 0 and not argument.flags & REF)


def at_hand(size: Size) -> Any:
    """A symbol's value in the call that is being traced, or None. It adds no guard."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


class Sizes:
    """The sizes of one call."""

    def __init__(self, signature: Signature, inputs: list[list[Any]], attributes: list[Any]) -> None:
        self.attributes = attributes
        self.named: list[Size] = [None] * signature.op.size_count
        self.unbacked: dict[bytes, Size] = {}
        self.batches: list[list[Size]] = []
        for argument, tensors in zip(signature.inputs, inputs, strict=True):
            shaped = tensors and argument.rank >= 0
            self.batches.append(self.bind(argument, list(tensors[0].shape)) if shaped else [])
        if any(size is None for batch in self.batches for size in batch):
            self.batch = [None] * max(map(len, self.batches))
        else:
            self.batch = list(torch.broadcast_shapes((), *self.batches))

    def axis(self, argument: Any, rank: int) -> int:
        return int(self.attributes[argument.axis_attribute] if argument.axis_attribute >= 0 else argument.axis) % rank

    def bind(self, argument: Any, shape: list[Size]) -> list[Size]:
        """Takes note of the named sizes, and returns the batch."""
        batch_rank: int = len(shape) - argument.rank
        if argument.axis_input >= 0:
            return [None] * batch_rank
        if argument.axis_dimension >= 0:
            position = self.axis(argument, len(shape))
            shape.insert(batch_rank + argument.axis_dimension, shape.pop(position))
        for dimension, size in zip(argument.dimensions[: argument.rank], shape[batch_rank:], strict=True):
            if dimension.name >= 0 and self.named[dimension.name] is None:
                self.named[dimension.name] = size
            elif dimension.name >= 0:
                torch._check(size == self.named[dimension.name])
        return shape[:batch_rank]

    def declared(self, dimension: Any, formula: Formula | None) -> Size:
        from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

        if dimension.text == b"?":
            return None
        size = self.named[dimension.name] if dimension.name >= 0 else None
        try:
            size = formula(self.named, self.attributes) if formula else size
        except (GuardOnDataDependentSymNode, TypeError):  # it needs something unknown
            size = None
        if size is None and dimension.text not in self.unbacked:
            self.unbacked[dimension.text] = torch.library.get_ctx().new_dynamic_size()
        return self.unbacked[dimension.text] if size is None else size

    def shape(self, output: Any, formulas: Sequence[Formula | None]) -> list[Size]:
        batch = self.batches[output.batch_of] if output.batch_of >= 0 else self.batch
        shape = list(batch) if output.flags & BATCHED else []
        if output.axis_input >= 0:
            shape = [None] * (len(shape) + output.rank)
        else:
            shape += [self.declared(output.dimensions[d], formula) for d, formula in enumerate(formulas)]
            if output.axis_dimension >= 0:
                position = self.axis(output, len(shape))
                shape.insert(position, shape.pop(output.axis_dimension - output.rank))
        return [torch.library.get_ctx().new_dynamic_size() if size is None else size for size in shape]


class Fake:
    """The fake kernel of one op."""

    def __init__(
        self, signature: Signature, passing: str, formulas: Sequence[Sequence[Formula | None]], dtypes: dict[int, Any]
    ) -> None:
        self.signature, self.passing, self.formulas, self.dtypes = signature, passing, formulas, dtypes

    def error(self, row: Any, reason: str) -> RuntimeError:
        return RuntimeError(f"{self.signature.name}: {row.name.decode()} {reason}")

    def type_of(self, row: Any, dtype: Any, preferred: Sequence[int] = ()) -> int:
        for number in (*preferred, *self.dtypes):
            if self.dtypes.get(number) == dtype:
                return number
        raise self.error(row, "has a type that no op takes")

    def refusal(self, name: str, device: torch.device) -> RuntimeError:
        served = " and on ".join(
            text for kind, text in ((CPU, "the CPU"), (CUDA, "CUDA")) if self.signature.serves(kind)
        )
        advice = "; build them with --device cpu,cuda" if device.type in ("cpu", "cuda") else ""
        return RuntimeError(f"{self.signature.name}: {name} is on {device}, but the kernels run on {served}{advice}")

    def device_of(self, inputs: list[list[Any]], like: torch.Tensor | None) -> torch.device:
        """As Call::place in runtime/python/torch/call.h."""
        pairs = zip(self.signature.inputs, inputs, strict=True)
        given = [(row.name.decode(), x.device, is_cpu_scalar(row, x)) for row, tensors in pairs for x in tensors]
        given += [] if like is None else [("device", like.device, False)]
        placed = [(name, device) for name, device, moves in given if not moves]
        first, chosen = placed[0] if placed else (given[0][0] if given else "device", torch.device("cpu"))
        if placed and all(device.type == "meta" for _, device in placed):
            return chosen
        for name, device in placed:
            if device.type != "cpu" and not (device.type == "cuda" and self.signature.serves(CUDA)):
                raise self.refusal(name, device)
        for name, device in placed:
            if device != chosen:
                raise RuntimeError(f"{self.signature.name}: {name} is on {device}, but {first} is on {chosen}")
        if chosen.type == "cpu" and not self.signature.serves(CPU) and (given or self.signature.outputs):
            raise self.refusal(first, chosen)
        return chosen

    def elements(self, row: Any, value: Any) -> list[Any] | None:
        """An attribute as the library takes it, but for its symbols."""
        if row.of == tables.SHAPE and (value is not None or not row.default.given):
            return [value]
        if value is None:
            return None
        if row.of == tables.COMPLEX:
            return [complex(*pair) for pair in zip(value[::2], value[1::2], strict=False)]
        items = list(value) if row.flags & LIST else [value]
        if row.of == tables.TYPE:
            return [self.type_of(row, dtype, tables.elements(row.of, row.allowed)) for dtype in items]
        return [text.encode() for text in items] if row.of == tables.STRING else items

    def formula_values(self, attributes: list[list[Any] | None], inputs: list[list[Any]]) -> list[Any]:
        values: list[Any] = []
        for row, items in zip(self.signature.attributes, attributes, strict=True):
            if items is None:
                items = tables.elements(row.of, row.default) if row.of <= tables.STRING else []
            if row.of == tables.STRING and row.allowed.given:
                items = [tables.elements(row.of, row.allowed).index(text) for text in items]
            values.append(items if row.flags & LIST else items[0] if items else None)
        for argument, tensors in zip(self.signature.inputs, inputs, strict=True):
            if argument.length_attribute >= 0 and (tensors or not argument.flags & tables.OPTIONAL):
                values[argument.length_attribute] = len(tensors)
        return values

    def check(self, attributes: list[list[Any] | None], inputs: list[list[Any]]) -> list[list[Spec]]:
        def concrete(item: Any) -> Any:
            return int(item) if isinstance(item, torch.SymInt) and at_hand(item) is None else at_hand(item)

        specs = [
            [Spec(self.type_of(argument, x.dtype), [at_hand(size) for size in x.shape]) for x in tensors]
            for argument, tensors in zip(self.signature.inputs, inputs, strict=True)
        ]
        return self.signature.infer([items and [concrete(item) for item in items] for items in attributes], specs)

    def __call__(self, *arguments: Any) -> Any:
        signature = self.signature
        given = iter(arguments)  # PyTorch leaves out the last ones if they have their defaults
        inputs = [tensors_in(next(given, None)) for _ in signature.inputs]
        attributes = [
            None if how == "-" else self.elements(row, next(given, None))
            for row, how in zip(signature.attributes, self.passing, strict=True)
        ]
        device = self.device_of(inputs, next(given, None))
        inferred = self.check(attributes, inputs)
        numbers = [size for tensors in inputs for x in tensors for size in x.shape]
        numbers += [item for items in attributes for item in items or ()]
        static = not any(isinstance(number, torch.SymInt) for number in numbers)
        sizes = Sizes(signature, inputs, self.formula_values(attributes, inputs))
        results = []
        for output, specs, formulas in zip(signature.outputs, inferred, self.formulas, strict=True):
            placeholder = output.batch_of >= 0 and not inputs[output.batch_of]
            tensors = []
            for kind, shape, *_ in specs:
                if shape is None or None in shape or not (static or placeholder):
                    shape = sizes.shape(output, formulas)
                tensors.append(torch.empty(shape, dtype=self.dtypes[kind], device=device))
            results.append(tensors if output.flags & LIST else tensors[0])
        return None if not results else results[0] if len(results) == 1 else tuple(results)
