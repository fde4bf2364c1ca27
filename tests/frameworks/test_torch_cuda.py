"""`--for torch` on CUDA: see gpus.py."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from frameworks import gpus

from support import ROOT

REAL = gpus.simulator() is None
native = None if REAL else gpus.load_into_torch()

import torch  # noqa: E402
from frameworks.stand_ins.torch_cuda import Cuda  # noqa: E402
from torch._dynamo.backends.common import aot_autograd  # noqa: E402
from torch._functorch.aot_autograd import make_boxed_func  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.testing import assert_close  # noqa: E402

if REAL and not torch.cuda.is_available():
    gpus.skip_module()


class RealCuda:
    def counter(self, name):
        return torch.cuda.memory_stats()[f"allocation.all.{'current' if name == 'live_tensors' else 'allocated'}"]

    @contextlib.contextmanager
    def side_stream(self):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)  # work on another stream would come too early
            yield

    def capture(self, function):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            function()
        return graph.replay


cuda = RealCuda() if REAL else Cuda(gpus.simulator(), native)
needs_gpu = pytest.mark.skipif(not REAL, reason="needs a real GPU")
needs_two = pytest.mark.skipif(REAL and torch.cuda.device_count() < 2, reason="needs two GPUs")


@pytest.fixture(scope="module")
def ops():
    return gpus.devices("torch")


def gpu(values, ordinal=0, **options):
    return torch.as_tensor(values, **options).to(f"cuda:{ordinal}")


def read(tensor, ordinal=0):
    assert tensor.device == torch.device("cuda", ordinal)
    return tensor.cpu().tolist()


def whole_numbers(*shape):
    """Their sums are exact in any order."""
    return torch.randint(-8, 9, shape, generator=torch.Generator().manual_seed(len(shape))).float()


def test_the_package_serves_the_cpu_without_a_driver(ops):
    program = "import torch; print(ops.shift(torch.ones(2), torch.tensor(2.0)), ops.iota(n=2).device)"
    assert gpus.without_simulator(ops, program) == "tensor([3., 3.]) cpu"


def test_a_call_runs_where_its_tensors_are(ops):
    assert ops.where(torch.ones(1)) == -1
    assert read(ops.where(gpu([1.0]))) == 0
    x, w = whole_numbers(5, 40), whole_numbers(5)
    for function in (ops.scale, torch.ops.devices.scale):
        assert read(function(gpu(x).T, gpu(w))) == (x.T * w).tolist()
    assert read(ops.scale(gpu(x)[:0], gpu(x)[1])) == []


@needs_two
def test_a_second_gpu(ops):
    assert read(ops.where(gpu([1.0], 1)), 1) == 1
    assert read(ops.shift(gpu([1.0, 2.0], 1), torch.tensor(2.0)), 1) == [3, 4]
    assert read(ops.iota(n=2, device="cuda:1"), 1) == [0, 1]
    assert not REAL or torch.cuda.current_device() == 0
    with pytest.raises(RuntimeError, match="Shift: by is on cuda:1, but x is on cuda:0"):
        ops.shift(gpu([1.0]), gpu([1.0], 1))


def test_the_current_stream(ops):
    x, new = gpu([1.0, 2.0]), gpu([5.0, 6.0])
    with cuda.side_stream():
        x.copy_(new)
        assert read(ops.shift(x, x)) == [10, 12]


def test_memory_is_pytorchs_and_is_given_back(ops):
    x = gpu([1.0, -1.0, 2.0])
    live, made = cuda.counter("live_tensors"), cuda.counter("allocations")
    results = ops.positive(x)
    assert cuda.counter("allocations") - made == 3  # one is scratch
    assert cuda.counter("live_tensors") - live == 2
    assert [read(each) for each in results] == [[1, 2], [0, 2]]
    del results
    ops.shift(x, torch.tensor(1.0))
    assert cuda.counter("live_tensors") == live


def test_too_little_memory(ops):
    x = gpu([1.0]).expand(2**40)
    with pytest.raises(RuntimeError, match="CUDA out of memory. Shift: y could not be allocated"):
        ops.shift(x, x)


def test_a_scalar_may_be_on_the_cpu(ops):
    x, two = gpu([1.0, 2.0]), torch.tensor(2.0)
    assert read(ops.shift(x, two)) == read(ops.shift(two, x)) == [3, 4]
    assert read(ops.gather(x, torch.tensor(1))) == 2


@pytest.mark.parametrize("mode", [contextlib.nullcontext, FakeTensorMode])
def test_mixed_devices(ops, mode):
    with mode():
        x, count = torch.empty(2, device="cuda:0").fill_(1), torch.empty((), dtype=torch.int32)
        assert ops.shift(torch.empty(()), x).device == x.device
        for call, message in [
            (lambda: ops.shift(x, torch.empty(2)), "Shift: by is on cpu, but x is on cuda:0"),
            (lambda: ops.shift(torch.empty(1), x), "Shift: by is on cuda:0, but x is on cpu"),
            (lambda: ops.step(x, count, x.new_empty(2)), "Step: count is on cpu, but p is on cuda:0"),
            (lambda: ops.iota(x.new_empty((), dtype=torch.int32), n=1, device="cpu"), "device is on cpu, but start is"),
        ]:
            with pytest.raises(RuntimeError, match=message):
                call()


@pytest.mark.parametrize("mode", [contextlib.nullcontext, FakeTensorMode])
def test_a_library_for_one_device(mode):
    on_cpu, on_cuda = gpus.only_for("cpu", "torch"), gpus.only_for("cuda", "torch")
    advice = "; build them with --device cpu,cuda"
    with mode():
        x = torch.empty(2, device="cuda:0").fill_(1)
        assert on_cuda.negate(x).device == on_cuda.one(device="cuda:0").device == x.device
        with pytest.raises(RuntimeError, match=f"Negate: x is on cuda:0, but the kernels run on the CPU{advice}"):
            on_cpu.negate(x)
        with pytest.raises(RuntimeError, match=f"Negate: x is on cpu, but the kernels run on CUDA{advice}"):
            on_cuda.negate(torch.empty(2))
        with pytest.raises(RuntimeError, match=f"One: device is on cpu, but the kernels run on CUDA{advice}"):
            on_cuda.one()


def test_an_op_without_tensors_takes_a_device(ops):
    assert read(ops.iota(n=3, device="cuda")) == [0, 1, 2]
    assert read(ops.iota(gpu(5, dtype=torch.int32), n=2)) == [5, 6]
    start = torch.tensor(7, dtype=torch.int32)
    assert read(ops.iota(start, n=2, device="cuda")) == [7, 8]
    with torch.device("cuda"):
        default, given = ops.iota(n=1), ops.iota(start, n=1)
    assert read(default) == [0]
    assert given.device.type == ops.iota(n=1).device.type == "cpu"


def test_refs(ops):
    p, count = gpu([5.0, 0.0, 7.0]), gpu(1, dtype=torch.int32)
    version = p._version
    ops.step(p[::2], count, gpu([1.0, 2.0]))
    assert (read(p), read(count)) == ([4, 0, 5], 2)
    assert p._version > version


def test_a_value_sets_a_size(ops):
    assert read(ops.range(gpu(3, dtype=torch.int32))) == [0, 1, 2]


def test_a_fault_leaves_the_device_usable(ops):
    table = gpu([1.0, 2.0])
    with pytest.raises(RuntimeError) as on_cpu:
        ops.gather(table.cpu(), torch.tensor([0, 2]))
    with pytest.raises(RuntimeError) as on_gpu:
        ops.gather(table, gpu([0, 2]))
    assert str(on_gpu.value) == str(on_cpu.value)
    assert read(ops.gather(table, gpu([1, 0]))) == [2, 1]


def aot(function):
    torch.compiler.reset()
    return torch.compile(function, backend="inductor" if REAL else "aot_eager", fullgraph=True)


@pytest.mark.parametrize("transform", [lambda function: function, aot], ids=["eager", "compiled"])
def test_gradients(ops, transform):
    x, w, seed = whole_numbers(70, 8), whole_numbers(8), whole_numbers(70, 8).flip(0)
    inputs = [each.requires_grad_() for each in (gpu(x), gpu(w), torch.tensor(2.0))]
    y = transform(lambda x, w, by: ops.shift(ops.scale(x, w), by))(*inputs)
    dx, dw, dby = torch.autograd.grad(y, inputs, gpu(seed))
    assert (read(dx), read(dw)) == ((seed * w).tolist(), (seed * x).sum(0).tolist())
    assert_close(dby, seed.sum())


def test_a_missing_gradient_is_an_error_only_when_it_is_asked_for(ops):
    y = aot(ops.gather)(gpu([1.0, 2.0]).requires_grad_(), gpu([1]))
    assert read(y.detach()) == [2]
    with pytest.raises(RuntimeError, match="Gather has no gradient"):
        y.backward(gpu([1.0]))


def test_compiled_refs_and_devices(ops):
    def step(p, count):
        ops.step(p, count, ops.shift(p, p))
        return ops.iota(n=2, device=p.device)

    p, count = gpu([1.0, 2.0]), gpu(0, dtype=torch.int32)
    assert (read(aot(step)(p, count)), read(p), read(count)) == ([0, 1], [-1, -2], 1)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_compiled_program_shows_the_copy_of_a_scalar(ops, mode):
    graphs = []
    backend = aot_autograd(fw_compiler=lambda module, _: graphs.append(module.graph) or make_boxed_func(module.forward))
    torch.compiler.reset()
    with mode():
        assert read(torch.compile(ops.shift, backend=backend, fullgraph=True)(gpu([1.0]), torch.tensor(2.0))) == [3]
    [graph] = graphs
    [call] = graph.find_nodes(op="call_function", target=torch.ops.devices.shift.default)
    assert [argument.meta["val"].device.type for argument in call.args] == ["cuda", "cuda"]


def test_calls_that_no_graph_can_replay_are_tagged(ops):
    names = ["scale", "gather", "step", "iota", "range", "positive", "where"]
    tagged = [name for name in names if torch.Tag.cudagraph_unsafe in getattr(torch.ops.devices, name).default.tags]
    assert tagged == ["range", "positive", "where"]


def test_a_cuda_graph(ops):
    p, count, table, ids = gpu([0.0, 0.0]), gpu(0, dtype=torch.int32), gpu([1.0, 2.0]), gpu([1, 0])
    replay = cuda.capture(lambda: ops.step(p, count, ops.shift(ops.gather(table, ids), torch.tensor(10.0))))
    assert read(count) == 0
    replay()
    ids.copy_(gpu([0, 0]))
    replay()
    assert (read(p), read(count)) == ([-23, -22], 2)


def test_a_later_call_reports_the_fault_of_a_replay(ops):
    table, ids = gpu([1.0, 2.0]), gpu([0, 2])
    cuda.capture(lambda: ops.gather(table, ids))()
    assert read(table) == [1, 2]
    with pytest.raises(RuntimeError, match=r"Gather: .* \(in an earlier replay of a CUDA graph\)"):
        ops.shift(table, table)


def test_a_graph_refuses_a_call_that_waits(ops):
    limit = gpu(3, dtype=torch.int32)
    with pytest.raises(RuntimeError, match="Range: a CUDA graph cannot capture this call, .* the value of limit"):
        cuda.capture(lambda: ops.range(limit))
    assert read(ops.range(limit)) == [0, 1, 2]


def test_without_a_gpu_the_benchmark_gives_no_time(tmp_path):
    command = [sys.executable, "-B", "bench/gpu.py", "--json", tmp_path / "results.json"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "") and "The benchmark did not run" in done.stderr
    assert json.loads((tmp_path / "results.json").read_text()) == {"ran": False, "reason": "PyTorch has no real GPU"}


@needs_gpu
def test_the_cuda_graphs_of_torch_compile(ops):
    def function(x, w, by):
        return ops.shift(ops.scale(x + 1, w), by) * 2 + ops.where(w)

    torch.compiler.reset()
    compiled = torch.compile(function, mode="reduce-overhead", fullgraph=True)
    for turn in range(4):  # it warms up, records, and then replays
        x, w, by = whole_numbers(70, 8) + turn, whole_numbers(8), torch.tensor(float(turn))
        assert read(compiled(gpu(x), gpu(w), by)) == (((x + 1) * w + by) * 2).tolist()


@needs_gpu
def test_a_large_gradient_has_the_same_bits_every_time(ops):
    torch.manual_seed(0)
    x, w = torch.randn(50_000, 300, device="cuda"), torch.randn(300, device="cuda", requires_grad=True)
    first, *others = (torch.autograd.grad(ops.scale(x, w), w, x)[0] for _ in range(5))
    assert_close(first, x.double().square().sum(0).float(), rtol=1e-5, atol=0)
    assert all(torch.equal(first, each) for each in others)


def test_loaded_ops():
    x, w = whole_numbers(5, 40), whole_numbers(40)
    with gpus.loaded() as ops:
        weights = gpu(w).requires_grad_()
        y = ops.scale(gpu(x), weights)
        assert read(y.detach()) == ops.scale(x, w).tolist() == (x * w).tolist()
        assert read(ops.scale_grad(gpu(x), gpu(w), gpu(x))[1]) == (x * x).sum(0).tolist()
        assert read(ops.flip(gpu(x).T)) == x.T.flatten().flip(0).tolist()
        with pytest.raises(RuntimeError, match="Pick: .*40"):
            ops.pick(gpu(w), gpu([40], dtype=torch.int32))
        if not REAL or torch.cuda.device_count() > 1:
            assert read(ops.scale(gpu(x, 1), gpu(w, 1)), 1) == (x * w).tolist()
