"""`opc run`: values on the command line, .npy files, and what it prints."""

import io
import json
import math
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

HERE = ROOT / "tests" / "interface"
VALUES = HERE / "values.op"
PROBE = (HERE / "probe.op", "--kernels", HERE / "probe_kernels.cc")
# These tests are about getting values in and out, so the kernels need not be fast.
QUICK = {"CXXFLAGS": "-O0"}


def run(*args, file=(VALUES,), **options):
    return opc("run", file[0], *args, *file[1:], env=QUICK, **options)


def errors(*args, **options):
    found = json.loads(run(*args, "--format", "json", status=1, **options).stdout)["diagnostics"]
    return [f"{each['code']}: {each['message']}" for each in found]


def saved(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


def copied(tmp_path, contents, *args):
    (tmp_path / "x.npy").write_bytes(contents)
    assert run("Copy", "x=x.npy", *args, "-o", "out", cwd=tmp_path).stdout == ""
    return np.load(tmp_path / "out" / "y.npy")


@pytest.mark.parametrize(
    ("args", "printed"),
    [
        (["x=1"], "y float32[] = 1"),
        (["x=[0.1, -0.0, inf, -inf, nan, 1e-5,]"], "y float32[6] = [0.1, -0, inf, -inf, nan, 1e-05]"),
        (["x=[[1,20],[-3,4]]"], "y float32[2, 2] =\n[[ 1, 20],\n [-3,  4]]"),
        (["x=[[[1]],[[2]]]"], "y float32[2, 1, 1] =\n[[[1]],\n\n [[2]]]"),
        (["x=[[],[]]"], "y float32[2, 0] = []"),
        (["x=[Third, pow(2, 0.5), 0x10]"], "y float32[3] = [0.33333334, 1.4142135, 16]"),
        (["x=16777217"], "y float64[] = 16777217"),
        (["x=[true,False]"], "y bool[2] = [true, false]"),
        (["x=[1+2i, 3-4j]"], "y complex64[2] = [1+2i, 3-4i]"),
        # Rounded once: through a double, it would be a tie and go down.
        (["x=[1.00048828125000000001,-0.0,nan]", "T=float16"], "y float16[3] = [1.001, -0, nan]"),
        (["x=[-128,127]", "T=qint8"], "y qint8[2] = [-128, 127]"),
    ],
)
def test_literals(args, printed):
    assert run("Copy", *args).stdout == printed + "\n"


def test_the_type_comes_from_a_file_or_else_the_default(tmp_path):
    np.save(tmp_path / "b é.npy", np.float32([1, 2]))
    assert run("Sum", "a=1", "b=[1,2]", "c=nil").stdout == "y int32[2] = [2, 3]\n"
    assert run("Sum", "a=0.5", "b=b é.npy", "c=1", cwd=tmp_path).stdout == "y float32[2] = [2.5, 3.5]\n"
    assert errors("Sum", "a=1", "b=b é.npy", "T=int32", cwd=tmp_path) == [
        "argument-type: b é.npy holds float32, but b must be int32, as T is"
    ]


def test_attributes_and_refs(tmp_path):
    assert run("Pick", "count=5", "x=3", "by=2").stdout == "y float64[] = 6\ncount int64[] = 6\n"
    args = ("Pick", "count=5", "x=3", "by=-1/4", "mode=shift", "steps=[1,-7]", "flags={true}", "--format", "json")
    assert json.loads(run(*args).stdout)["outputs"] == [
        {"name": "y", "type": "float64", "shape": [], "values": [-2.75]},
        {"name": "count", "type": "int64", "shape": [], "values": [-2]},
    ]
    outputs = json.loads(run(*args, "-o", tmp_path).stdout)["outputs"]
    assert [np.load(output["file"]) for output in outputs] == [-2.75, -2]


def test_a_fraction_is_not_truncated():
    assert run("Copy", "x=[1/4, 7/2]").stdout == "y float32[2] = [0.25, 3.5]\n"


def test_json_has_every_value():
    done = run("Copy", "x=[[nan,-inf],[-0.0,0.1]]", "--format", "json")
    assert '"shape":[2,2],"values":["nan","-inf",-0.0,0.1]' in done.stdout


def test_a_large_tensor_is_summarised(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(7000, dtype=np.float32).reshape(7, 1000))
    lines = run("Copy", "x=x.npy", cwd=tmp_path).stdout.splitlines()
    assert len(lines) == 8 and lines[4] == " ...," and lines[7] == " [6000, 6001, 6002, ..., 6997, 6998, 6999]]"
    assert max(map(len, run("Copy", f"x={list(range(500))}").stdout.splitlines())) <= 100


@pytest.mark.parametrize(
    ("args", "error"),
    [
        (["Copy"], "invalid-argument: Copy needs a value for x"),
        (["Copy", "x=1", "x=2"], "invalid-argument: x is given twice"),
        (["Copy", "1"], "invalid-argument: expected name=VALUE"),
        (["Copy", "x="], "invalid-value: expected a value"),
        (["Copy", "x=[1,,2]"], "invalid-value: expected a value"),
        (["Copy", "x=1,2"], "invalid-value: expected the end of the value"),
        (["Copy", "x=[1,2"], "invalid-value: expected `]`"),
        (["Copy", "x=[1,[2]]"], "invalid-value: expected one element, like the first"),
        (["Copy", "x=" + "[" * 100_000], "invalid-value: a tensor has at most 64 dimensions"),
        (["Copy", "x=300", "T=int8"], "constant-overflow: 300 does not fit int8"),
        (["Copy", "x=nan", "T=int8"], "constant-overflow: nan does not fit int8"),
        (["Copy", "x=inf", "T=float8_e4m3fn"], "constant-overflow: inf does not fit float8_e4m3fn"),
        (["Copy", "x=1", "T=int"], "invalid-value: `int` is not a type that a tensor can hold"),
        (["Sum", "a=0.5", "b=1"], "invalid-value: 0.5 does not fit int32"),
        (["Sum", "a=[1,2]", "b=[1,2,3]"], "call-failed: Sum: the batch [3] of b does not broadcast"),
        (["Pick", "count=1", "x=1"], "invalid-argument: Pick needs a value for by"),
        (["Pick", "count=1", "x=1", "by=[1]"], "invalid-value: expected one float64, not a list"),
        (["Pick", "count=1", "x=1", "by=1", "steps=1"], "invalid-value: expected a list, such as [1]"),
        (["Pick", "count=1", "x=1", "by=1", "mode=up"], 'call-failed: Pick: mode is "up", but must be'),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_argument(args, error):
    (found,) = errors(*args)
    assert found.startswith(error)


def test_a_slip_gets_a_suggestion():
    for args, meant in [
        (["Cpoy"], "Copy"),
        (["copy"], "Copy"),
        (["Pick", "cuont=1"], "count"),
        (["Copy", "T=flaot32"], "float32"),
    ]:
        assert f"did you mean `{meant}`" in run(*args, status=1).stderr


def test_a_value_that_changes_is_warned_of():
    assert "1e-50 becomes zero in float32" in run("Copy", "x=1e-50", "T=float32").stderr
    assert "16777217 becomes 16777216" in run("Copy", "x=16777217", "T=float32", "-Werror", status=1).stderr


def test_a_missing_file():
    assert "cannot read absent.npy" in run("Copy", "x=absent.npy", status=2).stderr


CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "x", [CUBE, np.asfortranarray(CUBE), CUBE[0, 0, 1], CUBE[:, :0]], ids=["C", "F", "scalar", "empty"]
)
def test_npy_versions_and_layouts(tmp_path, version, x):
    for order in "<>":
        y = copied(tmp_path, saved(np.array(x, order + "f4"), version=version))
        assert_array_equal(y, np.array(x, np.float32), strict=True)


@pytest.mark.parametrize("dtype", ["?", ">f2", ">c8", "i1", ">u8"])
def test_npy_types(tmp_path, dtype):
    x = np.asfortranarray((CUBE * (1 + 2j) if "c" in dtype else CUBE).astype(dtype))
    assert_array_equal(copied(tmp_path, saved(x)), x.astype(x.dtype.newbyteorder("=")), strict=True)


def test_npy_of_ml_dtypes(tmp_path):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    x = np.float32([0.5, -3, 448])
    for name, args in [("bfloat16", []), ("float8_e4m3fn", ["T=float8_e4m3fn"]), ("float8_e5m2", ["T=float8_e5m2"])]:
        dtype = getattr(ml_dtypes, name)
        assert_array_equal(copied(tmp_path, saved(x.astype(dtype)), *args).view(dtype), x)


def test_npy_without_a_type_is_not_guessed(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(2, "V1"))
    assert "does not say whether it holds float8_e4m3fn or float8_e5m2" in errors("Copy", "x=x.npy", cwd=tmp_path)[0]
    np.save(tmp_path / "x.npy", np.zeros(2, "V2"))
    assert "argument-type" in errors("Copy", "x=x.npy", "T=float16", cwd=tmp_path)[0]


def test_npy_of_one_byte_needs_its_type_named(tmp_path):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    file = tmp_path / "a.op"
    file.write_text(
        "op Fixed(x float8_e4m3fn[...]) (y float32[...]) { y = x }\n"
        "op Either[T float8_e4m3fn | float32](x T[...]) (y float32[...]) { y = x }\n"
        "op Pair[T float8_e4m3fn | float8_e5m2](w, x T[...]) (y float32[...]) { y = w + x }\n"
    )
    here = {"file": (file,), "cwd": tmp_path}
    np.save(tmp_path / "w.npy", np.ones(2, ml_dtypes.float8_e5m2))
    for name in ["float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e4m3b11fnuz", "float8_e4m3", "float4_e2m1fn", "int4"]:
        np.save(tmp_path / "x.npy", np.ones(2, getattr(ml_dtypes, name)))
        for call in (["Fixed"], ["Either"], ["Pair", "w=w.npy"]):
            assert errors(*call, "x=x.npy", **here) == ["argument-type: x.npy does not say what type it holds"]
    assert "holds float8_e4m3fnuz, but x must be" in errors("Fixed", "x=x.npy:float8_e4m3fnuz", **here)[0]
    assert "holds float8_e5m2, but x must be" in errors("Fixed", "x=w.npy:float8_e4m3fn", **here)[0]
    np.save(tmp_path / "x.npy", np.array([1, -3], ml_dtypes.float8_e4m3fn))
    assert run("Fixed", "x=x.npy:float8_e4m3fn", **here).stdout == "y float32[2] = [1, -3]\n"


def test_an_output_replaces_no_input_but_its_own_ref(tmp_path):
    file = tmp_path / "a.op"
    file.write_text("op Step(x float32[], ref total float32[]) (y float32[]) { y = x + 1; total = total + x }")

    def step(*values, **options):
        return run("Step", *values, "-o", ".", file=(file,), cwd=tmp_path, **options)

    for name in ("y.npy", "total.npy"):
        np.save(tmp_path / name, np.float32(5))
    assert "the output ./y.npy is the input y.npy" in step("x=y.npy", "total=0", status=2).stderr
    step("x=1", "total=y.npy", status=2)
    assert np.load(tmp_path / "y.npy") == 5
    step("x=total.npy", "total=0", status=2)
    step("x=1", "total=total.npy")
    assert np.load(tmp_path / "total.npy") == 6
    (tmp_path / "total.npy").unlink()
    (tmp_path / "total.npy").symlink_to("y.npy")
    assert "are one file" in step("x=1", "total=10", status=2).stderr
    assert np.load(tmp_path / "y.npy") == 2


def with_header(header):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode()


def test_npy_from_other_writers(tmp_path):
    header = with_header('{"shape":(2L,),"fortran_order":False,"descr":"=f4"}\r\n')
    assert copied(tmp_path, header + np.float32([1, 2]).tobytes()).tolist() == [1, 2]


def zipped():
    np.savez(file := io.BytesIO(), x=CUBE)
    return file.getvalue()


BAD_FILES = {
    "is empty": b"",
    "is not a .npy file": b"1,2,3\n",
    "is a pickle": pickle.dumps(CUBE),
    "is a .npz": zipped(),
    "holds pickled Python objects": saved(np.array([None])),
    "holds a structured array": saved(np.zeros(1, "f4,i4")),
    "has the dtype '<M8[s]'": saved(np.zeros(1, "M8[s]")),
    "has the unknown format version 4.0": saved(CUBE).replace(b"NUMPY\1", b"NUMPY\4"),
    "is truncated: it has 191 of 192 bytes": saved(CUBE)[:-1],
    "is truncated, inside its header": saved(CUBE)[:60],
    "is truncated: it has 0 of 4000000000000": with_header(
        "{'descr':'<f4','fortran_order':False,'shape':(1000000000000,)}"
    ),
    "has a shape whose size overflows": with_header(f"{{'descr':'<f4','fortran_order':True,'shape':({2**62},4,0)}}"),
    "has a malformed header": with_header("{'descr':'<f4','shape':(-1,)}"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_npy_is_refused(tmp_path, fault):
    (tmp_path / "x.npy").write_bytes(BAD_FILES[fault])
    (found,) = errors("Copy", "x=x.npy", cwd=tmp_path)
    assert found.startswith(f"invalid-npy: x.npy {fault}")


def test_hand_written_kernels(tmp_path):
    np.save(tmp_path / "x.npy", np.array(["é", "", "b c", "d"]))
    done = run("Split", "x=x.npy", "N=2", file=PROBE, cwd=tmp_path)
    assert done.stdout == 'parts.0 string[2] = ["é", ""]\nparts.1 string[2] = ["b c", "d"]\ntype int32[] = 7\n'
    run("Split", 'x=[a,"b,\\n"]', "N=1", "T=string", "-o", tmp_path, file=PROBE)
    assert np.load(tmp_path / "parts.0.npy").tolist() == [b"a", b"b,\n"]
    done = run("Split", 'x=["a\\x00"]', "N=1", "T=string", "-o", tmp_path, file=PROBE, status=1)
    assert "a string of parts.0 ends in a zero byte" in done.stderr
    assert run("Identity", "xs=[[1,2],true]", file=PROBE).stdout == "ys.0 float32[2] = [1, 2]\nys.1 bool[] = true\n"
    done = run("Describe", "big=1<<63", "z=3i", "padding=", "types=[bool]", "dims=[?,4]", "f=g", file=PROBE)
    assert "9223372036854775808 0.500000 3.000000 3 none 1 [1, 2] [1, 0] [10] [-1, 4] dtype: DT_FLOAT g" in done.stdout


def test_a_kernel_that_crashes_is_reported():
    assert errors("Misbehave", "how=crash", file=PROBE) == ["call-failed: Misbehave: the kernel was killed: Aborted"]
    assert "wrote where it must not, in or near y" in errors("Misbehave", "how=stray", file=PROBE)[0]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["mips", "386", "arm64"])
def test_another_target(tmp_path, target):
    x = np.complex64([[1 + 2j, -3j]])
    assert_array_equal(copied(tmp_path, saved(x), "--target", target), x, strict=True)
    done = run("Pick", "count=1<<40", "x=3", "by=0.5", "mode=shift", "steps=[-2]", "--target", target)
    assert done.stdout == f"y float64[] = 3.5\ncount int64[] = {2**40 - 2}\n"
    done = run("Split", "x=[a,bc]", "N=1", "T=string", "--target", target, file=PROBE)
    assert done.stdout == 'parts.0 string[2] = ["a", "bc"]\ntype int32[] = 7\n'


def adam(p, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return {"p1": p - 1e-3 / (1 - 0.9**10) * m / (np.sqrt(v / (1 - 0.999**10)) + 1e-8), "m1": m, "v1": v}


def rms(x):
    return np.sqrt(np.mean(x * x, -1, keepdims=True) + 1e-5)


WORKLOADS = {
    "GeluTanh": lambda x: {"y": 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))},
    "GeluErf": lambda x: {"y": 0.5 * x * (1 + np.vectorize(math.erf)(x * np.sqrt(0.5)))},
    "Swiglu": lambda a, b: {"y": a / (1 + np.exp(-a)) * b},
    "BiasRelu": lambda x, bias: {"y": np.maximum(x + bias, 0)},
    "RMSNorm": lambda x, w: {"y": x / rms(x) * w},
    "LayerNorm": lambda x, w, bias: {"y": (c := x - x.mean(-1, keepdims=True)) / rms(c) * w + bias},
    "Softmax": lambda x: {"y": np.exp(x) / np.exp(x).sum(-1, keepdims=True)},
    "Argmax": lambda x: {"index": x.argmax(-1)},
    "Quantize": lambda x: {"q": np.clip(np.round(np.float32(x) / np.float32(0.03)) + 3, -128, 127)},
    "Div17": lambda x: {"y": np.trunc(x / 17)},
    "Adam": adam,
}


@pytest.mark.slow
@pytest.mark.parametrize("op", WORKLOADS)
def test_common_kernels_give_numpys_values(tmp_path, op):
    rng, reference, inputs = np.random.default_rng(0), WORKLOADS[op], {}
    for name in reference.__code__.co_varnames[: reference.__code__.co_argcount]:
        x = rng.standard_normal(259 if name in ("w", "bias") else (37, 259), np.float32) * 2
        x = (x * 1e8).astype(np.int32) if op == "Div17" else abs(x) if name == "v" else x
        np.save(tmp_path / f"{name}.npy", x)
        inputs[name] = x.astype(np.float64)
    opc("run", HERE / "workloads.op", op, *(f"{name}={name}.npy" for name in inputs), "-o", "out", cwd=tmp_path)
    for name, wanted in reference(**inputs).items():
        got = np.load(tmp_path / "out" / f"{name}.npy")
        assert got.shape == wanted.shape
        assert_allclose(got, wanted, rtol=1e-5 if got.dtype.kind == "f" else 0, atol=2e-6)


@pytest.mark.parametrize(
    ("variable", "value", "commands"),
    [("OPC_ISA", "AVX2", ("run", "test", "gen", "build")), ("OPC_NUM_THREADS", "two", ("run", "test"))],
)
def test_a_setting_that_kernels_would_ignore_is_refused(tmp_path, variable, value, commands):
    for command in commands:
        rest = {"run": ("Copy", "x=[1]"), "test": ()}.get(command, ("-o", tmp_path))
        assert f"${variable} is `{value}`" in opc(command, VALUES, *rest, env={variable: value}, status=2).stderr
