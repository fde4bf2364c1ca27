"""The C interface and the stubs, through one library that has every form of signature."""

import ctypes
import itertools
import subprocess

import abi
import numpy as np
import pytest
from abi import INVALID_ARGUMENT, KERNEL_FAILED, NOT_IMPLEMENTED, OUT_OF_MEMORY, WRONG_TYPE, Tensor, tensor
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

from support import ROOT, opc

HERE = ROOT / "tests" / "interface"
EXAMPLES = ROOT / "tests" / "released" / "examples" / "handwritten"
QUICK = {"CXXFLAGS": "-O0 -Wall -Wextra -Werror"}
f32, i32, i64 = np.float32, np.int32, np.int64


def ones(*shape, dtype=f32):
    return np.ones(shape, dtype)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("probe")
    opc("build", HERE / "probe.op", "-o", out, "--kernels", HERE / "probe_kernels.cc", env=QUICK)
    return out


@pytest.fixture(scope="module")
def lib(folder):
    return abi.Library(folder / "libprobe.so", "probe")


def fault(function, *args, status=INVALID_ARGUMENT, **options):
    """The message of a call that fails, without the op's name."""
    with pytest.raises(abi.Fault) as raised:
        function(*args, **options)
    name, message = str(raised.value).split(": ", 1)
    assert (raised.value.status, name) == (status, args[0]), message
    return message


def call_from_c(tmp_path, libraries, flags):
    """Builds the examples and, unless it is among `libraries`, the probe; then runs caller.c with both."""
    env = {"CXXFLAGS": flags}
    opc("build", EXAMPLES / "arrays.op", "-o", tmp_path, "--kernels", EXAMPLES / "arrays_kernels.cc", env=env)
    if libraries == tmp_path:
        opc("build", HERE / "probe.op", "-o", tmp_path, "--kernels", HERE / "probe_kernels.cc", env=env)
    command = ["cc", "-std=c99", "-pedantic", *flags.split(), HERE / "caller.c", "-o", tmp_path / "caller"]
    for place in (tmp_path, libraries):
        command += [f"-I{place}", f"-L{place}", f"-Wl,-rpath,{place}"]
    subprocess.run([*command, "-larrays", "-lprobe"], check=True)
    done = subprocess.run([tmp_path / "caller"], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("arrays running_sum\n", "", 0)


def test_a_c_program_calls_two_libraries(folder, tmp_path):
    call_from_c(tmp_path, folder, QUICK["CXXFLAGS"])


@pytest.mark.slow
def test_that_program_is_clean_under_sanitizers(tmp_path):
    call_from_c(tmp_path, tmp_path, "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all")


def test_only_the_interface_is_exported(folder, lib):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", folder / "libprobe.so"], text=True)
    roles = [role + form for role in ("defaults", "infer", "run") for form in ("", "_described")]
    functions = {f"probe_{op.symbol.decode()}_{role}" for op in lib.ops.values() for role in roles}
    assert {line.split()[-1] for line in listing.splitlines()} == functions | {"probe_ops"}


def test_the_tables_describe_the_ops(lib):
    assert (lib.table.size, lib.table.abi_version) == (ctypes.sizeof(abi.Table), 1)
    assert lib.ops["Scale"].doc == b"Scale is the only op with a body."
    assert lib.ops["Positive"].declaration == b"op Positive[T int32 | float16](x T[N]) (values T[?], total wide(T)[])"
    assert [x.flags for x in lib.ops["RunningSum"].inputs[:3]] == [8, 8 | 2, 32]
    assert [x.flags for x in lib.ops["Step"].inputs[:3]] == [8 | 4, 8, 0]
    assert lib.ops["Fill"].inputs[0].flags == 32
    assert (lib.types["float32"], lib.types["string"], lib.types["qint8"]) == (1, 7, 11)


X, W = ones(2, 3), ones(3)
BAD_INPUTS = [
    (ones(2, 3), ones(4), "w has shape [4], but in [D] its size 4 must be 3, as D is in x"),
    (ones(), W, "x has shape [], but [..., D] has rank 1 or more"),
    (X, X, "w has shape [2, 3], but [D] has rank 1"),
    (X, None, "the input w is missing"),
    (X, [W, W], "w takes one tensor, but has 2"),
    (
        tensor(X, device=2, device_id=1),
        W,
        "x is on device 1 of type CUDA, but the kernels run on the CPU; build them with --device cpu,cuda",
    ),
    (tensor(X, device=99), W, "x is on device 0 of type 99, but the kernels run on the CPU"),
    (tensor(X, data=None), W, "x has shape [2, 3], but its data is null"),
    (tensor(X, shape=None), W, "x has rank 2, but its shape is null"),
    (tensor(X, ndim=65), W, "x has rank 65, but a rank is from 0 to 64"),
    (tensor(X, ndim=-1), W, "x has rank -1, but a rank is from 0 to 64"),
    (tensor(X, shape=[-1, 3]), W, "x has shape [-1, 3], with a negative size"),
    (tensor(X, shape=[2**62, 3]), W, f"x has shape [{2**62}, 3], whose number of elements overflows"),
    (tensor(X, shape=[2**61, 3], strides=[0, 0]), W, f"y has shape [{2**61}, 3], whose size in bytes overflows"),
    (tensor(X, strides=[2**62, 1]), W, "do not fit in memory"),
    (tensor(X, strides=[-(2**63), 1]), W, "do not fit in memory"),
    (tensor(X, byte_offset=2**64 - 4), W, "do not fit in memory"),
    (tensor(X, byte_offset=2), W, "x is misaligned: the address of float32 data must be a multiple of 4"),
]


@pytest.mark.parametrize(("x", "w", "message"), BAD_INPUTS)
def test_a_bad_input_is_named(lib, x, w, message):
    assert message in fault(lib.run, "Scale", x, w, None)


def test_a_wrong_type_has_a_status_of_its_own(lib):
    def message(*inputs, **options):
        return fault(lib.run, "Scale", *inputs, status=WRONG_TYPE, **options)

    assert message(ones(3, dtype=np.int8), W, None) == "x has type int8, but must be int32 or float32"
    assert message(X, ones(3, dtype=i32), None) == "w has type int32, but must be float32, as T is"
    assert message(X, W, None, T="int32") == "x has type float32, but must be int32, as T is"
    assert message(X, W, None, T=99) == "T is the unknown type 99, but must be int32 or float32"
    assert message(X, W, None, out=[ones(2, 3, dtype=i32)]) == "y has type int32, but must be float32, as T is"
    assert "(DLPack code 2, 32 bits, 4 lanes)" in message(tensor(X, dtype=abi.Dtype(2, 32, 4)), W, None)


def test_the_kernel_is_chosen_by_types_and_optional_inputs(lib):
    w = ones(3, dtype=i32)
    assert_array_equal(lib.run("Scale", w, w, None, factor=-3)[0], [-3] * 3)
    assert_array_equal(lib.run("Scale", W, W, W)[0], [2] * 3)
    assert fault(lib.run, "Scale", w, w, w) == "an integer takes no bias"


def test_a_combination_without_a_kernel(lib, monkeypatch):
    op = abi.Op.from_buffer_copy(lib.ops["Scale"])
    kernels = abi.array(ctypes.c_size_t, (ctypes.c_size_t * 7).from_address(op.kernels))
    kernels[4] = 1  # variantCount: only the first, for float32 without a bias, is left
    op.kernels = ctypes.addressof(kernels)
    monkeypatch.setitem(lib.ops, "Scale", op)
    assert (
        fault(lib.run, "Scale", W, W, W, status=WRONG_TYPE) == "the library has no kernel for T = float32, bias != nil"
    )


def test_an_output_can_have_the_batch_of_one_input(lib, monkeypatch):
    op = abi.Op.from_buffer_copy(lib.ops["RunningSum"])
    op.outputs = ctypes.pointer(abi.Argument.from_buffer_copy(op.outputs[0]))
    op.outputs[0].batch_of = 0
    monkeypatch.setitem(lib.ops, "RunningSum", op)
    assert lib.infer("RunningSum", ones(1, 3), ones(5, 2), i64(-1)) == [[("float32", [1, 3])]]


def test_null_strides_offsets_and_empty_tensors(lib):
    x = np.arange(8, dtype=f32)
    view = tensor(x, shape=[2, 3], strides=None, byte_offset=8)
    assert_array_equal(lib.run("Scale", view, W, None)[0], [[2, 3, 4], [5, 6, 7]])
    empty = tensor(ones(0), data=None)
    assert lib.run("Scale", tensor(ones(2, 0), data=None), empty, empty)[0].shape == (2, 0)


def test_a_given_output_is_checked_before_anything_is_written(lib):
    y = ones(3, 2) * 7
    assert fault(lib.run, "Scale", X, W, None, out=[y]) == "y has shape [3, 2], but must have [2, 3]"
    assert (y == 7).all()
    lib.run("Scale", X, W, None, out=[y.T])
    assert (y == 1).all()


def test_batches_broadcast_but_a_ref_does_not(lib):
    rate = f32(1)
    lib.run("Step", ones(2, 3), ones(3), rate)
    assert fault(lib.run, "Step", ones(2, 3), ones(2), rate) == (
        "the batch [2] of g does not broadcast with the batch [2, 3] of p"
    )
    for p in (ones(3), ones(1, 3)):
        assert "needs [2, 3]: a ref is never broadcast" in fault(lib.run, "Step", p, ones(2, 3), rate)
    tall, wide = np.broadcast_to(f32(0), (2**40, 1, 1)), np.broadcast_to(f32(0), 2**40)
    assert "overflows" in fault(lib.run, "RunningSum", tall, wide, i64(-1))


def test_an_axis_moves_the_dimension(lib):
    x = np.arange(24, dtype=f32).reshape(2, 3, 4)
    for axis in range(-3, 3):
        assert_array_equal(lib.run("RunningSum", x, None, i64(axis))[0], x.cumsum(axis))
    assert_array_equal(lib.run("RunningSum", x, f32([[1], [2]]), i64(1))[0], x.cumsum(1) + f32([[[1]], [[2]]]))
    assert fault(lib.run, "RunningSum", x, None, i64(3)) == "axis is 3, but x has rank 3, so it must be from -3 to 2"


def bytes_of(view, base):
    """The offset of every byte of every element."""
    first = view.ctypes.data - base.ctypes.data
    starts = (first + int(np.dot(index, view.strides)) for index in np.ndindex(view.shape))
    return [start + i for start in starts for i in range(view.itemsize)]


def test_overlap_is_exact(lib):
    rng, base, verdicts = np.random.default_rng(1), np.zeros(512, np.float64), []

    def view(dtype):
        shape = rng.integers(1, 5, rng.integers(1, 4))
        steps = rng.integers(-14, 15, len(shape)) * np.dtype(dtype).itemsize
        return as_strided(base[250 + rng.integers(8) :].view(dtype)[rng.integers(3) :], shape, steps)

    for _ in range(600):
        a, b, r = view(np.uint8), view(np.float64), view(f32)
        written = bytes_of(r, base)
        clashes = [len(set(written)) < len(written), *(not set(written).isdisjoint(bytes_of(x, base)) for x in (a, b))]
        verdicts.append(next(itertools.compress(["overlaps itself", "overlaps a", "overlaps b"], clashes), None))
        if verdicts[-1] is None:
            lib.run("Touch", a, b, r)
        else:
            assert verdicts[-1] in fault(lib.run, "Touch", a, b, r)
    assert min(map(verdicts.count, set(verdicts))) > 30 and len(set(verdicts)) == 4


def test_large_views_of_one_array_may_be_written(lib):
    x, line, rate = np.zeros((2000, 4002), f32), np.zeros(24_000_000, f32), f32(1)
    for p, g in [(x[:, :2001], x[:, 2001:]), (x[:, ::2], x[::-1, 1::2]), (line[::4][:4_000_000], line[1::6])]:
        lib.run("Step", p, g, rate)
    assert fault(lib.run, "Step", x[:, :2002], x[:, 2000:], rate) == "p is written, but overlaps g"
    assert fault(lib.run, "Scale", X, W, None, out=[X]) == "y is written, but overlaps x"


def test_inference_needs_only_the_data_that_sizes_depend_on(lib):
    def without_data(x):
        return tensor(np.asarray(x), data=None, device=2)

    pair = without_data(ones(2))
    assert lib.infer("Step", pair, pair, without_data(f32(0))) == []
    assert "the rate must be positive" in fault(lib.infer, "Step", pair, pair, f32(0))
    assert lib.infer("Fill", i32(5), pair) == [[("float32", [5, 3])]]
    assert lib.infer("Fill", without_data(i32(5)), pair) == [[("float32", [-1, 3])]]
    assert "n is too large" in fault(lib.infer, "Fill", i32(100), pair)
    assert "-1" in fault(lib.infer, "Fill", i32(-1), pair)
    assert fault(lib.infer, "Fill", i32(1), W) == "pair has shape [3], but in [2] its size 3 must be 2"
    assert lib.infer("RunningSum", X, None, without_data(i64(0))) == [[("float32", [2, 3])]]


def test_inference_carries_unknown_sizes(lib):
    assert lib.infer("Scale", tensor(X, shape=[-1, -1]), W, None) == [[("float32", [-1, 3])]]
    assert lib.infer("Scale", tensor(X, ndim=-1), W, None) == [[("float32", None)]]
    x = tensor(X, shape=[-1, -1, 5, -1])
    assert lib.infer("RunningSum", x, tensor(X, shape=[4, 1, -1]), i64(3)) == [[("float32", [4, -1, 5, -1])]]
    assert lib.infer("Positive", ones(3, dtype=np.float16)) == [[("float16", [-1])], [("float32", [])]]


def test_the_kernel_chooses_a_size(lib):
    x = np.float16([2, -1, 60000, 60000])
    values, total = lib.run("Positive", x)
    assert (values.tolist(), total, total.dtype) == ([2, 60000, 60000], 120002, f32)
    lib.run("Positive", x, out=[mine := ones(3, dtype=np.float16), Tensor()])
    assert_array_equal(mine, values)
    assert fault(lib.run, "Positive", x, out=[mine[:2], Tensor()]) == "values has shape [2], but must have [3]"


def test_the_host_lends_memory_and_threads(lib):
    made, tasks = [], []

    def allocate(user, output, item, type, ndim, shape, size):
        made.append(np.zeros(shape[:ndim], f32))
        assert (user, output, item, type, size) == (5, 0, 0, lib.types["float32"], made[-1].nbytes)
        return made[-1].ctypes.data

    def parallel_for(user, count, task, closure):
        tasks.extend(task(closure, i) for i in range(count))

    context = abi.Context(ctypes.sizeof(abi.Context), 5, parallel_for=abi.ParallelFor(parallel_for), threads=2)
    context.allocate_output = abi.AllocateOutput(allocate)
    lib.run("RunningSum", ones(3, 2), None, i64(1), context=context)
    assert made[0].tolist() == [[1, 2]] * 3 and len(tasks) == 2

    context.size = abi.Context.allocate_output.offset  # a host that knows fewer fields
    lib.run("RunningSum", X, None, i64(1), context=context)
    assert len(made) == 1
    context.size = 0
    assert "size is 0" in fault(lib.run, "RunningSum", X, None, i64(1), context=context)
    context = abi.Context(ctypes.sizeof(abi.Context), allocate_output=abi.AllocateOutput(lambda *_: None))
    assert "no memory for its 24 bytes" in fault(lib.run, "Scale", X, W, None, context=context, status=OUT_OF_MEMORY)


def test_an_allocated_output_has_strides(lib):
    blank = abi.tensors(Tensor())
    lib.call(lib.table.run, "Scale", [ones(5, 2, 3), W, None], abi.items([blank]), {}, None)
    assert (blank[0].shape[:3], blank[0].strides and blank[0].strides[:3]) == ([5, 2, 3], [6, 3, 1])


@pytest.mark.parametrize(
    ("op", "inputs", "options"), [("Fill", [i32(2), ones(2)], {}), ("Misbehave", [], {"how": "idle"})]
)
def test_what_a_hand_written_kernel_leaves_unwritten_is_zero(lib, op, inputs, options):
    perturb, libc = -6, ctypes.CDLL(None)  # with M_PERTURB, malloc fills what it gives
    libc.mallopt(perturb, 0x55)
    try:
        [allocated] = lib.run(op, *inputs, **options)
    finally:
        libc.mallopt(perturb, 0)
    rows, columns = allocated.shape
    lent, given = ones(rows, columns), ones(rows, 2 * columns)
    allocator = abi.AllocateOutput(lambda *_: lent.ctypes.data)
    lib.run(op, *inputs, **options, context=abi.Context(ctypes.sizeof(abi.Context), allocate_output=allocator))
    lib.run(op, *inputs, **options, out=[given[:, ::-2]])
    assert allocated.tolist() == lent.tolist() == [[0] * columns] * rows
    assert given.tolist() == [[1, 0] * columns] * rows


def test_types_that_look_alike_are_named(lib):
    def split(x, **attributes):
        *parts, type = lib.run("Split", x, out=[[Tensor(), Tensor()], Tensor()], N=2, **attributes)
        return [part.tolist() for part in parts], type

    x = np.int8([1, 2, 3, 4])
    assert split(x) == ([[1, 2], [3, 4]], lib.types["int8"])
    assert split(x, T="qint8") == ([[1, 2], [3, 4]], lib.types["qint8"])
    handles = tensor(np.uintp([8, 16]), dtype=lib.table.types[lib.types["variant"]].dtype)
    assert split(handles) == ([[8], [16]], lib.types["resource"])
    assert split(handles, T="variant") == ([[8], [16]], lib.types["variant"])
    assert fault(lib.run, "Split", x, N=2) == "parts is a list of 1, but N asks for 2"
    assert fault(lib.run, "Split", x) == "N has no default, and is not given"


def test_a_small_kind_has_a_byte_for_each_element(lib):
    x = np.uint8([1, 15])
    wanted = {"float8_e4m3fnuz": 11, "float8_e8m0fnu": 14, "int4": 128, "uint4": 129, "float4_e2m1fn": 145}
    for name, code in wanted.items():
        assert bytes(lib.table.types[lib.types[name]].dtype) == bytes(abi.Dtype(code, 8, 1))

    def identity(code, bits, **attributes):
        return lib.infer("Identity", [tensor(x, dtype=abi.Dtype(code, bits, 1))], **attributes)

    assert identity(129, 8) == identity(3, 8, Ts=["uint4"]) != identity(128, 8)
    for code, bits in (1, 4), (1, 8), (128, 8):
        with pytest.raises(abi.Fault, match="must be uint4"):
            identity(code, bits, Ts=["uint4"])


def test_a_list_of_types(lib):
    xs = [np.arange(6, dtype=np.int16).reshape(2, 3).T, np.complex128([1j])] * 200
    for x, y in zip(xs, lib.run("Identity", xs, out=[[Tensor() for _ in xs]]), strict=True):
        assert_array_equal(x, y, strict=True)
    assert lib.infer("Identity", xs[:2]) == [[("int16", None), ("complex128", None)]]
    assert "xs[1] has type complex128" in fault(lib.infer, "Identity", xs[:2], Ts=["int16"] * 2, status=WRONG_TYPE)


def test_a_second_type_parameter_of_any_type_is_known_at_run_time(lib):
    assert_array_equal(lib.run("Convert", i32([1, 2]), To="float16")[0], np.float16([1, 2]), strict=True)
    assert fault(lib.run, "Convert", i32([1]), To="bool", status=NOT_IMPLEMENTED) == "not implemented"


def test_every_class_of_attribute_reaches_the_kernel(lib):
    assert lib.run("Describe") == [
        [b"1 7 18446744073709551615 0.500000 2.000000 3 some 1 [1, 2] [1, 0] [6, 7] [2, -1] dtype: DT_FLOAT name: 'f'"]
    ]
    given = {"flag": False, "small": 255, "tiny": 0.1, "rate": 0.1, "padding": "", "modes": ["x"], "flags": []}
    assert lib.run("Describe", **given)[0][0].startswith(
        b"0 255 18446744073709551615 0.099976 2.000000 3 none 0 [1, 2] []"
    )


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("small", 256, "small is 256, but must fit uint8, from 0 to 255"),
        ("small", [1, 2], "small takes one value, but has 2"),
        ("sizes", [1, -(2**31) - 1], "sizes[1] is -2147483649, but must fit int32, from -2147483648 to 2147483647"),
        ("sizes", [], "sizes has length 0, but needs at least 1"),
        ("tiny", 1e5, "tiny is 100000, but must fit float16, from -65504 to 65504"),
        ("z", (0, 1e39), "z is complex(0, 1e+39), but must fit complex64, from -3.4028235e+38 to 3.4028235e+38"),
        ("rate", 0.09, "rate is 0.09, but must be at least 0.1"),
        ("rate", np.nan, "rate is nan, but must be at least 0.1"),
        ("padding", "same", 'padding is "same", but must be "SAME", "VALID" or ""'),
        ("modes", ["x", "z"], 'modes[1] is "z", but must be "x" or "y"'),
    ],
)
def test_a_bad_attribute_is_named(lib, attribute, value, message):
    assert fault(lib.run, "Describe", **{attribute: value}) == message


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        ("throw", KERNEL_FAILED, "the kernel threw an exception: oops"),
        ("throw_int", KERNEL_FAILED, "the kernel threw an exception"),
        ("task", KERNEL_FAILED, "the kernel threw an exception: in a task"),
        ("forget", KERNEL_FAILED, "the kernel did not allocate y"),
        ("twice", KERNEL_FAILED, "the kernel allocated y twice"),
        ("rank", KERNEL_FAILED, "the kernel gave y the shape [1, 3], but it is declared [?, 2]"),
        ("fail", INVALID_ARGUMENT, "100% [1, 2]"),
        ("huge", OUT_OF_MEMORY, f"y has shape [{2**58}, 2], and there is no memory for its {2**61} bytes"),
    ],
)
def test_a_kernel_that_fails_leaves_its_output_blank(lib, how, status, message):
    blank = abi.tensors(Tensor())
    with pytest.raises(abi.Fault) as raised:
        lib.call(lib.table.run, "Misbehave", [], abi.items([blank]), {"how": how}, None)
    assert (raised.value.status, str(raised.value)) == (status, "Misbehave: " + message)
    assert blank[0].data is None and blank[0].dtype.bits == 0
