"""Lowering keeps a body's meaning, fuses it, and proves what it can."""

import re

import numpy as np
import pytest
from abi import Fault, Functions
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, opc

rng = np.random.default_rng(0)
i32 = np.int32


@pytest.fixture
def lowered(tmp_path):
    """Gives the IR of the one op in a source text."""

    def lower(source):
        (tmp_path / "case.op").write_text(source)
        return opc("gen", tmp_path / "case.op", "-o", tmp_path / "out", env={"OPC_DUMP_IR": "1"}).stderr

    return lower


def row_op(body, size="D", members=""):
    return f"op F(x float32[..., D]) (y float32[..., {size}]) {{\n{members}\n{body}\n}}\n"


@pytest.mark.parametrize(
    ("body", "temporaries"),
    [
        ("e := exp(x - max(x)); y = e / sum(e)", ["e"]),
        ("c := x - mean(x); y = c * rsqrt(mean(c * c))", []),
        ("e := exp(x); y = e * [e[i] for i in D]", []),
        ("e := exp(x); y = e * [e[D - 1 - i] for i in D]", ["e"]),
        ("s := [sum(x * x[i]) for i in D]; y = [sum(s[j] * x[i] for j in D) for i in D]", ["kept"]),
        ("e := exp(x); y = [e[D - 1 - i] for i in D]", []),
        ("e := exp(x); y = [e[i / 2] for i in D]", ["e"]),
    ],
)
def test_only_costly_values_that_are_needed_twice_are_kept(lowered, body, temporaries):
    assert re.findall(r"temporary (\w+)", lowered(row_op(body))) == temporaries


def test_outputs_of_one_shape_share_a_stage(lowered):
    ir = lowered("op F(ref p float32[D], g float32[D]) (a, b float32[D]) { a = exp(g); b = a * p; p = p - b }")
    assert (ir.count("stage over"), ir.count("exp("), ir.count("temporary")) == (1, 1, 0)


@pytest.mark.parametrize(
    ("index", "size"),
    [
        ("i + D / 2", "D / 2"),
        ("2 * i + 1", "D / 2"),
        ("D - 1 - i", "D"),
        ("i % D", "3 * D"),
        ("min(i + 1, D - 1)", "D"),
        ("clamp(int64(x[i]), 0, D - 1)", "D"),
        ("select(i < D / 2, i + D / 2, i - D / 2)", "D"),
        ("i + k", "D - k"),
        ("i * k + 1", "D / k"),
    ],
)
def test_indices_are_not_checked_for_each_element(lowered, index, size):
    stages = lowered(row_op(f"y = [x[{index}] for i in {size}]", size, "attr k int64 >= 1")).partition("stage over")[2]
    assert "x[" in stages and " or 0" not in stages and "fault" not in stages


@pytest.mark.parametrize(
    ("element", "checked"),
    [
        ("select(i > 0, x[i - 1], 0)", False),
        ("select(i < D / 2, x[i + D / 2], x[i - D / 2])", False),
        ("sum(x[i + j] for j in k if i + j < D)", False),
        ("select(i + k < D, x[i + k], 0)", True),  # i + k may wrap
        ("select(i > 0, x[i - 2], 0)", True),
    ],
)
def test_guards_remove_the_checks_that_they_cover(lowered, element, checked):
    ir = lowered(row_op(f"y = [{element} for i in D]", members="attr k int64 >= 1"))
    assert ("fault" in ir) == checked and " or 0" in ir


def test_a_discarded_index_cannot_make_a_loop_endless(tmp_path):
    (tmp_path / "case.op").write_text("""op F(x int32[D], at int64[]) (y int32[]) {
        prefix := [sum(x[k] * k for k in i + 1) for i in D]
        y = select(at < D, prefix[at], -1)
    }""")
    assert opc("run", tmp_path / "case.op", "F", "x=[1,2]", f"at={2**62}", timeout=300).stdout.endswith("= -1\n")


def chain(template, count):
    return "".join(template.format(i=i, next=i + 1) + "\n" for i in range(count))


N = 5_000
LONG = {
    "flat": row_op("y = " + " + ".join(["x"] * N)),
    "builders": row_op("v0 := x\n" + chain("v{next} := [v{i}[i] + 1 for i in D]", N) + f"y = v{N}"),
    "funcs": chain("func f{i}(x float32) float32 {{ return f{next}(x) + 1 }}", N)
    + f"func f{N}(x float32) float32 {{ return x }}\n"
    + row_op("y = f0(x)"),
    "faults": "op F(v0 int32[...]) (y int32[...]) {\n"
    + chain("v{next} := select(v{i} > {i}, 7 / (v{i} - 9), v0)", N // 20)
    + f"y = v{N // 20}\n}}",
    "stencils": row_op(
        "v0 := x\n" + chain("v{next} := [v{i}[i / 2] + v{i}[D - 1 - i] for i in D]", 200) + "y = v200",
    ),
    "reductions": row_op("v0 := x\n" + chain("v{next} := v{i} - mean(v{i})", 500) + "y = v500"),
}


@pytest.mark.parametrize("name", LONG)
def test_long_bodies_stay_in_proportion(lowered, name):
    assert lowered(LONG[name]).count("\n") < 2 * len(LONG[name])


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowering")
    opc("build", ROOT / "tests" / "ops" / "lowering.op", "-o", folder)
    return Functions(folder / "liblowering.so", "lowering")


def faults(words):
    return pytest.raises(Fault, match=re.escape(words))


@pytest.mark.slow
class TestAgainstNumPy:
    def test_discarded_faults_do_not_count(self, ops):
        a, b = i32([6, 0, 8]), i32([3, 0, 0])
        assert_array_equal(ops.GuardedBinding(a, b, [True, False, False]), [2, 0, 0])
        with faults("integer division by zero: b is 0"):
            ops.GuardedBinding(a, b, [True, False, True])
        assert_array_equal(ops.ShortCircuit(i32([1, 0]), i32([-5, 0, 1, 100])), [True, True, False, False])
        with faults("index 99 is out of range for dimension 0 of x, whose size is 2"):
            ops.ShortCircuit(i32([1, 0]), i32([0, 99]))

    def test_a_temporary_faults_only_where_it_is_read(self, ops):
        a, b = i32([6, 7, 8]), i32([3, 0, 2])
        assert_array_equal(ops.PickQuotients(a, b, i32([2, 0])), [6, 4])
        with faults("b is 0"):
            ops.PickQuotients(a, b, i32([2, 1]))
        with faults("index 3 is out of range for dimension 0 of q"):
            ops.PickQuotients(a, b, i32([3]))

    def test_faults_in_reductions(self, ops):
        a, b = i32([[6, 0], [4, 4]]), i32([[2, 0], [0, 1]])
        assert_array_equal(ops.FilteredSum(a, b, [True, False]), [3, -1])
        with faults("b is 0"):
            ops.FilteredSum(a, b, [True, True])
        assert_array_equal(ops.ScaleByTotal(a[0], b[0], [False, False]), [0, 0])
        with faults("b is 0"):
            ops.ScaleByTotal(a[0], b[0], [False, True])
        assert_array_equal(ops.FirstPositive(i32([[0, -1, 5, 9]])), [2])
        with faults("argmin of nothing"):
            ops.FirstPositive(i32([[1, 1], [0, -1]]))

    def test_empty_loops_read_nothing(self, ops):
        assert ops.Spread(i32([]), np.int64(0)).shape == (0,)
        with faults("index 0 is out of range for dimension 0 of x, whose size is 0"):
            ops.Spread(i32([]), np.int64(1))
        assert ops.Strided(i32([]), count=0, start=-9).shape == ops.Tile(i32([])).shape == (0,)

    def test_affine_indices_are_checked_at_both_ends(self, ops):
        x = np.arange(7, dtype=i32)
        assert_array_equal(ops.Strided(x, count=3, start=6, step=-3), [6, 3, 0])
        assert_array_equal(ops.Strided(x, count=1, start=2, step=2**63 - 1), [2])
        for words, step in (("index -2", -2), ("index 8", 3), ("overflowing", 2**63 - 1), ("overflowing", -(2**63))):
            with faults(words):
                ops.Strided(x, count=3, start=2, step=step)

    def test_a_value_wraps_though_it_is_also_a_discarded_size(self, ops):
        assert ops.SizeOrValue(np.int64(1), n=2**32 + 1) == 2**33 + 1
        with faults("a size overflows int64"):
            ops.SizeOrValue(np.int64(1), n=2**32 + 1, counts=True)

    def test_a_stable_form_keeps_the_order_of_factors(self, ops):
        x, a, b = np.float32([[-80, 80], [1e30, 1e-30], [1e30, 1e30]])
        assert_allclose(ops.ScaledSigmoid(x, a, b), [1e60 * np.exp(-80.0), 1], rtol=1e-6)

    def test_a_power_in_a_size_never_wraps(self, ops):
        for base, exponent, size in [(2, 3, 4), (-2, 63, 9), (3, 39, 9), (-1, 2**62, 0), (0, 0, 0), (2**62, 1, 9)]:
            assert ops.Power(np.int64(base), np.int64(exponent)) == size
        for base, exponent in [(2, 63), (2, 64), (2, 200), (3, 40), (2**32, 2), (-2, 64)]:
            with faults(f"a size overflows int64: pow({base}, {exponent})"):
                ops.Power(np.int64(base), np.int64(exponent))

    def test_sizes_never_wrap(self, ops):
        assert_array_equal(ops.Tile(i32([1, 2, 3, 4])), np.tile([1, 2, 3, 4], 2))
        with faults(f"a size overflows int64: 4 * {2**62}, from D and times"):
            ops.Tile(i32([1, 2, 3, 4]), times=2**62)
        with faults("the size D * times of y is -2, which is negative (D = 2, times = -1)"):
            ops.Tile(i32([1, 2]), times=-1)
        assert_array_equal(ops.Count(i32([2, 3]), n=4), [8, 12])
        with faults("is -1, which is negative"):
            ops.Count(i32([2]), n=-1)

    def test_weak_values_must_fit(self, ops):
        assert_array_equal(ops.Number(np.zeros(128, np.int8), bias=-128), np.arange(128) - 128)
        with faults("i = 128 does not fit int8"):
            ops.Number(np.zeros(129, np.int8))
        with faults("bias = 128 does not fit int8"):
            ops.Number(np.zeros(1, np.int8), bias=128)

        with faults("on = 300 does not fit int8"):
            ops.Mark([False, True], on=300)

    def test_a_discarded_loop_does_not_run(self, ops):
        x, huge = i32([1, 2, 3]), 2**62
        assert_array_equal(ops.PrefixOrNothing(x, np.int64([2, huge, 3])), [3, -1, 6])
        small, other, has_four = ops.SquaresBelow(np.int64([3, huge, 200]), np.int64([4, 3, 2]))
        assert_array_equal(small, [5, -1, -1])
        assert_array_equal(has_four, [True, False, False])
        assert_array_equal(other, [14, 10, 2])  # a sum that is also used outside its guard runs in full

    def test_shifts_and_lists(self, ops):
        with faults("negative shift count: count is -3"):
            ops.Shift(i32([1, 1]), i32([40, -3]))
        assert_array_equal(ops.Weighted(i32([2]), weights=[0, 5]), [10])
        with faults("index 1 is out of range for dimension 0 of weights, whose size is 1"):
            ops.Weighted(i32([2]), weights=[5])

    def test_requirement_of_a_callee(self, ops):
        assert ops.MaybeHalve(np.ones((3, 4), i32), True) == 12
        assert ops.MaybeHalve(np.ones((3, 1), i32), False) == -1
        with faults("in Halve: {D} must be even (D = 1)"):  # though its result has no element
            ops.MaybeHalve(np.ones((3, 1), i32), True)

    def test_fusion_keeps_indexes_apart(self, ops):
        def centre(x):
            return np.exp(x - x.mean(-1, keepdims=True)) / np.exp(x).sum(-1, keepdims=True)

        x = rng.standard_normal((19, 19))
        wanted = centre(x) @ centre(centre(x).T).T + x.max(1) - np.minimum.accumulate(x).diagonal()[:, None]
        assert_allclose(ops.Square(x), wanted, atol=1e-12)
        a, before, after = np.tanh(x[0]), np.r_[0, :18], np.r_[1:19, 18]
        b = a[before] + a[after]
        c = np.sin(b[before]) * b[::-1]
        assert_allclose(ops.Smooth(x[0]), c + c.sum(), atol=1e-12)

    def test_refs_read_as_they_were(self, ops):
        a, b, total = (rng.integers(-9, 9, shape, i32) for shape in ((3, 70), (3, 70), 3))
        wanted = [b[:, ::-1] + total[:, None], a - b.sum(1, keepdims=True), a.sum(1), a[:, 0].copy()]
        for found, expected in zip([a, b, total, ops.Exchange(a, b, total)], wanted, strict=True):
            assert_array_equal(found, expected)
        counts = i32([10, 20])
        assert_array_equal(ops.Bump(i32([1, 1, 0]), counts), [20, 20, 10])
        assert_array_equal(counts, [11, 22])
        table = i32([[1, 2], [3, 4]])
        ops.MoveRow(i32(0), i32(1), table)
        assert_array_equal(table, [[103, 104], [1, 2]])
        with faults("index 2"):
            ops.MoveRow(i32(2), i32(1), table)
        assert_array_equal(table, [[103, 104], [1, 2]])

    def test_every_reader_of_a_value_sees_the_earlier_statements(self, ops):
        filled, queue = i32([0, 0]), np.zeros((2, 3), i32)
        assert_array_equal(ops.TwoPlaces(i32([0, 1]), i32([0, 0]), filled, queue), [[0, 0], [1, 2]])
        assert (filled.tolist(), queue.tolist()) == ([3, 1], [[0, 1, 1], [0, 0, 0]])
        with faults("index 1 is out of range for dimension 1 of queue, whose size is 1"):
            ops.TwoPlaces(i32([0]), i32([0]), i32([0]), i32([[0]]))
        rows, links = i32([[1, 2]]), i32([1, 9])
        ops.TwoRows(i32([0]), i32([0]), rows)
        ops.Chase(i32([0]), links)
        assert (rows.tolist(), links.tolist()) == ([[47, 44]], [0, 10])

    def test_updates_of_a_shared_ref_accumulate_in_batch_order(self, ops):
        degree = i32([0, 0, 0])
        ops.Edges(i32([0, 0, 2]), i32([1, 0, 2]), degree)
        assert_array_equal(degree, [3, 1, 2])
        counts, rows, kept = i32([0]), i32([[0, 0]]), i32([0])
        ops.Twice(i32([0, 0, 0]), i32([1, 1, 0]), counts, rows, kept)
        assert (counts.tolist(), rows.tolist(), kept.tolist()) == ([23], [[6, 6]], [3])
        filled, queue = i32([0, 1]), np.zeros((2, 2), i32)
        assert_array_equal(ops.Route(i32([0, 1, 0, 1, 0]), i32([5, 6, 7, 8, 9]), filled, queue), [0, 1, 1, 2, 2])
        assert (filled.tolist(), queue.tolist()) == ([2, 2], [[5, 7], [0, 6]])
        best, previous = i32([1, 0]), i32([0, 0])
        ops.Best(i32([0, 0, 1, 0]), i32([7, 3, 2, 5]), best, previous)
        assert (best.tolist(), previous.tolist()) == ([7, 2], [1, 1])  # best[0] is another part
        u, v = rng.integers(0, 3, (2, 12), i32)
        x, rows = rng.integers(-9, 9, (12, 37), i32), rng.integers(-9, 9, (3, 37), i32)
        wanted = rows.copy()
        for k in range(12):
            wanted[u[k]] = 2 * wanted[u[k]] + x[k]
            wanted[v[k]] = wanted[v[k], ::-1] + wanted[v[k]].sum(dtype=i32)
        ops.Mix(u, v, x, rows)
        assert_array_equal(rows, wanted)

    def test_integer_sums_are_carried_in_64_bits(self, ops):
        assert ops.Carried(np.uint8([200, 100])) == [-100, 10_000, 150, 300, 1000, 100, 300, 150, 255]
        assert ops.Wrapped(np.uint8([200, 100])) == [244, 44, 0, 211, 44]
        top, all_ones = 2**31 - 1, 2**32 - 1
        wanted = [top, top, 2 * all_ones * 2_000_000_000 % 1001, float(all_ones**2)]
        assert ops.Large(i32([top] * 2), np.uint32([all_ones] * 2)) == wanted


def test_an_accumulating_ref_is_not_copied(lowered):
    signature = "op F(id int64[...], g float32[..., D], ref table float32[V, D])"
    assert "snapshot" not in lowered(signature + "{ table[id] = table[id] / sum(table[id]) + g }")
    assert "snapshot" in lowered(signature + "{ table[id] = table[0] + g }")


def test_a_sum_that_only_wraps_stays_narrow(lowered):
    assert "convert" not in lowered("op F(x int8[..., D]) (y int8[...]) { y = sum(x) }")
