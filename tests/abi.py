"""runtime/abi.h for ctypes, and a host that calls a library's ops by name."""

import ctypes as c
import functools

import numpy as np

OK, WRONG_TYPE, INVALID_ARGUMENT, OUT_OF_MEMORY, NOT_IMPLEMENTED, KERNEL_FAILED, DEVICE_FAILED = range(7)
Sizes = c.POINTER(c.c_int64)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


def fields(kind, names):
    return dict.fromkeys(names.split(), kind)


Dtype = struct(code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16)
Tensor = struct(
    data=c.c_void_p,
    **fields(c.c_int32, "device device_id ndim"),
    dtype=Dtype,
    **fields(Sizes, "shape strides"),
    byte_offset=c.c_uint64,
)
String = struct(data=c.c_char_p, size=c.c_size_t)
Value = struct(items=c.c_void_p, count=c.c_size_t, given=c.c_bool)
Items = struct(items=c.c_void_p, count=c.c_size_t)
Info = struct(type=c.c_int32, dtype=Dtype, ndim=c.c_int32, shape=c.c_int64 * 64)
Type = struct(name=c.c_char_p, dtype=Dtype, **fields(c.c_uint32, "bytes alignment"), more=c.c_void_p)
Attribute = struct(
    name=c.c_char_p, **fields(c.c_int32, "flags of type"), **fields(Value, "default minimum allowed"), more=c.c_void_p
)
Argument = struct(
    name=c.c_char_p,
    **fields(c.c_int32, "flags type type_attribute length_attribute rank"),
    dimensions=c.c_void_p,
    **fields(c.c_int32, "axis_dimension axis_attribute axis_input axis batch_of"),
    more=c.c_void_p,
)
Op = struct(
    **fields(c.c_char_p, "name symbol declaration doc"),
    library=c.c_void_p,
    **fields(c.c_size_t, "attribute_count input_count output_count size_count"),
    attributes=c.POINTER(Attribute),
    **fields(c.POINTER(Argument), "inputs outputs"),
    **fields(c.c_void_p, "size_names gradient kernels more"),
)
Table = struct(
    **fields(c.c_uint32, "size abi_version"),
    package=c.c_char_p,
    **fields(c.c_size_t, "op_count type_count"),
    ops=c.POINTER(Op),
    types=c.POINTER(Type),
    infer=c.CFUNCTYPE(c.c_int32, *[c.c_void_p] * 5),
    run=c.CFUNCTYPE(c.c_int32, *[c.c_void_p] * 6),
    devices=c.c_uint64,
    infer_symbolic=c.c_void_p,
)
Allocate = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t)
Release = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)
Task = c.CFUNCTYPE(None, c.c_void_p, c.c_int64)
ParallelFor = c.CFUNCTYPE(None, c.c_void_p, c.c_int64, Task, c.c_void_p)
AllocateOutput = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t, c.c_size_t, c.c_int32, c.c_int32, Sizes, c.c_size_t)
AllocateDevice = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_int32, c.c_size_t)
AllocateDeviceOutput = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_int32, *AllocateOutput._argtypes_[1:])
Context = struct(
    size=c.c_uint32,
    user=c.c_void_p,
    allocate=Allocate,
    release=Release,
    parallel_for=ParallelFor,
    threads=c.c_int32,
    stream=c.c_void_p,
    allocate_output=AllocateOutput,
    allocate_string=c.c_void_p,
    allocate_device=AllocateDevice,
    release_device=Release,
    allocate_device_output=AllocateDeviceOutput,
)
# By opc_class.
ELEMENTS = [c.c_bool, c.c_int64, c.c_uint64, c.c_double, c.c_double * 2, String, c.c_int32]


class Fault(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def context(**given):
    """That of a host which knows the fields up to `threads`."""
    return Context(size=Context.threads.offset + c.sizeof(c.c_int32), **given)


def numpy_type(dtype):
    return np.dtype("iufu cb"[dtype.code] + str(dtype.bits // 8))


def array(kind, items):
    return (kind * len(items))(*items)


def sizes(values):
    return c.cast(array(c.c_int64, values), Sizes)


def tensor(x, **changes):
    """A DLTensor of a NumPy array. `changes` replace its fields, so that it can be wrong."""
    dtype = Dtype({"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}[x.dtype.kind], 8 * x.itemsize, 1)
    made = Tensor(x.ctypes.data, 1, 0, x.ndim, dtype, sizes(x.shape), sizes([s // x.itemsize for s in x.strides]))
    made.array = x
    if isinstance(changes.get("shape"), list):
        made.ndim = len(changes["shape"])
    for name, value in changes.items():
        setattr(made, name, sizes(value) if isinstance(value, list) else value)
    return made


def tensors(given):
    listed = given if isinstance(given, list) else [] if given is None else [given]
    made = [x if isinstance(x, Tensor) else tensor(np.asarray(x)) for x in listed]
    block = array(Tensor, made)
    block.kept = made
    return block


def items(blocks):
    return array(Items, [Items(c.addressof(block), len(block)) for block in blocks])


class Library:
    def __init__(self, path, package):
        self.handle = c.CDLL(str(path))
        entry = self.handle[package + "_ops"]
        entry.restype = c.POINTER(Table)
        self.table = entry().contents
        self.ops = {op.name.decode(): op for op in self.table.ops[: self.table.op_count]}
        self.types = {t.name.decode(): i for i, t in enumerate(self.table.types[: self.table.type_count]) if t.name}

    def element(self, of, value):
        if ELEMENTS[of] is String:
            return String(value.encode(), len(value.encode()))
        return self.types[value] if isinstance(value, str) else value

    def call(self, entry, name, inputs, outputs, attributes, *context):
        op = self.ops[name]
        blocks, values = [], []
        for attribute in op.attributes[: op.attribute_count]:
            value = attributes.pop(attribute.name.decode(), None)
            listed = [] if value is None else value if isinstance(value, list) else [value]
            kind = ELEMENTS[attribute.of] if listed else c.c_int64
            blocks.append(array(kind, [self.element(attribute.of, item) for item in listed]))
            values.append(Value(c.addressof(blocks[-1]), len(listed), value is not None))
        assert not attributes and len(inputs) == op.input_count and len(outputs) == op.output_count
        inputs, error = [tensors(x) for x in inputs], c.create_string_buffer(1024)
        status = entry(c.byref(op), *context, array(Value, values), items(inputs), outputs, error)
        if status != OK:
            raise Fault(status, error.value.decode())

    def infer(self, name, *inputs, **attributes):
        """For each output, the type and shape of each tensor; None is an unknown rank."""
        blocks = [(Info * 8)() for _ in range(self.ops[name].output_count)]
        outputs = items(blocks)
        self.call(self.table.infer, name, inputs, outputs, attributes)
        return [
            [(self.table.types[i.type].name.decode(), i.shape[: i.ndim] if i.ndim >= 0 else None) for i in block[:n]]
            for block, n in zip(blocks, [output.count for output in outputs], strict=True)
        ]

    def run(self, name, *inputs, out=None, context=None, **attributes):
        """Returns the tensors of all outputs in one list. Those that `out` does not supply are allocated."""
        blocks = [tensors(x) for x in out or [Tensor()] * self.ops[name].output_count]
        self.call(self.table.run, name, inputs, items(blocks), attributes, context and c.byref(context))
        return (
            [self.take(x) for block in blocks for x in block]
            if context is None or not context.allocate_output
            else None
        )

    def take(self, x):
        shape, count = x.shape[: x.ndim], int(np.prod(x.shape[: x.ndim]))
        if x.dtype.lanes == 2:
            return [c.string_at(s.items, s.count) for s in (Items * count).from_address(x.data)]
        dtype = numpy_type(x.dtype)
        return np.frombuffer(c.string_at(x.data, count * dtype.itemsize), dtype).reshape(shape)


class Functions(Library):
    """library.Name(inputs..., attribute=..., out=[...], context=...) returns the output, or a list of them."""

    def __getattr__(self, name):
        return functools.partial(self.apply, name)

    def apply(self, name, *inputs, out=None, context=None, **attributes):
        inputs = [x if x is None else np.asarray(x) for x in inputs]
        if out is None:
            infos = [(Info * 1)() for _ in range(self.ops[name].output_count)]
            self.call(self.table.infer, name, inputs, items(infos), dict(attributes))
            out = [np.empty(info.shape[: info.ndim], numpy_type(info.dtype)) for [info] in infos]
        blocks = [tensors(y) for y in out]
        self.call(self.table.run, name, inputs, items(blocks), attributes, context and c.byref(context))
        return out[0] if len(out) == 1 else out
