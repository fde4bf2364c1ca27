"""`--for jax` on CUDA: see gpus.py. Under the simulator, XLA for the CPU calls the handler for CUDA."""

import ctypes as c
import re
import subprocess
import sys
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import simulated
from frameworks import gpus
from jax.errors import JaxRuntimeError
from numpy.testing import assert_array_equal

from support import ROOT

driver = gpus.simulator()
REAL = driver is None
if REAL and jax.default_backend() != "gpu":
    gpus.skip_module()
simulated_only = pytest.mark.skipif(REAL, reason="looks into the stand-in for XLA")
FAULTS = (JaxRuntimeError, ValueError)  # the second from a function that has run before
pointer_in = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))


@pytest.fixture(scope="module")
def xla():
    if REAL:
        yield None
        return
    native = c.CDLL(gpus.compile_stand_in("xla_cuda.cc", "libxla_cuda.so", f"-isystem{jax.ffi.include_dir()}"))
    native.wrap.argtypes, native.wrap.restype = [c.c_void_p], c.CFUNCTYPE(None)

    def register(name, handler, platform, usual=jax.ffi.register_ffi_target):
        if platform == "CUDA":
            usual(name, jax.ffi.pycapsule(native.wrap(pointer_in(handler, None))), "cpu")

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    with mock.patch("jax.ffi.register_ffi_target", register):
        yield lambda name: c.c_int32.in_dll(native, name)


class SimulatedArray:
    def __init__(self, count, dtype):
        self.host = np.empty(count, dtype)
        self.address = driver.within(0, lambda: driver.make("cuMemAlloc_v2", max(1, self.host.nbytes)))

    def reshape(self, shape):
        """Fetches it by a stream that waits for no other, as XLA's do."""
        stream = driver.within(0, lambda: driver.make("cuStreamCreate", 1))
        driver.within(0, lambda: driver.cuMemcpyDtoHAsync_v2(self.host.ctypes, self.address, self.host.nbytes, stream))
        return self.host.reshape(shape)


class SimulatedMemory:
    device = (2, 0)
    empty = SimulatedArray

    def copy(self, array, dtype):
        host, result = np.array(array, dtype), SimulatedArray(np.size(array), dtype)
        driver.within(0, lambda: driver.cuMemcpyHtoD_v2(result.address, host.ctypes, host.nbytes))
        return result

    def address(self, array):
        return array.address


@pytest.fixture(scope="module")
def ops(xla):
    return gpus.devices("jax")


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return np.random.default_rng(len(shape)).integers(-8, 9, shape).astype(np.float32)


def test_the_package_serves_the_cpu_without_a_driver(ops):
    program = """
import jax
jax.config.update("jax_platforms", "cpu")
print(ops.shift([1.0, 2.0], 2.0), ops.where([1.0]), ops.positive([-1.0, 2.0])[1])
"""
    assert gpus.without_simulator(ops, program) == "[3. 4.] -1 [1]"


def test_a_call_runs_on_the_gpu(ops):
    x, w = whole_numbers(5, 40), whole_numbers(40)
    assert ops.where(w) == 0
    assert_array_equal(ops.scale(x, w), x * w)
    assert_array_equal(jax.jit(lambda x: ops.scale(x + 1, w) * 2)(x), (x + 1) * w * 2)
    assert_array_equal(jax.vmap(ops.scale)(x, x), x * x)
    assert ops.scale(x[:0], w).shape == (0, 40)
    assert ops.iota(n=2).tolist() == [0, 1]
    assert ops.range(3).tolist() == [0, 1, 2]


def test_a_second_gpu(ops, xla):
    if REAL and jax.local_device_count() < 2:
        pytest.skip("needs two GPUs")
    x = jax.device_put(jnp.ones(2), jax.local_devices()[int(REAL)])
    if not REAL:
        xla("ordinal").value = 1
    try:
        assert ops.where(x) == 1
        assert ops.gather(x, jnp.array([1])).tolist() == [1]
    finally:
        if not REAL:
            xla("ordinal").value = 0


def test_gradients(ops):
    x, w = whole_numbers(70, 8), whole_numbers(8)
    dx, dw, dby = jax.jit(jax.grad(lambda x, w, by: ops.shift(ops.scale(x, w), by).sum(), (0, 1, 2)))(x, w, 2.0)
    assert_array_equal(dx, np.broadcast_to(w, x.shape))
    assert_array_equal(dw, x.sum(0))
    assert dby == x.size


def test_refs(ops):
    p, count = jnp.array([5.0, 7.0]), jnp.int32(1)
    results = jax.jit(ops.step)(p, count, jnp.array([1.0, 2.0]))
    assert [each.tolist() for each in (*results, p, count)] == [[4, 5], 2, [5, 7], 1]


def test_narrow_integers_stand_in_for_wide_ones(ops):
    values = np.arange(-300, 300, dtype=np.int32)
    assert_array_equal(ops.twice(values), 2 * values)
    assert ops.twice(values[:0]).shape == (0,)
    assert ops.twice(np.uint32([2**31 - 1])).tolist() == [2**32 - 2]
    for misfit in (np.int32([0, 2**30]), np.int32([-(2**30) - 1]), np.uint32([2**31])):
        with pytest.raises(FAULTS, match="Twice: y has a value that does not fit 32 bits"):
            ops.twice(misfit).block_until_ready()
    with jax.enable_x64(True):
        assert ops.twice(np.int64([2**40])).tolist() == [2**41]


@pytest.mark.skipif(REAL or simulated.SYSTEM_DRIVER, reason="needs the toolkit and the checkout")
@pytest.mark.parametrize("architecture", ["sm_80", "sm_120"])
def test_ptxas_takes_the_kernels_that_convert_them(architecture, tmp_path):
    header = (ROOT / "runtime" / "python" / "cuda" / "stand_ins.h").read_text()
    (tmp_path / "kernels.ptx").write_text(re.search(r'R"\((.*)\)";', header, re.DOTALL)[1])
    subprocess.run(
        [simulated.TOOLKIT / "bin" / "ptxas", "-arch", architecture, "kernels.ptx"], cwd=tmp_path, check=True
    )


def test_a_fault_leaves_the_device_usable(ops):
    with pytest.raises(FAULTS, match="INVALID_ARGUMENT: Gather: .*-1"):
        ops.gather([1.0, 2.0], [0, -1]).block_until_ready()
    assert ops.gather([1.0, 2.0], [1, 0]).tolist() == [2, 1]


def test_the_fault_of_a_shard_passes_through_the_device(ops):
    rows = jax.NamedSharding(jax.make_mesh((1,), ("d",), (jax.sharding.AxisType.Explicit,)), jax.P("d"))
    with pytest.raises(FAULTS, match="INVALID_ARGUMENT: Twice: y has a value that does not fit 32 bits"):
        ops.twice(jax.device_put(np.int32([0, 2**30]), rows)).block_until_ready()
    assert ops.twice(jax.device_put(np.int32([1, 2]), rows)).tolist() == [2, 4]


def test_a_kernel_chooses_a_shape(ops, monkeypatch):
    x = jnp.array([1.0, -1.0, 2.0])
    traced = jax.jit(lambda x: ops.positive(x, out_shapes=[(2,), (2,)]))(x)
    if not REAL:
        monkeypatch.setattr(sys.modules["devices._jax_direct"], "memory_for", lambda *_: SimulatedMemory())
    for results in (traced, ops.positive(x)):
        assert [each.tolist() for each in results] == [[1, 2], [0, 2]]
        assert results[1].dtype == jnp.int32
        assert results[1].devices() == x.devices()


@simulated_only
def test_a_kernel_writes_into_new_arrays_of_jax(ops, monkeypatch):
    """As on a GPU, but with the CPU's arrays and kernel."""
    direct = sys.modules["devices._jax_direct"]
    memory = direct.GpuMemory(mock.Mock(local_hardware_id=0))
    memory.gpu, memory.device = jax.devices()[0], (1, 0)
    monkeypatch.setattr(direct, "memory_for", lambda *_: memory)
    assert [each.tolist() for each in ops.positive([-1.0, 3.0])] == [[3], [1]]
    assert [each.tolist() for each in jax.jit(lambda: ops.positive([-1.0]))()] == [[], []]
    assert jnp.zeros(1) == 0


@simulated_only
def test_scratch_is_xlas_and_is_given_back(ops, xla):
    def call():
        return ops.positive([1.0], out_shapes=[(1,), (1,)])[0].block_until_ready()

    before = xla("allocations").value
    call()
    assert xla("allocations").value - before == 3  # the kernel's, the wide positions, and whether those fit
    assert xla("live_bytes").value == 0
    xla("has_memory").value = 0
    try:
        with pytest.raises(FAULTS, match="RESOURCE_EXHAUSTED: devices: CUDA device 0 has no memory for 8 bytes"):
            call()
    finally:
        xla("has_memory").value = 1


def test_a_library_for_the_cpu_alone(xla):
    with pytest.raises(FAULTS, match="only_cpu: the call is on a GPU, but .* with --device cpu,cuda"):
        gpus.only_for("cpu", "jax").negate(1.0).block_until_ready()


def test_loaded_ops(xla):
    x, w = jnp.array(whole_numbers(5, 40)), jnp.array(whole_numbers(40))
    with gpus.loaded() as ops:
        assert_array_equal(jax.jit(ops.scale)(x, w), x * w)
        assert_array_equal(jax.grad(lambda w: ops.scale(x, w).sum())(w), x.sum(0))


@simulated_only
def test_steps_that_add_in_turn_reuse_their_scratch(xla):
    xs, w, taken = [jnp.ones(2)] * 20, jnp.ones(3), []
    with gpus.loaded() as ops:
        for count in (2, 20):
            before = xla("allocations").value
            d_w = jax.jit(jax.grad(lambda w, xs: ops.scans(xs, w).sum()))(w, xs[:count])
            assert_array_equal(d_w, [6 * count, 4 * count, 2 * count])
            taken.append(xla("allocations").value - before)
    assert taken[0] == taken[1]
