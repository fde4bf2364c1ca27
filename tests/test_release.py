"""What worked with release 0.1 works today. The files in released/ are from that release, and are never edited."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from packages import build, results_in

from support import ROOT, opc

HERE = ROOT / "tests" / "released"
EXAMPLES = HERE / "examples"
f32, i64 = np.float32, np.int64
LN3 = np.log(3)

# The function, its inputs and attributes, and then its outputs.
CALLS = [
    ("rms_norm", [f32([1, -7]), f32([6, 12])], {"eps": 11}, [[1, -14]]),
    ("add_rms_norm", [f32([3, -3]), f32([-2, -4]), f32([6, 12])], {"eps": 11}, [[1, -14], [1, -7]]),
    ("layer_norm", [f32([2, 8]), f32([5, 10]), f32([1, 1])], {"eps": 16}, [[-2, 7]]),
    ("embedding", [f32([[1, 2], [3, 4]]), i64([1, 0, 1])], {}, [[[3, 4], [1, 2], [3, 4]]]),
    ("softmax", [f32([[0, 1], [LN3, 1]])], {"axis": 0}, [[[0.25, 0.5], [0.75, 0.5]]]),
    ("masked_softmax", [f32([0, 9, 2 * LN3]), np.bool_([1, 0, 1])], {"scale": 0.5}, [[0.25, 0, 0.75]]),
    ("cross_entropy", [f32([[0, LN3], [1, 2]]), i64([0, -100])], {}, [[np.log(4), 0]]),
    ("cross_entropy_grad", [f32([0, LN3]), np.array(0), np.array(2, f32)], {}, [[-1.5, 1.5]]),
    ("swi_glu", [f32([LN3, 4])], {}, [[3 * LN3]]),
    ("rotary", [f32([5, 10]), np.array(1), f32([[1], [0.6]]), f32([[0], [0.8]])], {}, [[-5, 10]]),
    ("max_pool", [f32([[1, 5, 2, 0], [3, 4, -1, 1]])[..., None]], {}, [[[[5], [2]]]]),
    ("quantize_int8", [f32([254, -20.5])], {}, [[127, -10], 2]),
    ("quantize_float8", [f32([896, -6])], {}, [[448, -3], 2]),
]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """One package of them all, with the floats cut down to float32 and one gradient, so that it builds quickly."""
    text = "".join(path.read_text("utf-8") for path in sorted(EXAMPLES.glob("*.op")))
    text = re.sub(r"^import .*|^@grad$(?!\nop CrossEntropy)|\brms_norm\.|b?float16 \| ", "", text, flags=re.MULTILINE)
    source = tmp_path_factory.mktemp("released") / "released_examples.op"
    source.write_text(f"type Float = float32\n\n{text}", "utf-8")
    return build(source, "numpy")


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.op")), ids=lambda path: path.stem)
def test_an_example_passes_without_a_warning(path, tmp_path):
    opc("gen", path, "-Werror", "-o", tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "inputs", "attributes", "wanted"), CALLS, ids=[call[0] for call in CALLS])
def test_an_example_gives_its_values(examples, name, inputs, attributes, wanted):
    for result, value in zip(results_in(getattr(examples, name)(*inputs, **attributes)), wanted, strict=True):
        assert result.shape == np.shape(value)
        assert_allclose(result.astype(np.float64), value, rtol=1e-6)


@pytest.mark.slow
def test_the_examples_with_refs_update_them(examples):
    p, m, v = f32([10]), f32([0]), f32([0])
    examples.adam_w(p, m, v, f32([4]), step=1, rate=0.5, beta1=0.75, beta2=0.5, decay=0.25)
    assert_allclose([p, m, v], [[8.25], [1], [8]], rtol=1e-6)
    keys, values, new = np.zeros((2, 1, 1), f32), np.zeros((2, 1, 1), f32), f32([1, 2, 3]).reshape(3, 1, 1)
    examples.cache_write(new, -new, i64([1, 1, -1]), keys, values)
    assert (keys.ravel().tolist(), values.ravel().tolist()) == ([0, 2], [0, -2])


def test_a_c_caller_with_the_old_header_runs_the_old_hand_written_kernels(tmp_path):
    source, kernels = EXAMPLES / "handwritten" / "arrays.op", EXAMPLES / "handwritten" / "arrays_kernels.cc"
    opc("build", source, "--kernels", kernels, "-o", tmp_path, env={"CXXFLAGS": "-O0 -Wall -Wextra -Werror"})
    # Only DLPack's header comes from today's folder.
    flags = [f"-I{tmp_path}", f"-L{tmp_path}", "-larrays", f"-Wl,-rpath,{tmp_path}"]
    subprocess.run(["cc", "-std=c99", HERE / "c" / "caller.c", *flags, "-o", tmp_path / "caller"], check=True)
    assert subprocess.check_output([tmp_path / "caller"], text=True).splitlines() == [
        "rank 1: 1 0",
        "rank 2: 1 0",
        "1 Min: input has type float32, but must be int32, as T is",
        "rank 1: 3 1 2 0 5 4",
        "rank 2: 3 1 2 3 1 2 0 5 4 0 5 4",
        "0 float32 Min axes",
    ]


@pytest.mark.parametrize("baseline", sorted(HERE.glob("baselines/*.pbtxt")), ids=lambda path: path.stem)
def test_an_exported_baseline_is_compatible(baseline):
    [source] = EXAMPLES.rglob(f"{baseline.stem}.op")
    assert opc("compat", baseline, source, "--format", "json").stdout.count('"code"') == 0


def test_the_structs_of_the_c_interface_keep_their_layout(tmp_path):
    """Fields may be added at the end of those that say their own size. Nothing else may move."""
    text = "".join((HERE / "c" / "runtime" / name).read_text() for name in ("abi.h", "context.h"))
    measures = []
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", re.sub(r"/\*.*?\*/", "", text, flags=re.S), re.S):
        plain = re.sub(r"\(\*(\w+)\)\(.*?\);", r"\1;", body, flags=re.S)
        for field in re.findall(r"(\w+)(?:\[\w+\])?[,;]", plain):
            measures += [f"offsetof({name}, {field})", f"sizeof((({name}*)0)->{field})"]
        measures += [] if name in ("opc_context", "opc_library") else [f"sizeof({name})"]
    assert {"offsetof(opc_context, allocate_string)", "offsetof(opc_op, input_count)"} <= set(measures)
    lines = "".join(f'printf("{measure} %zu\\n", {measure});\n' for measure in measures)
    (tmp_path / "layout.c").write_text(f'#include <stdio.h>\n#include "runtime/abi.h"\nint main(void) {{\n{lines}}}\n')
    opc("gen", EXAMPLES / "softmax.op", "-o", tmp_path / "today")
    found = []
    for folder in (HERE / "c", tmp_path / "today"):
        flags = [f"-I{folder}", f"-I{tmp_path / 'today'}", f"-I{tmp_path / 'today' / 'runtime'}"]
        subprocess.run(["cc", tmp_path / "layout.c", *flags, "-o", tmp_path / "layout"], check=True)
        found.append(subprocess.check_output([tmp_path / "layout"], text=True).splitlines())
    assert found[0] == found[1]
