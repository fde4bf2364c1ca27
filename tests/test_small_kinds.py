"""The small kinds against ml_dtypes: at run time on each device, as constants, and at the edges of a library."""

import json

import numpy as np
import pytest
import simulated
from numpy.testing import assert_array_equal
from processor import SUPPORTED

from support import opc

ml_dtypes = pytest.importorskip("ml_dtypes")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = [
    *("float8_e4m3fnuz", "float8_e4m3b11fnuz", "float8_e5m2fnuz"),
    *("float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", "float8_e8m0fnu"),
]
INTEGERS = ["int4", "uint4"]
KINDS = FLOATS + INTEGERS
QUICKLY = {"CXXFLAGS": "-O0 -Wall -Wextra -Werror"}


def width(kind):
    return 4 if kind in INTEGERS else ml_dtypes.finfo(kind).bits


def every_pattern(kind):
    return np.arange(2 ** width(kind), dtype=np.uint8).view(kind)


def boundaries(kind):
    """Each finite value, each tie, the tie above the highest, and the floats on either side of all these."""
    values = np.unique(np.abs(every_pattern(kind).astype(np.float64)))
    values = values[np.isfinite(values)]
    values = np.append(values, 2.0 ** ml_dtypes.finfo(kind).maxexp)
    points = np.concatenate([values, (values[:-1] + values[1:]) / 2]).astype(np.float32)
    points = np.concatenate([points, *(np.nextafter(points, np.float32(end)) for end in (0, np.inf))])
    return np.concatenate([points, -points])


def library(folder):
    """One op, so that there is one kernel to compile."""
    outputs = [f"single_{k}, whole_{k} {k}[N], wide_{k} float32[256], bits_{k} uint8[256]" for k in KINDS]
    lines = []
    for kind in KINDS:
        carrier = "uint4" if width(kind) == 4 else "uint8"
        lines += [
            f"single_{kind} = {kind}(x)",
            f"whole_{kind} = {kind}(n)",
            f"wide_{kind} = float32(in_{kind})",
            f"bits_{kind} = uint8(bitcast({carrier}, bitcast({kind}, {carrier}(byte))))",
        ]
    inputs = ", ".join(f"in_{kind} {kind}[256]" for kind in KINDS)
    body = "\n".join(lines)
    (folder / "small.op").write_text(
        f"op Convert(x float32[N], n int32[N], byte uint8[256], {inputs}) ({', '.join(outputs)}) {{\n{body}\n}}"
    )
    return folder / "small.op"


def target(name):
    marks = simulated.needs_cuda if name == "cuda" else [] if name == SUPPORTED[-1] else pytest.mark.slow
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize("where", [*map(target, SUPPORTED), target("cuda")])
def test_every_pattern_and_every_boundary(tmp_path, where):
    special = np.float32([0, np.inf, np.nan, 1e-45, 1e-39, 3e38, 7.9, 8, 15.9, 16])
    x = np.concatenate([special, -special, *map(boundaries, FLOATS)])
    n = np.resize(np.int32([*range(-600, 600), 57344, 61439, 61440, 3 << 20, 2**31 - 1, -(2**31)]), x.size)
    byte = np.arange(256, dtype=np.uint8)
    for name, array in {"x": x, "n": n, "byte": byte, "plain": byte.view("V1")}.items():
        np.save(tmp_path / f"{name}.npy", array)
    words = ["x=x.npy", "n=n.npy", "byte=byte.npy", *(f"in_{kind}=plain.npy:{kind}" for kind in KINDS)]
    device, env = ("cuda", simulated.environment()) if where == "cuda" else ("cpu", {"OPC_ISA": where})
    opc("run", library(tmp_path), "Convert", *words, "--device", device, "-o", "out", cwd=tmp_path, env=env | QUICKLY)
    found = {path.stem: np.load(path) for path in (tmp_path / "out").iterdir()}
    for kind in KINDS:
        low = byte % np.uint16(2 ** width(kind))  # the other bits of a byte are ignored
        # Like any integer, and unlike in ml_dtypes, a small one saturates where a float is beyond it.
        limits = ml_dtypes.iinfo(kind) if kind in INTEGERS else None
        single = (x.clip(limits.min, limits.max) if limits else x).astype(kind)
        assert_array_equal(found[f"single_{kind}"].view(np.uint8), single.view(np.uint8), kind)
        assert_array_equal(found[f"whole_{kind}"].view(np.uint8), n.astype(kind).view(np.uint8), kind)
        assert_array_equal(found[f"bits_{kind}"], low, kind)
        wide = every_pattern(kind)[low].astype(np.float32)
        assert_array_equal(found[f"wide_{kind}"], wide, kind)
        assert_array_equal(np.signbit(found[f"wide_{kind}"][wide == 0]), np.signbit(wide[wide == 0]), kind)


@pytest.mark.parametrize("kind", FLOATS)
def test_constants_round_as_ml_dtypes_does_or_do_not_fit(tmp_path, kind):
    limits = ml_dtypes.finfo(kind)
    x = boundaries(kind)
    x = x[np.isfinite(x)]
    rounded = x.astype(kind)
    fits = np.isfinite(rounded.astype(np.float32))
    if limits.bits < 8:  # it would saturate
        fits = np.abs(x) < (float(limits.max) + 2.0**limits.maxexp) / 2
    carrier = "uint4" if limits.bits == 4 else "uint8"
    lines = []
    for number, value, bits in zip(x.tolist(), rounded.astype(np.float64).tolist(), rounded.view("u1"), strict=True):
        made = f"{kind}({number.hex()})"
        same_bits = f" && bitcast({carrier}, {made}) == {bits} && bitcast({kind}, {bits}) == {made}" if value else ""
        lines.append(f"assert float64({made}) == {value.hex() if np.isfinite(value) else 0}{same_bits}")
    for ours, theirs in {"max": "max", "min": "min", "eps": "eps", "tiny": "smallest_normal", "bits": "bits"}.items():
        lines.append(f"assert {kind}.{ours} == {float(getattr(limits, theirs)).hex()}")
    # A file is checked only up to its hundredth error.
    refused = np.flatnonzero(~fits)
    wrong = set(refused[np.argsort(np.abs(x[refused]), kind="stable")[:30]])
    kept = [i for i in range(len(lines)) if i >= x.size or fits[i] or i in wrong]
    (tmp_path / "a.op").write_text("\n".join(lines[i] for i in kept))
    report = json.loads(opc("check", tmp_path / "a.op", "--format", "json", status=1).stdout)
    errors = {(kept[each["line"] - 1], each["code"]) for each in report["diagnostics"] if each["severity"] == "error"}
    assert errors == {(i, "constant-overflow") for i in wrong}


def test_literals_and_printing(tmp_path):
    (tmp_path / "a.op").write_text(
        "op Show(ref a int4[2], ref b uint4[2], ref c float4_e2m1fn[3], ref d float8_e4m3fnuz[3],"
        " ref e float8_e8m0fnu[2]) {\n a = a + 1; b = b + 1; c = c * 2; d = -d; e = e * 2 }"
    )
    good = {"a": "[-8,7]", "b": "[0,15]", "c": "[-0.0,0.7,-4]", "d": "[-0.0,nan,0.5]", "e": "[nan,3.1]"}

    def run(status, **values):
        words = (f"{name}={value}" for name, value in (good | values).items())
        return opc("run", tmp_path / "a.op", "Show", *words, status=status, env=QUICKLY | {"OPC_ISA": "baseline"})

    assert run(0).stdout.splitlines() == [
        "a int4[2] = [-7, -8]",
        "b uint4[2] = [1, 0]",
        "c float4_e2m1fn[3] = [-0, 1, -6]",
        "d float8_e4m3fnuz[3] = [0, nan, -0.5]",
        "e float8_e8m0fnu[2] = [nan, 8]",
    ]
    errors = run(1, a="[8,0]", b="[-1,0]", c="[nan,0,0]", d="[inf,0,0]", e="[0,1]").stderr
    for misfit in ("8", "int4"), ("-1", "uint4"), ("nan", "float4"), ("inf", "float8_e4m3fnuz"), ("0", "float8_e8m0"):
        assert "{} does not fit {}".format(*misfit) in errors


def test_a_weak_value_must_fit(tmp_path):
    (tmp_path / "a.op").write_text(
        "op Fill() (a int4[], b float4_e2m1fn[], c float8_e8m0fnu[]) {\n"
        "attr i int64 = -8; attr f float64 = 6.9; attr p int64 = 1\n a = i; b = f; c = p }"
    )
    env = QUICKLY | {"OPC_ISA": "baseline"}
    assert opc("run", tmp_path / "a.op", "Fill", env=env).stdout.split()[3::4] == ["-8", "6", "1"]
    for value, kind in ("i=8", "int4"), ("f=-7", "float4_e2m1fn"), ("p=0", "float8_e8m0fnu"):
        assert f"does not fit {kind}" in opc("run", tmp_path / "a.op", "Fill", value, status=1, env=env).stderr


def test_a_scale_has_no_gradient(tmp_path):
    (tmp_path / "a.op").write_text(
        "@grad op Scale(x float4_e2m1fn[...], scale float8_e8m0fnu[...]) (y float32[...], same float8_e8m0fnu[...]) {\n"
        "y = x * bitcast(float8_e8m0fnu, bitcast(uint8, scale) + 1); same = scale }"
    )
    words = ["x=[1,2]", "scale=[0.25,4]", "d_y=[3,-0.5]"]
    done = opc("run", tmp_path / "a.op", "ScaleGrad", *words, env=QUICKLY | {"OPC_ISA": "baseline"})
    assert done.stdout == "d_x float4_e2m1fn[2] = [1.5, -4]\n"


def test_an_op_def_holds_only_the_kinds_of_tensorflow(tmp_path):
    source = tmp_path / "a.op"
    source.write_text("op A[T int4 | float4_e2m1fn](x T)\nop B[T any](x T)")
    done = opc("export", source)
    assert "cannot hold float4_e2m1fn in the set of T" in done.stderr
    assert [word for word in done.stdout.split() if word.startswith("DT_")] == ["DT_INT4"]
    for head in "A(x K)", "A[T K](x T)", "A[T int8 | K = K](x T)":
        source.write_text("op " + head.replace("K", "float8_e8m0fnu"))
        assert "TensorFlow has no float8_e8m0fnu" in opc("export", source, status=1).stderr


@pytest.mark.parametrize(
    ("binding", "lacking"),
    [("jax", KINDS[3:6] + INTEGERS), ("torch", [KINDS[1], *KINDS[3:6], *INTEGERS]), ("tensorflow", KINDS[3:7])],
)
def test_a_binding_refuses_what_its_framework_lacks(tmp_path, binding, lacking):
    (tmp_path / "a.op").write_text("".join(f"op A{i}(x {kind}[])\n" for i, kind in enumerate(KINDS)))
    done = opc("gen", tmp_path / "a.op", "--for", binding, "-o", tmp_path, "--format", "json", status=1)
    reasons = [each["message"].split(": ")[1] for each in json.loads(done.stdout)["diagnostics"]]
    assert reasons == [f"it has no tensors of {kind}{' with one in each byte' * (width(kind) < 8)}" for kind in lacking]
