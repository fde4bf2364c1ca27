"""Runs of dimensions, lists of axes and `size` members, through the C interface. In a shape, -1 is unknown."""

import itertools

import abi
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_c_interface import HERE, QUICK, fault

from support import opc


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    out = tmp_path_factory.mktemp("shaped")
    opc("build", HERE / "shaped.op", "-o", out, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return abi.Library(out / "libshaped.so", "shaped")


def floats(*shape):
    return abi.tensor(np.float32([]), shape=list(shape), strides=None, data=None)


def integers(*shape):
    """Its values are unknown."""
    return abi.tensor(np.int64([]), shape=list(shape), strides=None, data=None)


def known(*values):
    return np.int64(values)


ANY_RANK = abi.tensor(np.float32([]), ndim=-1, data=None)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "shapes"),
    [
        ("Reshape", [floats(4, 6), known(-1, 8)], {}, [[3, 8]]),
        ("Reshape", [floats(-1, 6), known(-1, 3)], {}, [[-1, 3]]),
        ("Reshape", [floats(-1, 0), known(-1, 3)], {}, [[0, 3]]),
        ("Reshape", [ANY_RANK, known(2, 3)], {}, [[2, 3]]),
        ("Reshape", [floats(4, 6), integers(3)], {}, [[-1, -1, -1]]),
        ("Reshape", [floats(4, 6), integers(1)], {}, [[24]]),
        ("Reshape", [floats(4, 6), integers(-1)], {}, [None]),
        ("Reduce", [floats(2, -1, 4), known(-1)], {}, [[2, -1]]),
        ("Reduce", [floats(2, -1, 4), known(1, 0)], {"keep": True}, [[1, 1, 4]]),
        ("Reduce", [floats(2, 3, 4), integers(2)], {}, [[-1]]),
        ("Reduce", [floats(2, 3, 4), integers(3)], {"keep": True}, [[1, 1, 1]]),
        ("Reduce", [ANY_RANK, known(0)], {}, [None]),
        ("Concat", [[floats(2, -1), floats(3, 5)], 0], {}, [[5, 5]]),
        ("Concat", [[ANY_RANK, floats(3, 5)], -1], {}, [[3, -1]]),
        ("Concat", [[floats(2, 5), floats(3, 5)], integers()], {}, [[-1, -1]]),
        ("Tile", [floats(2, -1, -1), known(3, 2, 0)], {}, [[6, -1, 0]]),
        ("Tile", [ANY_RANK, integers(2)], {}, [[-1, -1]]),
        ("Halve", [floats(-1, 6), floats(2, -1), floats(-1, 3)], {}, [[-1, 3], [3, 4]]),
        ("Halve", [floats(5, -1), ANY_RANK, floats(3)], {}, [[5, -1], [4]]),
        ("Squeeze", [floats(1, 4, 1, 0)], {}, [[4, 0]]),
        ("Squeeze", [floats(1, -1)], {}, [None]),
        # Each sum goes on from the last: afresh they would take more steps than a call may.
        ("Cut", [floats(9), np.full(30000, 2)], {"N": 30000}, [[60000, 30002]]),
    ],
)
def test_inference_gives_what_follows(lib, op, inputs, attributes, shapes):
    assert [shape for [(_, shape)] in lib.infer(op, *inputs, **attributes)] == shapes


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Reshape", [floats(4, 6), known(-1, -1)], "only one size can be -1"),
        ("Reshape", [floats(4, 6), known(5, -1)], "the number of elements must stay the same"),
        ("Reshape", [floats(4), known(-2, -2)], "the run Out... of y has a negative size (Out = [-2, -2]"),
        ("Reshape", [floats(0), known(0, -1)], "division by zero"),
        ("Reshape", [floats(0), known(2**32, 2**32)], "a size overflows int64: 4294967296 * 4294967296"),
        ("Reshape", [floats(1), known(*[1] * 65)], "would have 65 sizes, but a rank is at most 64"),
        ("Reduce", [floats(2, 3), known(1, -1)], "axes names dimension 1 of x twice"),
        ("Reduce", [floats(2, 3), known(0, 2)], "axes[1] is 2, but x has rank 2"),
        ("Reduce", [floats(2), integers(2)], "has rank 2 or more, as axes has length 2"),
        ("Concat", [[floats(2**62), floats(2**62)], 0], "a size overflows int64"),
        ("Tile", [floats(4, 0), known(2**62, 1)], "a size overflows int64: 4 * 4611686018427387904"),
        ("Tile", [floats(2, 3), known(2)], "times has shape [1], but in [len(S)] its size 1 must be 2"),
        ("Halve", [floats(7), floats(), floats()], "its size 7 cannot be 2 * H"),
        ("Halve", [floats(6), floats(2, 3), floats(6)], "b has shape [6], but [S...] has rank 2, as S is [2, 3]"),
        ("Halve", [floats(6), floats(2, 3), floats(3, 2)], "its sizes [3, 2] must be [2, 3], as S is in w"),
    ],
)
def test_inference_finds_faults(lib, op, inputs, message):
    assert message in fault(lib.infer, op, *inputs)


def test_a_call_blames_a_vector_that_is_too_short(lib):
    assert "its size 1 must be 2" in fault(lib.run, "Tile", np.ones((2, 3), np.float32), known(2))


def test_sizes_may_be_of_a_small_kind(lib):
    def dims(*bits):
        return abi.tensor(np.uint8(bits), dtype=lib.table.types[lib.types["int4"]].dtype)

    assert lib.infer("Fill", dims(2, 7)) == [[("float32", [2, 7])]]
    assert "dims = [2, -1]" in fault(lib.infer, "Fill", dims(2, 15))


def test_a_stub_sees_a_run_as_one_dimension_and_can_ask_for_its_sizes(tmp_path):
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    opc("build", HERE / "told.op", "-o", tmp_path, "--kernels", HERE / "told_kernels.cc", env=QUICK)
    y, told = abi.Library(tmp_path / "libtold.so", "told").run("Stub", x, axes=[2, 0])
    assert_array_equal(y, x * 100 + np.arange(8).reshape(4, 1, 2).T)
    assert told.tolist() == [4, 2, 4, 2, 8, 4, 7, 8]


def test_every_order_of_axes_is_packed_and_unpacked(lib):
    x = np.arange(3 * 35 * 2 * 33, dtype=np.int16).reshape(3, 35, 2, 33)[:, ::-1]
    for perm in itertools.permutations(range(4)):
        out = np.empty(x.transpose(perm).shape[::-1], np.int16).T
        lib.run("Transpose", x, out=[out], perm=list(perm))
        assert_array_equal(out, x.transpose(perm))
