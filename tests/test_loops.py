"""Variables and loops against Python's own. The reference evaluator reads what the checker made of the statements, so
only these tests judge that. tests/ops/loops.op has the forms that `opc test` compares."""

import math

import numpy as np
import pytest
from abi import Fault, Functions
from numpy.testing import assert_allclose, assert_array_equal

from support import opc

pytestmark = pytest.mark.usefixtures("watchdog")

SOURCE = """
op Jumps(x int64[..., M, N]) (y, rows int64[...]) {
    var total, finished = 0, 0
    for i in M {
        if x[i, 0] == 0 { continue }
        for j in N {
            v := x[i, j]
            if v == 1 {
                continue
            } else if v == 2 {
                total *= 2
                if j > 2 { break }
                total += 1
            }
            total += v * (j + 1)
        }
        if total > 150 { break }
        finished += 1
    }
    y, rows = total, finished
}
op Order(x int64[N]) (y, was int64[N], at int64[]) {
    var h = x
    var i = 0
    old := h
    i, h[i] = 2, -1
    h[i], h[3] = h[3], h[i]
    h[1:] = h[:N - 1]
    for _ in i { i += 5 }
    y, was, at = h, old, i
}
op Scatter(x float32[K, 2], to int64[K]) (last, total float32[3, 2], columns float32[2, 3]) {
    var a, b float32[3, 2]
    var c float32[2, 3]
    a[to] = x
    b[to] += x
    c[:, to] -= transpose(x)
    last, total, columns = a, b, c
}
op Refs(to int64[..., K], ref own int64[..., 3], ref seen, highest int64[3]) (was int64[..., 3]) {
    own[0] = 10
    own[to[0]] += 1
    own[to] += 1
    seen[to] = seen[to] + 1
    for k in K { highest[to[k]] = max(highest[to[k]], sum(to) + k) }
    was = own + seen
}
func search(n, start int64) int64 {
    for a in n {
        for b in a {
            if a * a + b * b == n { return 100 * a + b + start }
        }
    }
    return -1
}
op Search(n int64[N]) (y int64[N]) { y = search(n, 0) }
func slow(n int64) int64 {
    var total = 0
    for k in n { total += 60 / (5 - k) }
    return total
}
op Discarded(n int64[N]) (y int64[N]) { y = select(n <= 5, slow(n), -1) }
op Unguarded(n int64[N]) (y int64[N]) { y = slow(n) }
op Skipped(n int64[...]) (y int64[...]) {
    var total = 0
    if n < 100 {
        for k in n { total += k }
    }
    y = total
}
@grad
op Prefix(x float32[L], n int64[]) (y float32[]) {
    var total float32 = 1
    for t in n { total *= x[t] }
    y = total
}
@grad
op Beyond(x float32[..., L], n int64[...]) (y float32[...]) {
    var total float32 = 1
    for t in n { total *= select(t < L, x[t], 2) }
    y = total
}
@grad
op Power(x float64[..., D], n int64[...]) (y float64[..., D]) {
    var p = x
    for _ in 2 {
        for t in n { p[t % D] *= x[t % D] }
    }
    y = p
}
@grad
op Halve(x float32[...]) (y float32[...]) {
    var h = x
    for _ in int64.max {
        if h < 2 { break }
        h = sqrt(h)
    }
    y = h
}
@grad
op Tokens(table float32[V], token int64[..., L], n int64[...]) (y float32[...]) {
    var total float32 = 1
    for t in n { total *= select(t < L, table[token[t]], 2) }
    y = total
}
func cubed(x float32) float32 {
    var p float32 = 1
    for _ in 3 { p *= x }
    return p
}
@grad
op Cubes(x float32[..., L], n int64[...]) (y float32[...]) { y = sum(cubed(x[t]) for t in n) + max(cubed(x[:n])) }
op Shift(x float32[N]) (y float32[N]) {
    var h = x
    for i in N - 2 { h[i + 1 : i + 3] = h[i : i + 2] }
    y = h
}
op Gathers(x float32[L], at int64[L, 2], from int64[L]) (y float32[L]) {
    costly := exp(x[from])
    var h float32[L]
    for t in L { h[t] = sum(x[at[t]]) + costly[t] }
    y = h
}
@grad
op Table(x float64[M, N]) (y float64[]) {
    var h float64[M + 1, N + 1] = 1
    for i in M {
        for j in N { h[i + 1, j + 1] = h[i, j + 1] * x[i, j] }
    }
    y = sum(h[M, 1:])
}
@grad
op Permute(x float32[N], to int64[N]) (y float32[N]) {
    var h float32[N]
    for i in N { h[to[i]] = x[i] * x[i] }
    y = h
}
"""


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    (folder / "ops.op").write_text(SOURCE)
    opc("build", folder / "ops.op", "-o", folder, env={"CXXFLAGS": "-O0", "OPC_ISA": "baseline"})
    return Functions(folder / "libops.so", "ops")


def jumps(x):
    total = finished = 0
    for row in x:
        if row[0] == 0:
            continue
        for j, v in enumerate(row):
            if v == 1:
                continue
            if v == 2:
                total *= 2
                if j > 2:
                    break
                total += 1
            total += v * (j + 1)
        if total > 150:
            break
        finished += 1
    return total, finished


def test_break_and_continue(ops):
    x = np.random.default_rng(0).integers(0, 5, (200, 5, 6))
    assert_array_equal(np.transpose(ops.Jumps(x)), [jumps(each) for each in x])


def test_the_right_side_and_the_extent_are_read_first(ops):
    assert [each.tolist() for each in ops.Order(np.int64([1, 2, 3, 4, 5]))] == [[-1, -1, 2, 4, 3], [1, 2, 3, 4, 5], 12]


def test_a_scatter_goes_in_order(ops):
    last, total, columns = ops.Scatter(np.float32([[1, 2], [3, 4], [5, 6]]), np.int64([2, 0, 2]))
    assert_array_equal(last, [[3, 4], [0, 0], [5, 6]])
    assert_array_equal(total, [[3, 4], [0, 0], [6, 8]])
    assert_array_equal(columns, -total.T)


def test_a_ref_reads_as_at_the_call_but_for_its_updates(ops):
    own, seen, highest = np.ones((2, 3), np.int64), np.int64([100, 200, 300]), np.int64([0, 9, 0])
    was = ops.Refs(np.int64([[0, 0], [2, 0]]), own, seen, highest)
    assert_array_equal(was, [[101, 201, 301]] * 2)
    assert_array_equal(own, [[13, 1, 1], [11, 1, 3]])
    assert_array_equal(seen, [102, 200, 301])
    assert_array_equal(highest, [3, 9, 2])


def test_a_return_leaves_every_loop(ops):
    def search(n):
        return next((100 * a + b for a in range(n) for b in range(a) if a * a + b * b == n), -1)

    assert_array_equal(ops.Search(np.arange(70)), [search(n) for n in range(70)])


def test_what_is_discarded_takes_no_steps_and_has_no_faults(ops):
    assert_array_equal(ops.Discarded(np.int64([2, 6, 2**62, 5, -3])), [27, -1, -1, 137, 0])
    assert_array_equal(ops.Skipped(np.int64([4, 2**62, -1])), [6, 0, 0])
    with pytest.raises(Fault, match="Unguarded: integer division by zero"):
        ops.Unguarded(np.int64([2, 2**62]))


def test_a_fault_names_the_values_of_the_first_step_that_has_one(ops):
    x, at, first = np.ones(4, np.float32), np.zeros((4, 2), np.int64), np.zeros(4, np.int64)
    with pytest.raises(Fault, match="Prefix: index 4 is out of range for dimension 0 of x, whose size is 4"):
        ops.Prefix(x, np.int64(4 + 2**62))
    with pytest.raises(Fault, match="Scatter: index -7 is out of range for dimension 0 of a, whose size is 3"):
        ops.Scatter(np.ones((3, 2), np.float32), np.int64([0, -7, 5]))
    with pytest.raises(Fault, match="Gathers: index 9 is out of range for dimension 0 of x, whose size is 4"):
        ops.Gathers(x, at, np.int64([0, 0, 9, 0]))
    at[1], at[2] = [8, 7], [6, 5]
    with pytest.raises(Fault, match="Gathers: index 8 is out of range for dimension 0 of x, whose size is 4"):
        ops.Gathers(x, at, first)


def test_the_gradient_of_a_loop_that_nothing_bounds(ops):
    x, n = np.tile([1.001, 0.999], (5, 1)), np.int64([[0], [2], [1024], [1026], [2500]])
    assert_allclose(ops.PowerGrad(x, n[:, 0], np.ones_like(x)), (n + 1) * x**n)
    assert_allclose(ops.HalveGrad(np.float32([1, 81]), np.float32([1, 1])), [1, 81 ** (1 / 8 - 1) / 8], rtol=1e-6)
    x, one = np.float32([3, 5]), np.float32(1)
    assert ops.Beyond(x, np.int64(3)) == 30
    for steps in (2, 3, 100):
        assert_array_equal(ops.BeyondGrad(x, np.int64(steps), one), np.float32([5, 3]) * 2.0 ** (steps - 2))


def test_the_gradient_of_a_table_in_a_loop_that_nothing_bounds(ops):
    table, token, one = np.float32([3, 5]), np.int64([1, 0]), np.float32(1)
    for steps in (2, 3, 100):
        assert_array_equal(ops.TokensGrad(table, token, np.int64(steps), one), np.float32([5, 3]) * 2.0 ** (steps - 2))


def test_a_func_with_a_loop_under_an_extent_that_is_data(ops):
    x, n = np.float32([[1, 2, 3]] * 3), np.int64([1, 2, 3])
    assert_array_equal(ops.Cubes(x, n), [2, 17, 63])
    assert_array_equal(ops.CubesGrad(x, n, np.ones(3, np.float32)), [[6, 0, 0], [3, 24, 0], [3, 12, 54]])
    with pytest.raises(Fault, match="Cubes: the extent 4 of t is out of range|Cubes: the slice 0:4"):
        ops.Cubes(x, n + 1)


def test_time_and_memory_are_linear_in_the_steps(ops):
    rng, count = np.random.default_rng(0), 10**6
    x, to = rng.standard_normal(count, np.float32), rng.permutation(count)
    assert_array_equal(ops.Permute(x, to)[to], x * x)
    assert_allclose(ops.PermuteGrad(x, to, x), 2 * x * x[to], rtol=1e-6)
    assert_allclose(ops.Gathers(x, np.stack([to, to], 1), to), 2 * x[to] + np.exp(x[to]), rtol=1e-5, atol=1e-5)
    assert_array_equal(ops.Shift(x), np.append(np.full(count - 1, x[0]), x[1]))
    factors = rng.uniform(0.99, 1.01, (count // 4, 2))
    products = np.array([math.prod(column) for column in factors.T])
    assert_allclose(ops.Table(factors), products.sum())
    assert_allclose(ops.TableGrad(factors, np.float64(1)), products / factors)
