"""`--for numpy`, and what all Python packages share."""

import ast
import collections
import inspect
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
import weakref
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from packages import (
    CASES,
    FORMS,
    TINY,
    build,
    build_into,
    check_reloads,
    examples,
    flattened,
    flushing_to_zero,
    folder_of,
    function_for,
    python,
    requirements,
    results_in,
)

from support import ROOT, opc

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def forms():
    return build(FORMS, "numpy")


@pytest.fixture(scope="module")
def probe():
    return build(ROOT / "tests" / "interface" / "probe.op", "numpy")


def assert_same(array, wanted):
    assert (type(array), array.dtype, array.shape) == (np.ndarray, wanted.dtype, wanted.shape)
    assert_array_equal(array, wanted)


@slow
@pytest.mark.parametrize("name", CASES)
def test_example(name):
    if name == "quantize_float8":
        pytest.importorskip("ml_dtypes")
    case = CASES[name]()
    result = function_for(name, "numpy")(*case.inputs, **case.attributes)
    case.check(flattened(case.inputs[i] for i in case.refs) + results_in(result))


@slow
def test_every_example_has_a_case():
    assert [name for name in examples("numpy").__all__ if name.removesuffix("_grad") not in CASES] == []


def test_any_strides(forms):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    misaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
    field = np.array([(1j, 0), (2j, 0)], "complex64, float32")["f0"]
    for view in (x.T, x[::-1, ::2], np.broadcast_to(x[0], (3, 6)), x[:0], x.astype(">f4"), misaligned, field):
        assert_same(forms.shift(view, view), view + view)


def test_regular_inputs_are_not_copied(forms):
    x = np.ones((1024, 1024), np.float32)
    out = np.empty((512, 1024), np.float32)
    tracemalloc.start()
    forms.shift(x.T[::-2], np.broadcast_to(x[0], out.shape), out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000
    assert (out == 2).all()


def test_python_values_take_the_type_that_is_needed(forms):
    assert_same(forms.shift(np.int8([1]), 2), np.int8([3]))
    assert_same(forms.shift([[1], [2]], np.float32(0.5)), np.float32([[1.5], [2.5]]))
    assert_same(forms.shift(1, 0.5), np.array(1.5, np.float32))
    assert_same(forms.shift(1, 2, 3, T=np.complex64), np.array(6, np.complex64))
    assert_same(forms.shift([], []), np.float32([]))
    assert_same(forms.range(2, np.int32(5)), np.int32([2, 3, 4]))


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (TypeError, "Shift: by: it has type float64, but must be int8", (np.int8(1), 0.5)),
        (TypeError, "Shift: by has type float64, but must be float32", (np.float32(1), np.float64(1))),
        (TypeError, "Shift: x has type datetime64", (np.datetime64(1, "s"), np.float32(1))),
        (TypeError, "Shift: x must be an array, not NoneType", (None, 1)),
        (TypeError, "Shift: x has type string", (np.array(["a"]), np.int8(1))),
        (ValueError, "Shift: by: 128 does not fit int8", (np.int8(1), [1, 128])),
        (ValueError, f"Shift: by: {2**70} does not fit int8", (np.int8(1), 2**70)),
        (ValueError, "Shift: by: 1e.300 does not fit float32", (np.float32(1), 1e300)),
        (ValueError, "Shift: by: .*inhomogeneous", (np.float32(1), [[1], [1, 2]])),
        (ValueError, "Shift: .* does not broadcast", (np.float32([1, 2]), [1, 2, 3])),
    ],
)
def test_bad_inputs(forms, error, message, arguments):
    with pytest.raises(error, match=message):
        forms.shift(*arguments)


def test_masked_arrays_are_refused(forms):
    x, masked = np.float32([1, 2]), np.ma.array(np.float32([1, 2]), mask=[False, True])

    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return masked

    for call in [
        lambda: forms.shift(masked, x),
        lambda: forms.shift(x, [[masked]]),
        lambda: forms.shift(x, [1.0, np.ma.masked]),
        lambda: forms.shift(x, collections.deque([masked])),
        lambda: forms.shift(x, Wrapper()),
        lambda: forms.shift(x, x, out=masked),
        lambda: forms.bump(masked),
        lambda: forms.iota(n=np.ma.array(2, mask=True)),
        lambda: forms.float(x, l=np.ma.masked),
    ]:
        with pytest.raises(TypeError, match="a masked array would lose its mask"):
            call()
    assert_same(forms.shift(masked.filled(0), x.view(np.recarray)), np.float32([2, 2]))


def test_numbers_keep_their_subnormals(forms):
    with flushing_to_zero():
        results = forms.float(1e-40, l=1), forms.float(1, l=TINY), forms.float(1, l=1e-40)
    assert [result.tobytes() for result in results] == [TINY.tobytes()] * 3


def test_attributes(forms):
    x = np.float32([1, 2, 3])
    assert forms.pad(x).shape == (6,)
    assert forms.pad(x, steps=np.int64([0, 1, 0]), mode="narrow").shape == (1,)
    assert_same(forms.iota(n=np.int8(2)), np.int32([0, 1]))
    assert_same(forms.repeat(x, N=3, dims=[7, None])[2], x + 7)
    for error, message, attributes in [
        (TypeError, "n must be an integer, not float", {"n": 2.0}),
        (ValueError, f"must fit int64, from {-(2**63)} to {2**63 - 1}", {"n": 2**63}),
        (TypeError, "Q is float32, but must be int32 or bfloat16", {"n": 1, "Q": np.float32}),
        (TypeError, "Iota: Q: data type", {"n": 1, "Q": "nonsense"}),
        (ValueError, "no memory", {"n": 2**58}),
    ]:
        with pytest.raises(error, match=message):
            forms.iota(**attributes)


def test_small_kinds(forms):
    pytest.importorskip("ml_dtypes")
    for kind in ("float8_e4m3fnuz", "float8_e8m0fnu", "int4", "float4_e2m1fn"):
        y, same = forms.twice(np.float32([1, 2]).astype(kind))
        assert (y.dtype, y.tolist(), same.tolist()) == (kind, [2, 4], [1, 2])
    assert forms.twice([-8, 7], T="int4")[1].tolist() == [-8, 7]
    assert forms.twice(6.9, T="float4_e2m1fn")[1] == 6
    for value, kind in (8, "int4"), (7.0, "float4_e2m1fn"), (np.nan, "float4_e2m1fn"), (0.0, "float8_e8m0fnu"):
        with pytest.raises(ValueError, match=f"{value} does not fit {kind}"):
            forms.twice(value, T=kind)


def test_ml_dtypes_is_needed_only_for_its_types(forms):
    program = (
        "import sys; sys.modules['ml_dtypes'] = None; import forms; forms.iota(n=1); forms.iota(n=1, Q='bfloat16')"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=folder_of(forms), capture_output=True, text=True)
    assert "TypeError: Iota: y: NumPy has no bfloat16 without the package ml_dtypes" in done.stderr
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    assert_same(forms.iota(n=2, Q=bfloat16), np.array([0, 1], bfloat16))


def test_refs_and_out_are_written_in_place(forms):
    x, out = np.zeros(6, np.float32), np.ones(6, np.float32)
    assert forms.bump(x[::2], out=(view := out[1::2])) is view
    assert_array_equal([x, out], [[1, 0] * 3] * 2)
    assert forms.turn(z := np.complex64([1j]), 2) is None
    assert_array_equal(z, [4 + 2j])
    for error, message, ref in [
        (TypeError, "must be an array", [1.0]),
        (ValueError, "read-only", np.broadcast_to(x, (6,))),
        (ValueError, "byte order", x.astype(">f4")),
    ]:
        with pytest.raises(error, match=message):
            forms.bump(ref)
    for error, message, bad in [(ValueError, "overlap", x), (ValueError, "shape", out[1:]), (TypeError, "type", z)]:
        with pytest.raises(error, match=message):
            forms.bump(x, out=bad)
    assert_array_equal(x, [1, 0] * 3)


def test_no_reference_is_kept(forms):
    x = np.int32([1, 0])
    counts = sys.getrefcount(x), sys.getrefcount(x.dtype)
    result = weakref.ref(forms.name(x[:1]))
    for _ in range(100):
        with pytest.raises(ValueError, match="Name: .*zero"):
            forms.name(x)
    assert result() is None
    assert (sys.getrefcount(x), sys.getrefcount(x.dtype)) == counts


def test_another_thread_runs_during_a_kernel(forms):
    x = np.zeros(1 << 22, np.float32)
    seen_midway = False
    for _ in range(20):
        worker = threading.Thread(target=forms.bump, args=(x,))
        worker.start()
        while worker.is_alive():
            seen_midway |= len(set(x[[0, -1]].tolist())) == 2
        if seen_midway:
            break
    assert seen_midway


DAEMON = """
import sys, threading, time, numpy as np, forms
x, started = np.ones(1000, np.float32), threading.Event()
class Slow:
    def __array__(self, dtype=None, copy=None):
        time.sleep(0.001)
        return x
def work():
    while True:
        eval(sys.argv[1])
        started.set()
class Linger:  # keeps Python exiting until the threads have asked for the GIL
    def __del__(self, sleep=time.sleep):
        sleep(0.05)
sys.modules["linger"] = Linger()
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
started.wait()
"""


@pytest.mark.parametrize("call", ["forms.shift(x, x)", "forms.positive(x)", "forms.shift([1], Slow())"])
def test_python_exits_while_a_daemon_thread_is_in_an_op(forms, call):
    for _ in range(3):
        python(DAEMON, folder_of(forms), call, env={"PYTHONMALLOC": "debug"})


def test_names_and_docs(forms):
    assert forms.__doc__.endswith('docstring """ and then a line \\')
    assert inspect.getdoc(forms.shift).startswith("Shift adds to x.\n")
    assert "_rt_2: Ends in a backslash \\\n" in forms.lambda_.__doc__
    defaults = {name: each.default for name, each in inspect.signature(forms.lambda_).parameters.items()}
    assert list(defaults) == ["class_", "np", "out_2", "torch", "_rt_2", "NoneType", "seed", "out"]
    assert (defaults["_rt_2"], defaults["seed"]) == (-np.inf, 2**64 - 1)
    assert forms.lambda_(1, 2, 3, 4) == 10
    assert forms.float(2, l=3) == 6


@slow
def test_lists_strings_and_chosen_sizes(probe):
    values, total = probe.positive(np.int32([1, -2, 3]), out=(None, given := np.zeros((), np.int32)))
    assert_same(values, np.int32([1, 3]))
    assert total is given
    assert total == 4
    for strings in (["é", b"", "a\0", "b"], np.array(["é", "", "a\0", "b"], object)):
        parts, _ = probe.split(strings, N=2)
        assert [part.tolist() for part in parts] == [["é".encode(), b""], [b"a\0", b"b"]]
    assert [probe.split(np.int8([1]), N=1, T=T)[1] for T in (None, "qint8")] == [6, 11]
    assert [y.dtype for y in probe.identity([np.int8(1), [0.5], np.bool_(True)])] == [np.int8, np.float64, bool]
    assert probe.describe(sizes=[5], f="g").item().endswith(b"[5] [1, 0] [6, 7] [2, -1] dtype: DT_FLOAT g")
    with pytest.raises(NotImplementedError, match="Convert: not implemented"):
        probe.convert(np.float32([1]), To=np.int8)
    with pytest.raises(ValueError, match="oops"):
        probe.misbehave(how="throw")


@slow
@pytest.mark.skipif(not (find_spec("pip") and find_spec("wheel")), reason="needs pip and wheel")
def test_wheel_works_alone(forms, tmp_path):
    shutil.copytree(folder_of(forms), tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-build-isolation", "--no-deps", "--no-index"]
    subprocess.run([*pip, "-w", tmp_path, tmp_path / "source"], check=True)
    [wheel] = tmp_path.glob("forms-0.0.0-cp310-abi3-linux_*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    assert (tmp_path / "site" / "forms" / "py.typed").exists()
    metadata = (tmp_path / "site" / "forms-0.0.0.dist-info" / "METADATA").read_text()
    assert "Requires-Dist: numpy<3,>=1.24\n" in metadata
    program = "import forms; assert forms.shift(1, 2) == 3"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path / "site", env=os.environ | {"PATH": ""}, check=True)


@pytest.mark.parametrize("binding", ["numpy", "torch"])
def test_output_is_reproducible(binding, tmp_path):
    def files(folder):
        opc("gen", FORMS, "--for", binding, "-o", folder)
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert files(tmp_path / "a") == files(tmp_path / "b") == files(tmp_path / "a")


def test_a_users_files_are_kept(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project]\n")
    opc("gen", FORMS, "--for", "numpy", "-o", tmp_path)
    assert (tmp_path / "pyproject.toml").read_text() == "[project]\n"
    assert not (tmp_path / "setup.py").exists()
    (tmp_path / "forms" / "__init__.py").write_text("mine = 1\n")
    assert "was not generated by opc" in opc("gen", FORMS, "--for", "numpy", "-o", tmp_path, status=2).stderr


@pytest.mark.parametrize("name", ["pyproject.toml", "setup.py"])
def test_edits_to_the_project_are_kept(name, tmp_path):
    (other := tmp_path / "other.op").write_text(ADD)
    opc("gen", other, "--for", "numpy", "-o", tmp_path)
    opc("gen", FORMS, "--for", "numpy", "-o", tmp_path)
    assert '"forms"' in (tmp_path / name).read_text()
    (tmp_path / name).write_text(edited := (tmp_path / name).read_text() + "# mine\n")
    opc("gen", FORMS, "--for", "jax", "-o", tmp_path)
    assert (tmp_path / name).read_text() == edited


def test_a_binary_for_numpy_1_does_not_allow_2(forms, tmp_path):
    assert requirements(forms) == ["numpy>=1.24,<3"]
    (tmp_path / "numpy.py").write_text("__version__ = '1.26.4'\nget_include = str\n")
    probe = (ROOT / "runtime" / "python" / "probes" / "numpy_flags.py").read_text()
    assert python(probe, tmp_path).endswith("require numpy>=1.24,<2")


ADD = "op Add(a, b int32[]) (c int32[]) { c = a + b }\n"
MUL = "op Mul(a, b int32[]) (c int32[]) { c = a * b }\n"


def test_a_package_is_replaced_as_a_whole(tmp_path):
    source, package, program = tmp_path / "sums.op", tmp_path / "sums", "import sums; print(sums.add(3, 4))"
    source.write_text(ADD + MUL)
    build_into(tmp_path, source, "numpy")
    mine = {package / "extra.py": "a", package / "data" / "notes": "b", package / "_torch.py": "c"}
    for path, text in mine.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    (package / "link").symlink_to("nowhere")
    (package / "_jax.py").write_text("# Generated by opc for another binding")
    assert python(program, tmp_path) == "7"

    source.write_text(MUL + ADD)
    build_into(tmp_path, source, "numpy", status=2, env={"CXX": "false"})
    assert python(program, tmp_path) == "7"

    folders = package.stat().st_ino, (package / "data").stat().st_ino
    build_into(tmp_path, source, "numpy")
    assert python(program + "; print(sums.__all__)", tmp_path) == "7\n['mul', 'add']"
    assert package.stat().st_ino != folders[0]
    assert (package / "data").stat().st_ino == folders[1]
    assert {path: path.read_text() for path in mine} == mine
    assert os.readlink(package / "link") == "nowhere"
    assert not (package / "_jax.py").exists()
    assert not list(tmp_path.glob(".opc*"))


def test_a_folder_that_cannot_be_swapped_is_written_in_place(tmp_path):
    (source := tmp_path / "sums.op").write_text(ADD)
    opc("gen", source, "--for", "numpy", "-o", tmp_path)
    os.mkfifo(pipe := tmp_path / "sums" / "pipe")  # it cannot be copied
    source.write_text(MUL)
    opc("gen", source, "--for", "numpy", "-o", tmp_path)
    assert "def mul(" in (tmp_path / "sums" / "__init__.py").read_text()
    assert pipe.is_fifo()
    assert not list(tmp_path.glob(".opc*"))


def test_a_build_from_inside_the_package_keeps_the_working_directory(tmp_path):
    (package := tmp_path / "sums").mkdir()
    (package / "sums.op").write_text(ADD)
    before = package.stat().st_ino
    opc("gen", "sums.op", "--for", "numpy", "-o", "..", "--depfile", "deps.d", cwd=package)
    assert package.stat().st_ino == before
    assert "sums.op" in (package / "deps.d").read_text()
    assert "def add(" in (package / "__init__.py").read_text()


def test_the_folder_keeps_its_mode(tmp_path):
    (source := tmp_path / "sums.op").write_text(ADD)
    (package := tmp_path / "sums").mkdir()
    package.chmod(0o2770)
    opc("gen", source, "--for", "numpy", "-o", tmp_path)
    assert package.stat().st_mode & 0o7777 == 0o2770


def test_reloading(tmp_path):
    check_reloads("numpy", tmp_path, "2")


@pytest.mark.parametrize("stem", ["a\nb", "a\rb", "coding: x", "a coding=utf-7 +AAo-b", 'a"""\\', "a\\\nb", "a\udcffb"])
def test_a_files_name_stays_text(stem, tmp_path):
    (source := tmp_path / f"{stem}.op").write_text(f"package sums\n{ADD}op Stub(x int32[])\n")
    opc("gen", source, "--for", "torch", "-o", tmp_path / "odd")
    (source := tmp_path / "plain.op").write_text(f"package sums\n{ADD}op Stub(x int32[])\n")
    opc("gen", source, "--for", "torch", "-o", tmp_path / "plain")

    def code(folder):
        """The kinds of the Python's nodes, and the C++ without its comments."""
        modules = [ast.parse(path.read_bytes()) for path in sorted(folder.rglob("*.py"))]
        lines = [line for path in sorted(folder.glob("sums[._]*")) for line in path.read_text().splitlines()]
        assert not [line for line in lines if line.endswith("\\")]
        kept = [line for line in lines if not line.lstrip().startswith("//") and "fingerprint" not in line]
        return [type(node) for module in modules for node in ast.walk(module)], kept

    assert code(tmp_path / "odd") == code(tmp_path / "plain")


def test_a_depfile_cannot_name_a_line_break(tmp_path):
    (source := tmp_path / "a\nb.op").write_text(ADD)
    done = opc("gen", source, "-o", tmp_path, "--depfile", tmp_path / "d", status=2)
    assert "which has a line break" in done.stderr


def test_a_missing_interpreter_is_named(tmp_path):
    done = opc("build", FORMS, "--for", "numpy", "--python", "no-such-python", "-o", tmp_path, status=2)
    assert "cannot find no-such-python" in done.stderr


def test_what_pytorch_lacks_is_refused(tmp_path):
    done = opc("gen", ROOT / "tests" / "interface" / "probe.op", "--for", "torch", "-o", tmp_path / "out", status=1)
    assert "PyTorch cannot express Describe: it has no tensors of string" in done.stderr
    assert "PyTorch cannot express Describe: it has no attributes of type func" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_package_needs_kernels_for_the_cpu(tmp_path):
    done = opc("gen", FORMS, "--for", "numpy", "--device", "cuda", "-o", tmp_path / "out", status=2)
    assert "NumPy's arrays are on the CPU: add --device cpu" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["random", "numpy"])
def test_a_package_may_not_hide_a_module(name, tmp_path):
    source = tmp_path / f"{name}.op"
    source.write_text("op Twice(x float32[...]) (y float32[...]) { y = 2 * x }\n")
    done = opc("build", source, "--for", "numpy", "--python", sys.executable, "-o", tmp_path / "out", status=2)
    assert f"a package called {name} would hide that module" in done.stderr
