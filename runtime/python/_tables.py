"""The tables of runtime/abi.h, and inference through them."""

import ctypes as c
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

# The flags of an argument; an attribute can be a LIST too.
LIST, OPTIONAL, REF, BATCHED, WIDENED, SETS_SIZES, DIFFERENTIABLE, RUNS, SAVED = 1, 2, 4, 8, 16, 32, 64, 256, 512
UNWANTED = 4  # a flag of an attribute
RUN, EACH, PLACED = 1, 2, 4  # flags of a dimension
UNKNOWN, NUMBER, SYMBOL = range(3)  # the forms of a term
BOOL, SIGNED, UNSIGNED, FLOAT, COMPLEX, STRING, TYPE, SHAPE = range(8)  # opc_class
WRONG_TYPE = 1  # an opc_status
CPU, CUDA = 1, 2  # DLDeviceType
MAX_RANK = 64


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


i32, i64, size_t, pointer, text = c.c_int32, c.c_int64, c.c_size_t, c.c_void_p, c.c_char_p
DataType = struct(code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16)
Sizes = c.POINTER(i64)
Tensor = struct(data=pointer, device=i32 * 2, ndim=i32, dtype=DataType, shape=Sizes, strides=Sizes, offset=c.c_uint64)
TensorInfo = struct(type=i32, dtype=DataType, ndim=i32, shape=i64 * MAX_RANK)
Items = struct(items=pointer, count=size_t)
Value = struct(items=pointer, count=size_t, given=c.c_bool)
String = struct(data=c.POINTER(c.c_char), size=size_t)
Shape = struct(ndim=i32, sizes=Sizes)
TypeInfo = struct(name=text, dtype=DataType, bytes=i32, alignment=i32, more=pointer)
Dimension = struct(text=text, name=i32, constant=i64)
DimensionDetails = struct(flags=i32, list=i32, binds=i32, axis_attribute=i32, axis_input=i32, axis=i32)
ArgumentDetails = struct(size=i32, dimensions=c.POINTER(DimensionDetails))
Argument = struct(
    name=text,
    flags=i32,
    type=i32,
    type_attribute=i32,
    length_attribute=i32,
    rank=i32,
    dimensions=c.POINTER(Dimension),
    axis_dimension=i32,
    axis_attribute=i32,
    axis_input=i32,
    axis=i32,
    batch_of=i32,
    more=c.POINTER(ArgumentDetails),
)
Attribute = struct(name=text, flags=i32, of=i32, type=i32, default=Value, minimum=Value, allowed=Value, more=pointer)
Apply = c.CFUNCTYPE(c.c_bool, pointer, text, c.POINTER(struct(form=i32, number=i64)))
Symbols = struct(size=i32, user=pointer, apply=Apply)
OutputRequest = (size_t, size_t, i32, i32, Sizes, size_t)
AllocateOutput = c.CFUNCTYPE(pointer, pointer, *OutputRequest)
AllocateDevice = c.CFUNCTYPE(pointer, pointer, i32, size_t)
AllocateDeviceOutput = c.CFUNCTYPE(pointer, pointer, i32, *OutputRequest)
# Only the start of each of these three.
Context = struct(
    size=i32,
    user=pointer,
    allocate=pointer,
    release=pointer,
    parallel_for=pointer,
    threads=i32,
    stream=pointer,
    allocate_output=AllocateOutput,
    allocate_string=pointer,
    allocate_device=AllocateDevice,
    release_device=pointer,
    allocate_device_output=AllocateDeviceOutput,
)
Library = struct(
    size=i32,
    abi_version=i32,
    package=text,
    op_count=size_t,
    type_count=size_t,
    ops=pointer,
    types=c.POINTER(TypeInfo),
    infer=c.CFUNCTYPE(i32, *[pointer] * 5),
    run=c.CFUNCTYPE(i32, *[pointer] * 6),
    devices=c.c_uint64,
    infer_symbolic=c.CFUNCTYPE(i32, *[pointer] * 6),
)
Op = struct(
    name=text,
    symbol=text,
    declaration=text,
    doc=text,
    library=c.POINTER(Library),
    attribute_count=size_t,
    input_count=size_t,
    output_count=size_t,
    size_count=size_t,
    attributes=c.POINTER(Attribute),
    inputs=c.POINTER(Argument),
    outputs=c.POINTER(Argument),
    size_names=pointer,
    gradient=pointer,
    kernels=pointer,
    more=c.POINTER(struct(size=i32, jvp=i32, hvp=i32, jvp2=i32)),
)
ELEMENTS = [c.c_bool, i64, c.c_uint64, c.c_double, c.c_double * 2, String, i32, Shape]  # by opc_class
Attributes = Sequence[Sequence[Any] | None]  # the elements of each, or None if it is not given


class Spec(NamedTuple):
    """A tensor, mostly without its data. A shape or a size is None if it is unknown."""

    type: int  # an opc_type
    shape: Sequence[int | None] | None
    data: Any = None  # row-major: bytes, or their address
    device: tuple[int, int] = (CPU, 0)


class Fault(RuntimeError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def elements(of: int, value: Any) -> list[Any]:
    """The items of an opc_value of booleans, real numbers, strings or types."""
    items = list((ELEMENTS[of] * value.count).from_address(value.items)) if value.count else []
    return [item.data[: item.size] for item in items] if of == STRING else items


def symbols_of(apply: Callable[[int, bytes, Any], bool]) -> Any:
    return Symbols(c.sizeof(Symbols), None, Apply(apply))


def forget(_user: int, _operation: bytes, terms: Any) -> bool:
    terms[0].form, terms[0].number = UNKNOWN, -1
    return True


NO_SYMBOLS = symbols_of(forget)  # for inference that only skips the requirements


def shape_of(sizes: Sequence[int | None] | None) -> Any:
    if sizes is None:
        return Shape(-1, None)
    return Shape(len(sizes), (i64 * len(sizes))(*(-1 if size is None else size for size in sizes)))


def element_of(of: int, item: Any) -> Any:
    if of == STRING:
        return String(c.create_string_buffer(item), len(item))
    if of == COMPLEX:
        return (item.real, item.imag)
    return shape_of(item) if of == SHAPE else item


def unwanted(wanted: Sequence[bool]) -> int:
    """The value of the attribute UNWANTED, from whether each output is wanted. It has room for the first 63."""
    return sum(1 << i for i, each in enumerate(wanted[:63]) if not each)


class Signature:
    """The tables of one op."""

    def __init__(self, address: int) -> None:
        self.op = op = Op.from_address(address)
        self.library = op.library.contents
        self.name: str = op.name.decode()
        self.attributes = [op.attributes[i] for i in range(op.attribute_count)]
        self.takes_unwanted = bool(self.attributes and self.attributes[-1].flags & UNWANTED)
        self.inputs = [op.inputs[i] for i in range(op.input_count)]
        self.outputs = [op.outputs[i] for i in range(op.output_count)]
        self.refs = [i for i, argument in enumerate(self.inputs) if argument.flags & REF]
        # The addresses of the ops for forward mode and the second order; see opc_op_details in runtime/abi.h.
        positions = (op.more[0].jvp, op.more[0].hvp, op.more[0].jvp2) if op.more else ()
        self.derivatives = tuple(self.library.ops + i * c.sizeof(Op) for i in positions) or None

    def serves(self, device_type: int) -> bool:
        return bool(self.library.devices >> device_type & 1)

    def caller(self, attributes: Attributes, inputs: Sequence[Sequence[Spec]]) -> Callable[..., None]:
        """A function that passes these, and the outputs that it is given, to `infer` or `run`."""
        kept: list[Any] = []

        def address(element: Any, items: Sequence[Any]) -> int:
            kept.append((element * len(items))(*items))
            return c.addressof(kept[-1])

        values = [
            Value(address(ELEMENTS[row.of], [element_of(row.of, item) for item in items]), len(items), True)
            if items is not None
            else Value()
            for row, items in zip(self.attributes, attributes, strict=True)
        ]
        given = [Items(address(Tensor, [self.tensor_of(spec) for spec in specs]), len(specs)) for specs in inputs]

        def call(function: Any, outputs: Any, *context: int | None) -> None:
            error = c.create_string_buffer(1024)
            arguments = (*context, address(Value, values), address(Items, given), outputs, error)
            if status := function(c.addressof(self.op), *arguments):
                raise Fault(error.value.decode(errors="replace"), status)

        return call

    def infer(self, attributes: Attributes, inputs: Sequence[Sequence[Spec]], symbols: Any = None) -> list[list[Spec]]:
        """The tensors of each output. With an opc_symbols, a size below -1 is one of those."""
        call, rooms = self.caller(attributes, inputs), (Items * len(self.outputs))()
        host = None if symbols is None else c.addressof(symbols)
        if any(output.flags & LIST for output in self.outputs):
            unknown = [[spec._replace(shape=None) if host else spec for spec in specs] for specs in inputs]
            # Without room, it counts the tensors.
            self.caller(attributes, unknown)(self.library.infer_symbolic, rooms, host and c.addressof(NO_SYMBOLS))
        for room, output in zip(rooms, self.outputs, strict=True):
            room.count = room.count if output.flags & LIST else 1
        infos = [(TensorInfo * room.count)() for room in rooms]
        for room, items in zip(rooms, infos, strict=True):
            room.items = c.addressof(items)
        call(self.library.infer_symbolic, rooms, host)
        return [[spec_of(info) for info in items] for items in infos]

    def run_blank(
        self,
        attributes: Attributes,
        inputs: Sequence[Sequence[Spec]],
        counts: Sequence[int],
        device: tuple[int, int],
        context: Any,
    ) -> None:
        """The context allocates the outputs, of which `counts` has the lengths."""
        tensors = [(Tensor * count)(*[Tensor(device=device)] * count) for count in counts]
        outputs = (Items * len(counts))(*(Items(c.addressof(group), len(group)) for group in tensors))
        self.caller(attributes, inputs)(self.library.run, outputs, c.addressof(context))

    def tensor_of(self, spec: Spec) -> Any:
        shape, dtype = shape_of(spec.shape), self.library.types[spec.type].dtype
        return Tensor(c.cast(spec.data, pointer), spec.device, shape.ndim, dtype, shape.sizes)


def spec_of(info: Any) -> Spec:
    return Spec(
        info.type, None if info.ndim < 0 else [None if size == -1 else size for size in info.shape[: info.ndim]]
    )
