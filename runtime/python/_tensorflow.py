"""Loads the library into TensorFlow, calls its ops as TensorFlow's own wrappers do, and registers their gradients."""

import builtins
import ctypes
from collections.abc import Sequence
from math import inf, isfinite, nan
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry

from ._hosted import BINARY, Described, addresses, flat, grouped
from ._tables import COMPLEX, FLOAT, LIST, SHAPE, TYPE, UNSIGNED, WIDENED

__all__ = ["DTypeLike", "Name", "Sequence", "Tensor", "TensorLike", "builtins", "inf", "load", "nan"]

Tensor: TypeAlias = tf.Tensor
TensorLike: TypeAlias = Any  # whatever tf.convert_to_tensor takes
DTypeLike: TypeAlias = Any  # and tf.as_dtype
Name: TypeAlias = str | None
Values = dict[str, Any]  # attributes, by their names in the OpDef
TYPED = (tf.Tensor, tf.Variable, np.ndarray, np.generic)


def load() -> list["Op"]:
    tf.load_library(BINARY)
    native = ctypes.CDLL(BINARY)
    native.opc_hosted_name.restype = ctypes.c_char_p
    ops = {
        address: Op(address, native.opc_hosted_name(ctypes.c_size_t(position)).decode())
        for position, address in enumerate(addresses(native))
    }
    for op in ops.values():
        op.gradient = ops.get(op.op.gradient)
        if op.gradient is not None:
            op.gradient.forward = op
        tf.RegisterGradient(op.definition.name)(op.backward)
    return list(ops.values())


def type_number(value: Any) -> int:
    return int(tf.as_dtype(value).as_datatype_enum)


def wide(dtype: Any) -> Any:
    return tf.float32 if "float" in dtype.name and dtype.size < 4 else dtype


def plain(kind: str, value: Any) -> Any:
    """An attribute as eager execution takes it, from any of the forms that TensorFlow gives."""
    if kind.startswith("list("):
        return [plain(kind[5:-1], item) for item in value]
    if kind == "shape":
        shape = tf.TensorShape(value)
        return None if shape.rank is None else shape.as_list()
    return type_number(value) if kind == "type" else value


def default_of(definition: Any) -> Any:
    value = definition.default_value
    field = value.WhichOneof("value")
    if field != "list":
        return getattr(value, field)
    return next((list(items) for _, items in value.list.ListFields()), [])


def refused(inputs: Sequence[Any], message: str) -> list[Any]:
    """Under a persistent tape TensorFlow builds second derivatives in advance, so in a graph they fail only if run."""
    if tf.executing_eagerly():
        raise LookupError(message)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=False, data=[tf.constant(message)])]):
        return [tf.zeros_like(tensor) if tensor.dtype.is_floating else None for tensor in inputs]


class Op(Described):
    def __init__(self, address: int, name: str) -> None:
        super().__init__(address)
        self.definition = op_def_registry.get(name)
        self.gradient: Op | None = None
        self.forward: Op | None = None
        attributes = self.definition.attr
        self.kinds = {each.name: each.type for each in attributes}
        self.names = list(self.kinds)[: len(self.attributes)]
        self.defaults = {each.name: default_of(each) for each in attributes if each.HasField("default_value")}
        self.allowed = {each.name: list(map(tf.as_dtype, each.allowed_values.list.type)) for each in attributes}
        self.arguments = list(zip(self.inputs, self.definition.input_arg, strict=True))
        self.wide_types = {
            described.type_attr: self.names[argument.type_attribute]
            for argument, described in [*self.arguments, *zip(self.results, self.definition.output_arg, strict=True)]
            if argument.flags & WIDENED
        }

    def __call__(self, inputs: Sequence[Any], given: Sequence[Any], name: Name) -> Any:
        values = {}
        for position, (row, value) in enumerate(zip(self.attributes, given, strict=True)):
            if (items := self.attribute(position, value, type_number)) is not None:
                encoded = [self.encoded(row, item) for item in items]
                values[self.names[position]] = encoded if row.flags & LIST else encoded[0]
        groups = self.groups(inputs)
        results = self.apply(groups, values, name)
        for variable, result in zip(flat(groups[i] for i in self.refs), flat(results), strict=False):
            if hasattr(variable, "assign"):
                variable.assign(result)
        return self.returned(results)

    def encoded(self, row: Any, item: Any) -> Any:
        """As runtime/python/tensorflow/attributes.h reads it."""
        if row.of == COMPLEX:
            return f"{item.real!r},{item.imag!r}".encode()
        if row.of == FLOAT and row.type == tf.float64.as_datatype_enum:
            return repr(item).encode()
        if row.of == FLOAT and isfinite(item) and not isfinite(ctypes.c_float(item).value):
            raise ValueError(f"{self.name}: {row.name.decode()} is {item}, which does not fit its type")
        if row.of == SHAPE and item is not None:
            return [None if size == -1 else size for size in item]
        if row.of == TYPE:
            return tf.as_dtype(item)
        return ctypes.c_int64(item).value if row.of == UNSIGNED else item

    def wanted(self, described: Any, values: Values) -> Any:
        """The type of an input, if it is known by now."""
        if described.type_attr in self.wide_types:
            narrow = values.get(self.wide_types[described.type_attr])
            return narrow and wide(tf.as_dtype(narrow))
        known = described.type or values.get(described.type_attr)
        return known and tf.as_dtype(known)

    def converted(self, described: Any, value: Any, values: Values) -> Any:
        wanted = self.wanted(described, values)
        hint = wanted or self.defaults.get(described.type_attr)
        tensor = tf.convert_to_tensor(value, dtype_hint=None if isinstance(value, TYPED) or not hint else hint)
        allowed = [wanted] if wanted else self.allowed[described.type_attr or described.type_list_attr]
        if allowed and tensor.dtype not in allowed:
            names = " or ".join(dtype.name for dtype in allowed)
            raise TypeError(f"{self.name}: {described.name} has type {tensor.dtype.name}, but must be {names}")
        if described.type_attr and described.type_attr not in self.wide_types:
            values[described.type_attr] = tensor.dtype
        return tensor

    def tensors(self, groups: list[list[Any]], values: Values) -> list[Any]:
        """Converts the inputs, and adds the attributes that they determine."""
        places = [
            (row, described, value)
            for (row, described), group in zip(self.arguments, groups, strict=True)
            for value in group
        ]
        tensors: list[Any] = [None] * len(places)
        # Python's numbers and lists follow the inputs that have a type.
        for i in sorted(
            range(len(places)), key=lambda i: (places[i][0].flags & WIDENED, not isinstance(places[i][2], TYPED))
        ):
            tensors[i] = self.converted(*places[i][1:], values)
        for (_, described), group in zip(self.arguments, grouped(tensors, map(len, groups)), strict=True):
            name = described.number_attr or described.type_list_attr
            found = len(group) if described.number_attr else [tensor.dtype for tensor in group]
            if name and values.setdefault(name, found) != found:
                raise TypeError(f"{self.name}: {described.name} needs {name} = {found}, but it is {values[name]}")
        return tensors

    def apply(self, groups: list[list[Any]], values: Values, name: Name = None) -> list[list[Any]]:
        """The tensors of each result."""
        tensors = self.tensors(groups, values)
        values = self.defaults | values
        if missing := [each for each in self.names if each not in values]:
            raise TypeError(f"{self.name}: {missing[0]} has no default, and is not given")
        values |= {each: wide(tf.as_dtype(values[narrow])) for each, narrow in self.wide_types.items()}
        values = {each: plain(kind, values[each]) for each, kind in self.kinds.items()}
        counts = self.counts(self.definition.output_arg, values)
        if min(counts, default=0) < 0:
            raise ValueError(f"{self.name}: an output cannot be a list of {min(counts)}")
        registered, pairs = self.definition.name, tuple(flat(values.items()))
        if tf.executing_eagerly():
            results = execute.execute(registered.encode(), sum(counts), tensors, pairs, context.context(), name) or []
        else:
            protos = {each: op_def_library.value_to_attr_value(values[each], self.kinds[each], each) for each in values}
            graph = tf.compat.v1.get_default_graph()
            node = graph.create_op(registered, tensors, name=name or registered.partition(">")[2], attrs=protos)
            tensors, results = list(node.inputs), list(node.outputs)
        if results and execute.must_record_gradient():
            execute.record_gradient(registered, tensors, pairs, results)
        return grouped(results, counts)

    @staticmethod
    def counts(arguments: Any, values: Values) -> list[int]:
        return [
            len(values[each.type_list_attr]) if each.type_list_attr else values.get(each.number_attr, 1)
            for each in arguments
        ]

    def backward(self, node: Any, *cotangents: Any) -> list[Any]:
        if self.gradient is None and self.forward is not None:
            return refused(node.inputs, f"{self.forward.name} has no gradient of the second order")
        if self.gradient is None:
            raise LookupError(f"{self.name} has no gradient")
        if any(tensor.dtype.is_complex for tensor in [*node.inputs, *node.outputs]):
            raise LookupError(f"{self.name} has no gradient for complex tensors")
        values = {each: node.get_attr(each) for each in self.kinds}
        inputs = grouped(node.inputs, self.counts(self.definition.input_arg, values))
        pairs = zip(cotangents, node.outputs, strict=True)
        outputs = grouped(pairs, self.counts(self.definition.output_arg, values))[len(self.refs) :]
        given = [
            [tf.zeros_like(output) if each is None else tf.convert_to_tensor(each) for each, output in outputs[i]]
            for i in self.differentiable(self.outputs)
        ]
        same = {theirs: values[ours] for ours, theirs in zip(self.names, self.gradient.names, strict=True)}
        found = dict(zip(self.differentiable(self.inputs), self.gradient.apply(inputs + given, same), strict=True))
        return flat(found[i] if group and i in found else [None] * len(group) for i, group in enumerate(inputs))
