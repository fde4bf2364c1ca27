"""Fake kernels. The library checks a call with the sizes at hand; it then works out the outputs' sizes as symbols."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

from . import _tables as tables
from ._tables import CPU, CUDA, LIST, NO_SYMBOLS, REF, SETS_SIZES, Signature, Spec
from ._torch_symbols import Algebra, Size

T = TypeVar("T")
Groups = list[list[torch.Tensor]]  # the tensors of each input or output: one, none if it is absent, or those of a list


def flat(groups: Iterable[Iterable[T]]) -> list[T]:
    return [item for group in groups for item in group]


def grouped(items: Iterable[T], counts: Iterable[int]) -> list[list[T]]:
    rest = iter(items)
    return [[next(rest) for _ in range(count)] for count in counts]


def tensors_in(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def written(refs: Sequence[int], arguments: Sequence[Any]) -> list[torch.Tensor]:
    return [tensor for i in refs if i < len(arguments) for tensor in tensors_in(arguments[i])]


def is_cpu_scalar(argument: Any, tensor: torch.Tensor) -> bool:
    """As with PyTorch's own ops, it may stand beside the tensors of any device. So may a vector that sets sizes."""
    small = tensor.dim() == 0 or (tensor.dim() == 1 and argument.flags & SETS_SIZES)
    return bool(tensor.device.type == "cpu" and small and not argument.flags & REF)


def at_hand(size: Size) -> Any:
    """A symbol's value in the call that is being traced, or None. It adds no guard."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def stand_in(row: Any) -> Any:
    """A valid value for a float attribute that is only known when the graph runs. No shape depends on it."""
    least = [] if row.flags & LIST else tables.elements(row.of, row.minimum)
    return (tables.elements(row.of, row.allowed) or least or [0.0])[0]


def concrete(attributes: list[list[Any] | None]) -> list[list[Any] | None]:
    def value(item: Any) -> Any:
        return int(item) if isinstance(item, torch.SymInt) and at_hand(item) is None else at_hand(item)

    return [items and [value(item) for item in items] for items in attributes]


class Fake:
    """The fake kernel of one op."""

    def __init__(self, signature: Signature, passing: str, dtypes: dict[int, Any]) -> None:
        self.signature, self.passing, self.dtypes = signature, passing, dtypes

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
        if row.of == tables.FLOAT:
            return [stand_in(row) if isinstance(item, torch.Tensor) else item for item in items]
        if row.of == tables.TYPE:
            return [self.type_of(row, dtype, tables.elements(row.of, row.allowed)) for dtype in items]
        return [text.encode() for text in items] if row.of == tables.STRING else items

    def spec(self, argument: Any, tensor: torch.Tensor, size_of: Callable[[Size], Any]) -> Spec:
        """Only a real tensor, as can stand beside those on the device `meta`, has values to give."""
        readable = argument.flags & SETS_SIZES and type(tensor) is torch.Tensor and is_cpu_scalar(argument, tensor)
        data = tensor.data_ptr() if readable and tensor.is_contiguous() else None
        return Spec(self.type_of(argument, tensor.dtype), [size_of(size) for size in tensor.shape], data)

    def attributes(self, values: Sequence[Any]) -> list[list[Any] | None]:
        triples = zip(self.signature.attributes, self.passing, values, strict=False)
        return [None if how == "-" else self.elements(row, value) for row, how, value in triples]

    def ranks(self, inputs: Groups, shapes: Sequence[Sequence[Any]], attributes: Sequence[Any]) -> list[int | None]:
        """That of each output's first tensor, if the inputs had these shapes."""
        specs = [
            [Spec(self.type_of(row, x.dtype), list(map(at_hand, own[i]))) for i, x in enumerate(group)]
            for row, group, own in zip(self.signature.inputs, inputs, shapes, strict=True)
        ]
        outputs = self.signature.infer(concrete(self.attributes(attributes)), specs, NO_SYMBOLS)
        return [len(group[0].shape) if group and group[0].shape is not None else None for group in outputs]

    def infer(self, attributes: list[list[Any] | None], inputs: Groups, is_lifted: bool) -> list[list[Spec]]:
        """With stand-ins for floats, the requirements must wait until the graph runs."""

        def specs(size_of: Callable[[Size], Any]) -> list[list[Spec]]:
            pairs = zip(self.signature.inputs, inputs, strict=True)
            return [[self.spec(argument, x, size_of) for x in tensors] for argument, tensors in pairs]

        values = concrete(attributes)
        outputs = self.signature.infer(values, specs(at_hand), NO_SYMBOLS if is_lifted else None)
        numbers = [size for tensors in inputs for x in tensors for size in x.shape]
        numbers += [item for items in attributes for item in items or ()]
        numbers += [size for group in outputs for spec in group for size in spec.shape or ()]
        if not any(number is None or isinstance(number, torch.SymInt) for number in numbers):
            return outputs
        algebra = Algebra(attributes)
        return algebra.infer(lambda symbols: self.signature.infer(values, specs(algebra.encode), symbols))

    def empty(self, output: Any, spec: Spec, device: torch.device) -> torch.Tensor:
        if spec.shape is None:
            raise self.error(output, "has a rank that depends on the values of a tensor, so the call cannot be traced")
        shape = [torch.library.get_ctx().new_dynamic_size() if size is None else size for size in spec.shape]
        return torch.empty(shape, dtype=self.dtypes[spec.type], device=device)

    def __call__(self, inputs: Groups, attributes: Sequence[Any], is_lifted: bool) -> Groups:
        """After the attributes comes the tensor that names the device, or None."""
        device = self.device_of(inputs, attributes[-1])
        pairs = zip(self.signature.outputs, self.infer(self.attributes(attributes), inputs, is_lifted), strict=True)
        return [[self.empty(output, spec, device) for spec in specs] for output, specs in pairs]
