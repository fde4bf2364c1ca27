"""Loads the library into TensorFlow, calls its ops as TensorFlow's own wrappers do, and registers their gradients."""

import builtins
import ctypes
import functools
import importlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from math import inf, isfinite, nan
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import tensorflow as tf
from tensorflow.python.distribute.values import DistributedVariable
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry, tensor_util
from tensorflow.python.ops import resource_variable_ops
from tensorflow.python.ops.parallel_for.control_flow_ops import _pfor_impl
from tensorflow.python.ops.parallel_for.pfor import RegisterPFor

from ._binary import Binary, load_binary
from ._hosted import BINARY, Described, NoDerivative, describe_all, flat, grouped
from ._tables import (
    COMPLEX,
    CPU,
    CUDA,
    FLOAT,
    LIST,
    REF,
    SETS_SIZES,
    SHAPE,
    TYPE,
    UNSIGNED,
    WIDENED,
    Fault,
    Spec,
    elements,
    unwanted,
)
from ._values import array_of, narrowed, parts_of

__all__ = ["DTypeLike", "Name", "Sequence", "Tensor", "TensorLike", "builtins", "inf", "load", "nan"]

Tensor: TypeAlias = tf.Tensor
TensorLike: TypeAlias = Any  # whatever tf.convert_to_tensor takes
DTypeLike: TypeAlias = Any  # and tf.as_dtype
Name: TypeAlias = str | None
Values = dict[str, Any]  # attributes, by their names in the OpDef
TYPED = (tf.Tensor, tf.Variable, np.ndarray, np.generic)
LAST_COMMON_TYPE = 30  # as in runtime/python/tensorflow/definition.h
# As made, as loaded from a SavedModel, and as `assign` returns them.
PLAIN_VARIABLES = (
    resource_variable_ops.BaseResourceVariable,
    resource_variable_ops.ResourceVariable,
    resource_variable_ops.UninitializedVariable,
    resource_variable_ops._UnreadVariable,
)


class Origin(NamedTuple):
    """Which derivative of which op an op is. For a vector, True means that it is shaped like that op's inputs."""

    op: "Op"
    given: Sequence[bool] = ()
    reverse: bool = False


MEANINGS = [([False], True), ([True], False), ([True, False], True), ([True, True], False)]  # Grad, Jvp, Hvp, Jvp2


def load(fingerprint: str) -> list["Op"]:
    return register(load_binary(BINARY, fingerprint, load_into_tensorflow))


def load_into_tensorflow(path: str) -> None:
    """On another release the binary could crash as it loads, so the one that it was built for is read from the file."""
    built_for = re.search(rb"opc built this for TensorFlow ([^\0]+)", Path(path).read_bytes())
    if built_for and built_for[1].decode() != tf.__version__:
        raise ImportError(f"{path} is for TensorFlow {built_for[1].decode()}, not {tf.__version__}: run `opc build`")
    tf.load_library(os.fsencode(path))  # as a str, it would have to be UTF-8


@functools.cache  # a gradient cannot be registered again when the package is reloaded
def register(binary: Binary) -> list["Op"]:
    native = binary.native
    native.opc_hosted_name.restype = ctypes.c_char_p
    ops = describe_all(native, Op)
    for op in ops:
        for derived, meaning in zip([op.gradient, *op.derived], MEANINGS, strict=False):
            if derived is not None and derived.gradient is None:
                derived.origin = Origin(op, *meaning)
        tf.RegisterGradient(op.definition.name)(op.backward)
        if op.refs:
            tf.RegisterGradient(op.assigning.name)(op.backward)
            RegisterPFor(op.assigning.name)(op.refuse_mapping)
        if op.definition.is_stateful:
            RegisterPFor(op.definition.name)(op.refuse_mapping)
    return ops


def type_number(value: Any) -> int:
    return int(tf.as_dtype(value).as_datatype_enum)


def wide(dtype: Any) -> Any:
    if dtype.name in ("int4", "uint4"):
        return tf.as_dtype(dtype.name.replace("4", "8"))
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


def allowed_by(row: Any) -> list[Any]:
    """The types that an attribute can be. An OpDef that the C interface has made may not tell."""
    numbers = elements(TYPE, row.allowed) if row.of == TYPE else []
    dtypes = [tf.as_dtype(number) for number in numbers if number <= LAST_COMMON_TYPE]
    return [dtype for dtype in dtypes if dtype not in (tf.resource, tf.variant)]


def decoded(row: Any, value: Any) -> list[Any]:
    """The elements of an attribute, from its `plain` form."""
    items = value if row.flags & LIST else [value]
    if row.of == COMPLEX:
        return [complex(*map(float, item.split(b","))) for item in items]
    return list(map(float, items)) if row.of == FLOAT else items


def spec_of(row: Any, tensor: Any) -> Spec:
    """What a shape function would know of an input."""
    shape = plain("shape", tensor.shape)
    read = row.flags & SETS_SIZES and tensor.shape.rank == row.rank
    value = tensor_util.try_evaluate_constant(tensor) if read else None
    return Spec(type_number(tensor.dtype), shape, None if value is None else value.tobytes())


def refused(tensors: Sequence[Any], operands: Sequence[Any], message: str) -> list[Any]:
    """Gradients that do not exist. In a graph TensorFlow also builds some that nobody needs, so they fail only if they
    are used. An Assert would always run, so what fails is the parsing of the message as a number."""
    if tf.executing_eagerly():
        raise LookupError(message)
    total = sum(tf.reduce_sum(tf.cast(each, tf.float32)) for each in operands if each.dtype.is_floating)
    failing = tf.strings.to_number(message) * tf.exp(total)  # and so does each of its derivatives
    return [tf.broadcast_to(tf.cast(failing, x.dtype), tf.shape(x)) if x.dtype.is_floating else None for x in tensors]


def is_vectorizing() -> bool:
    """Whether vectorized_map is tracing its function. It shows its converters only the calls whose results are used."""
    return not tf.executing_eagerly() and any(f.f_code is _pfor_impl.__code__ for f, _ in traceback.walk_stack(None))


def is_keras(variable: Any) -> bool:
    return "keras" in sys.modules and isinstance(variable, sys.modules["keras"].Variable)


def is_only_recorded(variable: Any) -> bool:
    """Whether an update goes to a StatelessScope, and leaves the variable as it is."""
    return is_keras(variable) and bool(importlib.import_module("keras.src.backend").in_stateless_scope())


def lockable(variable: Any) -> Any:
    """The plain variable behind it. None if no kernel can lock it, so that only its own `assign` can update it."""
    if is_keras(variable) and not is_only_recorded(variable):
        variable = variable.value
    if isinstance(variable, DistributedVariable) and variable.distribute_strategy.num_replicas_in_sync == 1:
        variable = variable.values[0]
    return variable if type(variable) in PLAIN_VARIABLES else None


def device_type(variable: Any) -> str | None:
    return tf.DeviceSpec.from_string(variable.device).device_type  # type: ignore[no-any-return]


class Op(Described):
    def __init__(self, native: ctypes.CDLL, address: int, position: int) -> None:
        super().__init__(native, address, position)
        name = native.opc_hosted_name(ctypes.c_size_t(position)).decode()
        self.definition = op_def_registry.get(name)
        self.assigning = op_def_registry.get(f"{name}>Assign")  # the same op on variables, if it has refs
        self.gradient: Op | None
        self.origin = Origin(self)
        attributes = self.definition.attr
        self.kinds = {each.name: each.type for each in attributes}
        self.names = list(self.kinds)[: len(self.attributes)]
        self.defaults = {each.name: default_of(each) for each in attributes if each.HasField("default_value")}
        self.allowed = dict(zip(self.names, map(allowed_by, self.attributes), strict=True))
        self.has_shape_function = bool(native.opc_hosted_has_shape_functions())
        self.arguments = list(zip(self.inputs, self.definition.input_arg, strict=True))
        self.wide_types = {
            described.type_attr: self.names[argument.type_attribute]
            for argument, described in [*self.arguments, *zip(self.results, self.definition.output_arg, strict=True)]
            if argument.flags & WIDENED
        }

    def __call__(self, inputs: Sequence[Any], given: Sequence[Any], name: Name) -> Any:
        if self.stateful and is_vectorizing():
            self.refuse_mapping()
        with self.keeping_subnormals():
            values = {}
            for position, (row, value) in enumerate(zip(self.attributes, given, strict=True)):
                if (items := self.attribute(position, value, type_number)) is not None:
                    encoded = [self.encoded(row, item) for item in items]
                    values[self.names[position]] = encoded if row.flags & LIST else encoded[0]
            return self.returned(self.apply(self.groups(inputs), values, name))

    def refuse_mapping(self, _: Any = None) -> NoReturn:
        """vectorized_map leaves the call that it traced in the graph, where it runs beside the mapped ones."""
        raise ValueError(f"{self.name} has effects, which vectorized_map would repeat: use tf.map_fn")

    def device_types(self, values: Values) -> list[str | None]:
        """Those that can run the call, the best first. None is that of a variable which has not been placed yet."""
        types = flat(
            values[each.type_list_attr] if each.type_list_attr else [each.type or values[each.type_attr]]
            for each in (*self.definition.input_arg, *self.definition.output_arg)
        )
        on_gpu = self.serves(CUDA) and tf.string.as_datatype_enum not in types
        return [*["GPU"] * on_gpu, *["CPU"] * self.serves(CPU), None]

    def handles(self, variables: dict[int, Any], values: Values) -> dict[int, Any]:
        """Of the variables that the kernel updates itself. It runs where they are, so they must be on one device."""
        plain = {at: behind for at, each in variables.items() if (behind := lockable(each)) is not None}
        devices = (
            each.device for kind in self.device_types(values) for each in plain.values() if device_type(each) == kind
        )
        device = next(devices, None)
        return {at: each.handle for at, each in plain.items() if each.device == device or device_type(each) is None}

    def variables(self, groups: list[list[Any]], values: Values) -> tuple[dict[int, Any], dict[int, Any]]:
        """The refs that can be assigned to, and their `handles`, by position among the tensors of all inputs."""
        places = flat([(row, value) for value in group] for row, group in zip(self.inputs, groups, strict=True))
        found = {at: value for at, (row, value) in enumerate(places) if row.flags & REF and hasattr(value, "assign")}
        handles = self.handles(found, values)
        names: dict[int, str] = {}
        for at, variable in found.items():
            name = places[at][0].name.decode()
            if id(variable) in names:  # the kernel tells only of those that it locks
                message = f"{self.name}: {names[id(variable)]} and {name} are the same variable, but both are written"
                raise tf.errors.InvalidArgumentError(None, None, message)
            if at not in handles:
                names[id(variable)] = name
        if not all(map(is_only_recorded, found.values())) and is_vectorizing():
            self.refuse_mapping()
        return found, handles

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

    def require_fit(self, row: Any, value: Any, dtype: Any) -> None:
        """TensorFlow lets Python's numbers, and the arrays in a list, wrap or overflow."""
        if isinstance(value, TYPED) or not (dtype.is_integer or dtype.is_floating or dtype.is_complex):
            return
        wider_kinds = "fc" if dtype.is_integer else "c" if dtype.is_floating else ""
        try:
            for part in parts_of(value):
                if not tf.is_tensor(part) and not hasattr(part, "__tf_tensor__"):
                    array = array_of(part)
                    if array.size and array.dtype.kind in wider_kinds:
                        raise TypeError(f"it has type {array.dtype}, but must be {dtype.name}")
                    narrowed(array, np.dtype(dtype.as_numpy_dtype))
        except (TypeError, ValueError, OverflowError) as error:
            raise self.fault(row, error) from None

    def converted(self, row: Any, described: Any, value: Any, values: Values) -> Any:
        wanted = self.wanted(described, values)
        hint = wanted or self.defaults.get(described.type_attr)
        tensor = tf.convert_to_tensor(value, dtype_hint=None if isinstance(value, TYPED) or not hint else hint)
        self.require_fit(row, value, tensor.dtype)
        allowed = [wanted] if wanted else self.allowed.get(described.type_attr or described.type_list_attr)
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
            tensors[i] = self.converted(*places[i], values)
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
        definition = self.definition
        variables, handles = self.variables(groups, values) if self.refs else ({}, {})
        if handles:
            definition, tensors = self.assigning, [*tensors, *handles.values()]
            values |= {definition.attr[-2].name: len(handles), definition.attr[-1].name: list(handles)}
        registered, pairs = definition.name.encode(), tuple(flat(values.items()))
        if tf.executing_eagerly():
            results = execute.execute(registered, sum(counts), tensors, pairs, context.context(), name) or []
        else:
            node = self.add_node(definition, tensors, values, name)
            tensors, results = list(node.inputs), list(node.outputs)
        if results and execute.must_record_gradient():
            # As the plain op, since forward mode cannot make up a tangent for a handle.
            execute.record_gradient(self.definition.name, tensors[: len(tensors) - len(handles)], pairs, results)
        written = flat(grouped(range(len(tensors)), map(len, groups))[i] for i in self.refs)
        for at, result in zip(written, results, strict=False):
            if at in variables and at not in handles:
                variables[at].assign(result)
        return grouped(results, counts)

    def add_node(self, definition: Any, tensors: list[Any], values: Values, name: Name) -> Any:
        protos = {
            each.name: op_def_library.value_to_attr_value(values[each.name], each.type, each.name)
            for each in definition.attr
        }
        graph, shapes = tf.compat.v1.get_default_graph(), []
        if not self.has_shape_function:
            tensors = list(map(graph.capture, tensors)) if graph.building_function else tensors
            shapes = self.output_shapes(tensors, values)
        node = graph.create_op(definition.name, tensors, name=name or definition.name.split(">")[1], attrs=protos)
        for output, shape in zip(node.outputs, shapes, strict=False):
            output.set_shape(shape)
        return node

    def output_shapes(self, tensors: list[Any], values: Values) -> list[Any]:
        """Stands in for the shape function of a loaded op; see python/native/tensorflow.cc."""
        attributes = [decoded(row, values[name]) for row, name in zip(self.attributes, self.names, strict=True)]
        groups = grouped(tensors, self.counts(self.definition.input_arg, values))
        specs = [[spec_of(row, tensor) for tensor in group] for row, group in zip(self.inputs, groups, strict=True)]
        try:
            return [spec.shape for spec in flat([*(specs[i] for i in self.refs), *self.infer(attributes, specs)])]
        except Fault as fault:
            raise ValueError(str(fault)) from None

    @staticmethod
    def counts(arguments: Any, values: Values) -> list[int]:
        return [
            len(values[each.type_list_attr]) if each.type_list_attr else values.get(each.number_attr, 1)
            for each in arguments
        ]

    def backward(self, node: Any, *cotangents: Any) -> list[Any]:
        """TensorFlow finds forward mode by differentiating this again, by the cotangents."""
        if self.origin.op.gradient is None:
            raise LookupError(f"{self.name} has no gradient")
        if any(tensor.dtype.is_complex for tensor in [*node.inputs, *node.outputs]):
            raise LookupError(f"{self.name} has no gradient for complex tensors")
        with self.keeping_subnormals():
            found = self.pull_back(node, cotangents)
        return found + [None] * (len(node.inputs) - len(found))  # for the handles of variables

    def pull_back(self, node: Any, cotangents: Sequence[Any]) -> list[Any]:
        """The cotangents are one more vector. The gradient by a vector has them in its place."""
        op, kinds, reverse = self.origin
        values = {each: node.get_attr(each) for each in self.kinds}
        groups = grouped(node.inputs, self.counts(self.definition.input_arg, values))
        sources, targets = op.differentiable(op.inputs), op.differentiable(op.outputs)
        inputs, *vectors = grouped(groups, [len(op.inputs), *(len(sources if kind else targets) for kind in kinds)])
        pairs = zip(cotangents, node.outputs, strict=True)
        outputs = grouped(pairs, self.counts(self.definition.output_arg, values))[len(self.refs) :]

        def present(results: list[list[Any]]) -> list[list[Any]]:
            """The gradient of an absent input is a placeholder."""
            return [group if inputs[i] else [] for i, group in zip(sources, results, strict=True)]

        incoming = [
            [tf.zeros_like(output) if each is None else tf.convert_to_tensor(each) for each, output in group]
            for group in (present(outputs) if reverse else outputs if kinds else [outputs[i] for i in targets])
        ]
        given = [*zip(kinds, vectors, strict=True), (reverse, incoming)]
        skipped, found = getattr(node, "skip_input_indices", None) or (), list[Any]()
        for i, (of_inputs, own) in enumerate([(True, inputs), *given[:-1]], -1):
            tensors = flat(own)
            places = grouped(range(len(found), len(found) + len(tensors)), map(len, own))
            asked = [any(at not in skipped for at in group) for group in places]
            if not any(asked):
                found += [None] * len(tensors)
                continue
            others = sorted((each for j, each in enumerate(given) if j != i), key=lambda each: not each[0])
            try:
                derived = op.derivative(of_inputs + sum(kind for kind, _ in others), of_inputs)
            except NoDerivative as error:
                found += refused(tensors, flat(groups + incoming), str(error))
                continue
            same = dict(zip(derived.names, [values[ours] for ours in self.names[: len(op.names)]], strict=False))
            if derived.takes_unwanted:
                same[derived.names[-1]] = unwanted([asked[at] for at in sources] if i < 0 else asked)
            results = derived.apply(inputs + flat(vector for _, vector in others), same)[len(derived.refs) :]
            if i < 0:
                found += op.gradients(inputs, results)
            else:
                found += map(self.shaped_like, flat(present(results) if of_inputs else results), tensors)
        return [None if at in skipped else each for at, each in enumerate(found)]

    def shaped_like(self, gradient: Any, tensor: Any) -> Any:
        """A direct call of a gradient op may broadcast the gradient of an output."""
        if not gradient.shape.is_compatible_with(tensor.shape):
            raise LookupError(f"{self.name} has no gradient unless its d_ inputs have the shapes of the outputs")
        known = gradient.shape.is_fully_defined() and tensor.shape.is_fully_defined()
        return gradient if known else tf.add_n([gradient, tf.zeros_like(tensor)])  # which does not broadcast
