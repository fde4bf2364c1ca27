"""`opc bench`: its arguments, the data that it makes up, and its arithmetic. No test depends on speed."""

import json
import re

import pytest

from support import ROOT, opc

OPS = """
op Scale[T Float](x T[..., D], w T[D], gain T[]) (y T[..., D]) { y = x * w * gain }
op Lookup(table float32[V, D], token int8[...], keep bool[...]) (y float32[..., D]) {
    y = select(keep, table[token], 0)
}
op Divide(a, b int32[...]) (y int32[...]) { y = a / b }
op Beyond(table float32[V], token int64[...]) (y float32[...]) { y = table[token - 100] }
op Advance(table float32[V], ref at int64[...]) (y float32[...]) { y = table[at]; at = at + 1 }
op Outer(a float32[M], b float32[N]) (y float32[M, N]) { y = [a[i] * b[j] for i in M, j in N] }
"""
ARRAYS = ROOT / "tests" / "released" / "examples" / "handwritten" / "arrays.op"
KERNELS = ("--kernels", ARRAYS.with_name("arrays_kernels.cc"))
ENVIRONMENT = {"CXXFLAGS": "-O0", "OPC_ISA": "baseline", "OPC_NUM_THREADS": "1"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.op").write_text(OPS)


def bench(words, *more, file="a.op", status=0):
    done = opc("bench", file, *words.split(), *more, "--format", "json", env=ENVIRONMENT, status=status)
    report = json.loads(done.stdout)
    return report["bench"] if status == 0 else report["diagnostics"][0]


def shapes(tensors):
    return {tensor["name"]: tensor["shape"] for tensor in tensors}


def test_the_figures_agree():
    found = bench("Scale x=3x5x40 w=40 gain=2 T=bfloat16")
    assert (found["op"], found["isa"], found["threads"]) == ("Scale", "baseline", 1)
    assert found["inputs"] == [
        {"name": "x", "type": "bfloat16", "shape": [3, 5, 40], "made_up": "random from 0 to 1"},
        {"name": "w", "type": "bfloat16", "shape": [40], "made_up": "random from 0 to 1"},
        {"name": "gain", "type": "bfloat16", "shape": []},
    ]
    assert found["outputs"] == [{"name": "y", "type": "bfloat16", "shape": [3, 5, 40]}]
    assert found["bytes"] == 2 * (600 + 40 + 1 + 600)
    assert found["calls"] >= 5 and 0 < found["fastest_seconds"] <= found["seconds"]
    assert found["gb_per_second"] == pytest.approx(found["bytes"] / found["seconds"] / 1e9)
    assert found["share_of_memcpy"] == pytest.approx(found["gb_per_second"] / found["memcpy_gb_per_second"])


def test_the_text():
    text = opc("bench", "a.op", "Scale", "x=4x2", "w=[1,2]", "gain=0x10", "T=bfloat16", env=ENVIRONMENT).stdout
    assert re.fullmatch(
        r"Scale, baseline, 1 thread\n"
        r"input  x bfloat16\[4, 2\], random from 0 to 1\ninput  w bfloat16\[2\]\ninput  gain bfloat16\[\]\n"
        r"output y bfloat16\[4, 2\]\n"
        r"time   [\d.]+ [nµm]s per call, at best [\d.]+ [nµm]s\n"
        r"speed  [\d.]+ GB/s, \d+% of memcpy's [\d.]+ GB/s on 38 bytes\n",
        text,
    )


def test_integers_become_indices_or_divisors():
    found = bench("Lookup table=20x300 token=1000 keep=1000")
    assert [each["made_up"] for each in found["inputs"]] == ["random from 0 to 1", "random from 0 to 19", "random"]
    assert bench("Lookup table=300x2 token=9 keep=true")["inputs"][1]["made_up"] == "random from 0 to 127"
    assert bench("Divide a=100x4 b=100x4")["inputs"][1]["made_up"] == "random from 1 to 7"


def test_one_element_and_none():
    assert shapes(bench("Divide a=7 b=+7")["inputs"]) == {"a": [7], "b": []}
    found = bench("Divide a=0x8 b=0x8")
    assert (shapes(found["outputs"]), found["bytes"], found["share_of_memcpy"]) == ({"y": [0, 8]}, 0, None)


def test_a_ref_counts_twice_and_is_reset():
    found = bench("Advance table=17 at=[0,0]")
    assert found["bytes"] == 17 * 4 + 2 * 16 + 8
    assert found["calls"] > 0
    assert bench("Advance table=1 at=[0,0]", status=1)["code"] == "call-failed"


def test_a_hand_written_kernel_with_a_list():
    found = bench("Concat concat_dim=1 values=[4x2,4x3]", *KERNELS, file=ARRAYS)
    assert (found["isa"], found["bytes"]) == (None, 4 + 2 * 80)
    assert shapes(found["inputs"] + found["outputs"]) == {
        "concat_dim": [],
        "values.0": [4, 2],
        "values.1": [4, 3],
        "output": [4, 5],
    }
    refused = bench("Concat concat_dim=0 values=[2,2] T=string", *KERNELS, file=ARRAYS, status=1)
    assert refused["message"] == "values is of type string, which `opc bench` cannot time"


def test_made_up_data_is_blamed_only_if_it_is_at_fault():
    found = bench("Beyond table=8 token=4", status=1)
    assert found["code"] == "call-failed" and "token was made up: random from 0 to 7" in found["notes"]
    assert ".npy" in found["helps"][0]
    found = bench("Divide a=3 b=4", status=1)
    assert "does not broadcast" in found["message"] and found["notes"] == found["helps"] == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *[
            (shape, "expected a shape, such as 1024 or 64x1024")
            for shape in ("4x", "4xx4", "4X4", "4×4", "4x-1", "4x1.5")
        ],
        ("4x99999999999999999999", "the size 99999999999999999999 does not fit int64"),
        ("4294967296x4294967296", "a is too large: int32[4294967296, 4294967296] takes 7.38e+10 GB"),
    ],
)
def test_a_bad_shape(value, message):
    assert bench(f"Divide a={value} b=1", status=1)["message"] == message


def test_an_output_that_is_too_large():
    assert "there is no memory for its 16000000000000 bytes" in bench("Outer a=2000000 b=2000000", status=1)["message"]


def test_it_is_not_for_another_target():
    assert "leave out --target" in opc("bench", "a.op", "Divide", "a=1", "b=1", "--target", "mips", status=2).stderr


SLOW = """\
op Plain(x float32[..., D], w float32[D]) (y float32[..., D]) { y = x * w / sum(x) }
op Turned(x float32[M, N]) (y float32[N, M]) {
    y = [x[i, j] for j in N, i in M]
}
op Decay(x float32[L]) (y float32[L]) {
    var h float32
    for t in L {
        h = h * 0.5 + x[t]; y[t] = h
    }
}
op Kept(x float32[M, N]) (y float32[M, N]) {
    e := exp(x)
    y = e / sum(e)
}
"""


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Plain x=64x1024 w=1024", []),
        ("Turned x=64x64", [(3, "a gather: neighbouring steps do not read neighbouring elements of `x`")]),
        ("Decay x=4096", [(7, "not vectorised: each step needs the one before")]),
        ("Kept x=500x1000", [(12, "a temporary of 2.0 MB, `e`")]),
        ("Kept x=5x1000", []),
    ],
)
def test_it_says_why_a_call_is_slow(tmp_path, words, expected):
    (tmp_path / "a.op").write_text(SLOW)
    assert [(each["line"], each["message"]) for each in bench(words)["slow"]] == expected
