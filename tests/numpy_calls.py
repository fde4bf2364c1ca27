"""Calls a built library on NumPy arrays of any strides, through the tables of runtime/abi.h."""

import ctypes as c

import numpy as np

DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
ATTRIBUTE_TYPES = [np.bool_, np.int64, np.uint64, np.float64, np.complex128]  # by opc_class


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


i32, size, pointer = c.c_int32, c.c_size_t, c.c_void_p
DataType = struct(code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16)
Tensor = struct(
    data=pointer, device=i32, device_id=i32, ndim=i32, dtype=DataType, shape=pointer, strides=pointer, skip=c.c_uint64
)
Info = struct(type=i32, dtype=DataType, ndim=i32, shape=c.c_int64 * 64)
Items = struct(items=pointer, count=size)
Value = struct(items=pointer, count=size, given=c.c_bool)
Attribute = struct(name=c.c_char_p, flags=i32, of=i32, type=i32, values=Value * 3, more=pointer)
Op = struct(
    name=c.c_char_p,
    about=pointer * 4,
    attribute_count=size,
    input_count=size,
    output_count=size,
    size_count=size,
    attributes=c.POINTER(Attribute),
    rest=pointer * 6,
)
Tables = struct(
    size=i32,
    version=i32,
    package=pointer,
    op_count=size,
    type_count=size,
    ops=c.POINTER(Op),
    types=pointer,
    infer=c.CFUNCTYPE(i32, *[pointer] * 5),
    run=c.CFUNCTYPE(i32, *[pointer] * 6),
)
Allocate = c.CFUNCTYPE(pointer, pointer, size)
Release = c.CFUNCTYPE(None, pointer, pointer)
ParallelFor = c.CFUNCTYPE(None, pointer, c.c_int64, c.CFUNCTYPE(None, pointer, c.c_int64), pointer)
Context = struct(size=i32, user=pointer, allocate=Allocate, release=Release, parallel_for=ParallelFor, threads=i32)


class Fault(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def context(**fields):
    return Context(size=Context.threads.offset + c.sizeof(i32), **fields)


def tensor_of(array, kept):
    shape, strides = np.int64(array.shape), np.int64(array.strides) // array.itemsize
    dtype = DataType(DLPACK_CODES[array.dtype.kind], 8 * array.itemsize, 1)
    tensor = Tensor(array.ctypes.data, 1, 0, array.ndim, dtype, shape.ctypes.data, strides.ctypes.data, 0)
    kept += [array, shape, strides, tensor]
    return Items(c.addressof(tensor), 1)


def blank(info):
    kind = next(kind for kind, code in DLPACK_CODES.items() if code == info.dtype.code)
    return np.empty(info.shape[: info.ndim], f"{kind}{info.dtype.bits // 8}")


class Library:
    """library.Name(inputs..., attribute=..., out=[...], context=...) returns the output, or a list of them."""

    def __init__(self, path, package):
        self.handle = c.CDLL(str(path))
        entry = self.handle[f"{package}_ops"]
        entry.restype = c.POINTER(Tables)
        self.tables = entry().contents
        self.ops = {op.name.decode(): op for op in self.tables.ops[: self.tables.op_count]}

    def __getattr__(self, name):
        return lambda *inputs, **options: self.call(self.ops[name], inputs, **options)

    def call(self, op, inputs, out=None, context=None, **attributes):
        kept, error = [], c.create_string_buffer(1024)
        values = (Value * op.attribute_count)()
        for i, attribute in enumerate(op.attributes[: op.attribute_count] if values else []):
            if (given := attributes.pop(attribute.name.decode(), None)) is not None:
                kept.append(np.array(given, ATTRIBUTE_TYPES[attribute.of]))
                values[i] = Value(kept[-1].ctypes.data, kept[-1].size, True)
        assert not attributes
        given = (Items * op.input_count)(*(Items() if x is None else tensor_of(np.asarray(x), kept) for x in inputs))
        if out is None:
            infos = [Info() for _ in range(op.output_count)]
            rooms = (Items * op.output_count)(*(Items(c.addressof(info), 1) for info in infos))
            if status := self.tables.infer(c.byref(op), values, given, rooms, error):
                raise Fault(status, error.value.decode())
            out = [blank(info) for info in infos]
        outputs = (Items * op.output_count)(*(tensor_of(y, kept) for y in out))
        if status := self.tables.run(c.byref(op), context and c.byref(context), values, given, outputs, error):
            raise Fault(status, error.value.decode())
        return out[0] if len(out) == 1 else out
