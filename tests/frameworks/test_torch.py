"""`--for torch`, against the real PyTorch."""

import functools
import io
import os
import runpy
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from packages import (
    CASES,
    FORMS,
    HANDWRITTEN,
    build,
    build_into,
    check_reloads,
    examples,
    flattened,
    function_for,
    handwritten,
    python,
    results_in,
)
from pages import run_page
from precise import GRADIENTS, SEVERAL, normal, precise
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from support import ROOT

WITH_BODIES = [name for name in CASES if name not in HANDWRITTEN]


@pytest.fixture(scope="module")
def forms():
    return build(FORMS, "torch")


@pytest.fixture(scope="module")
def nn():
    return examples("torch")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def to_torch(value):
    return [to_torch(each) for each in value] if isinstance(value, list) else torch.from_numpy(value.copy())


def to_numpy(tensor):
    if tensor.dtype == torch.float8_e4m3fn:
        return tensor.view(torch.uint8).numpy().view(ml_dtypes.float8_e4m3fn)
    return tensor.numpy()


def check_example(name, transform):
    case, function = CASES[name](), function_for(name, "torch")
    inputs = to_torch(case.inputs)
    result = transform(lambda *tensors: function(*tensors, **case.attributes))(*inputs)
    case.check([to_numpy(tensor) for tensor in flattened(inputs[i] for i in case.refs) + results_in(result)])


def compiled(function, **options):
    return torch.compile(function, **{"backend": "aot_eager", "fullgraph": True, **options})


@pytest.mark.parametrize("name", CASES)
def test_eager(name):
    check_example(name, lambda call: call)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", WITH_BODIES)
def test_compiled(name, dynamic):
    check_example(name, lambda call: compiled(call, dynamic=dynamic))


@pytest.mark.parametrize("name", HANDWRITTEN)
def test_an_undeclared_rank_breaks_the_graph(name):
    check_example(name, lambda call: compiled(call, fullgraph=False))


def test_a_user_can_add_a_fake_kernel():
    arrays = handwritten("torch")
    library = torch.library.Library("arrays", "FRAGMENT")

    def fake(tensor, shape):
        return tensor.new_empty([torch.library.get_ctx().new_dynamic_size() for _ in range(shape.shape[0])])

    torch.library.register_fake("arrays::reshape", fake, lib=library)
    assert compiled(arrays.reshape)(torch.ones(6), torch.tensor([-1, 2])).shape == (3, 2)
    library._destroy()


def test_inductor(nn):
    def step(x, w, p, m, v):
        y = nn.swi_glu(nn.rms_norm(x + 1, w))
        nn.adam_w(p, m, v, y[0], step=2)
        return y, p

    def inputs():
        torch.manual_seed(0)
        return [torch.rand(shape) for shape in ((3, 8), 8, 4, 4, 4)]

    assert_close(torch.compile(step, fullgraph=True, dynamic=True)(*inputs()), step(*inputs()))


CACHED = """
import torch, rebuilt
from torch._dynamo.utils import counters
torch.compiler.config.cache_key_tag = "a program's own"
for op in (rebuilt.one, torch.ops.rebuilt.one, torch.ops.rebuilt.one.default):
    print(torch.compile(lambda x, op=op: op(x), fullgraph=True)(torch.ones(1)).tolist())
x = torch.ones(1, requires_grad=True)
torch.compile(torch.ops.rebuilt.two.default)(x).backward(torch.ones(1))
print(x.grad.tolist(), counters["aot_autograd"]["autograd_cache_hit"] > 0)
"""


def test_a_rebuild_misses_the_compilers_disk_caches(tmp_path):
    def rebuild(output, gradient):
        (tmp_path / "rebuilt.op").write_text(f"""
op One(x float32[N]) (y {output}
@grad({gradient})
op Two(x float32[N]) (y float32[N]) {{ y = x }}
op Same(x, dy float32[N]) (dx float32[N]) {{ dx = dy }}
op Negated(x, dy float32[N]) (dx float32[N]) {{ dx = -dy }}
""")
        build_into(tmp_path, tmp_path / "rebuilt.op", "torch")

    def run():
        return python(CACHED, tmp_path, env={"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}).splitlines()

    rebuild("float32[N]) { y = x }", "Same")
    assert run() == ["[1.0]"] * 3 + ["[1.0] False"]
    assert run() == ["[1.0]"] * 3 + ["[1.0] True"]
    rebuild("int32[N]) { y = int32(x) }", "Negated")
    assert run() == ["[1]"] * 3 + ["[-1.0] False"]


def test_reloading(tmp_path):
    check_reloads("torch", tmp_path, "__import__('torch').tensor(2.0)")


def exported(function):
    class Model(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return lambda x: torch.export.export(Model(), (x,)).run_decompositions().module()(x)


@pytest.mark.parametrize(
    "transform",
    [
        lambda call: call,
        compiled,
        lambda call: compiled(call, backend="inductor"),
        lambda call: torch.inference_mode()(compiled(call)),
        exported,
    ],
    ids=["eager", "aot", "inductor", "inference", "export"],
)
def test_stateful_calls_keep_their_number_and_order(forms, transform):
    def calls(x):
        forms.restart(x.int() * 0)
        first, second = forms.next(x), torch.ops.forms.next(x)
        forms.tick()
        forms.stamp(x.clone())
        forms.stamp(stamped := x.clone())
        folded = forms.next(torch.tensor(1.0))
        return forms.tick(), folded, stamped, second, first

    for _ in range(2):
        assert [each.item() for each in transform(calls)(torch.tensor(1.0))] == [6, 6, 5, 2, 1]
        assert forms.tick() == 7


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_stateful_calls_in_a_graph_with_a_gradient(forms, backend):
    def loss(x, stamped):
        return x * forms.next(x.detach()) * forms.next(x.detach()) * forms.stamp(stamped)

    x, stamped = torch.tensor(1.0, requires_grad=True), torch.tensor(1.0)
    forms.restart(torch.tensor(1, dtype=torch.int32))
    compiled(loss, backend=backend)(x, stamped).backward()
    assert (x.grad, stamped, forms.tick()) == (2 * 3 * 4, 4, 4)


@pytest.mark.parametrize(
    "transform",
    [compiled, lambda call: compiled(call, backend="inductor"), exported],
    ids=["aot", "inductor", "export"],
)
def test_stateful_calls_in_a_branch(forms, transform):
    def branch(x):
        forms.next(x)
        forms.stamp(x.clone())
        return forms.next(x)

    def calls(x):
        forms.restart(x.int())
        first, taken = forms.tick(), torch.cond(x == 0, branch, torch.neg, (x,))
        torch.cond(x == 0, branch, torch.neg, (x,))
        torch.cond(x != 0, branch, torch.neg, (x,))
        return forms.tick(), taken, first

    assert [each.item() for each in transform(calls)(torch.tensor(0.0))] == [7, 3, 0]


def test_stateful_calls_in_a_loop(forms):
    def loop(x):
        return torch.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + forms.tick()), (x, x.clone()))[1]

    forms.restart(torch.tensor(2, dtype=torch.int32))
    assert (compiled(loop)(torch.tensor(0.0)), forms.tick()) == (2 + 3 + 4, 5)


def test_the_gradient_of_a_branch_repeats_no_stateful_call(forms):
    call = compiled(lambda x: torch.cond(x > 0, lambda x: x * forms.tick(), torch.neg, (x,)))
    with pytest.raises(RuntimeError, match="is stateful, and the gradient of a branch or a loop would call it again"):
        call(torch.tensor(1.0, requires_grad=True))


def test_vmap_takes_an_op_without_results(forms):
    at = torch.tensor(9, dtype=torch.int32)
    assert torch.vmap(lambda x: (forms.restart(at), x * 2)[1])(torch.ones(2)).tolist() == [2, 2]
    assert forms.tick() == 9


def test_vmap_merges_no_dependent_calls(forms):
    assert torch.vmap(forms.centre)(torch.tensor([[1.0, 3], [10, 20]])).tolist() == [[-1, 1], [-5, 5]]
    forms.restart(torch.tensor(0, dtype=torch.int32))
    assert sorted(torch.vmap(torch.vmap(forms.next))(torch.zeros(2, 2)).flatten().tolist()) == [0, 1, 2, 3]
    for call in (lambda x: x + forms.tick(), lambda x: torch.vmap(forms.next)(torch.zeros(2))):
        with pytest.raises(RuntimeError, match="is stateful, so under vmap one of its inputs must be mapped"):
            torch.vmap(call)(torch.zeros(2))


@pytest.mark.parametrize("name", WITH_BODIES)
def test_opcheck(nn, name):
    case = CASES[name]()
    torch.library.opcheck(getattr(torch.ops.all_examples, name).default, to_torch(case.inputs), case.attributes)


def test_opcheck_of_other_forms(forms):
    x, ops = torch.tensor([1.0, -2, 3]), torch.ops.forms
    torch.library.opcheck(ops.positive.default, [x])
    torch.library.opcheck(ops.bump.default, [x])
    torch.library.opcheck(ops.iota.default, [3, torch.bfloat16])


def test_schemas(nn):
    assert str(torch.ops.all_examples.softmax.default._schema).endswith("(Tensor x, SymInt axis=-1) -> Tensor")
    written = [each.name for each in torch.ops.all_examples.adam_w.default._schema.arguments if each.is_write]
    assert written == ["p", "m", "v"]


def test_one_graph_serves_every_size_and_step(nn, forms):
    def call(x, p, step):
        nn.adam_w(p, p * 0, p * 0, p * 0 + 1, step=step)
        return nn.max_pool(x, window=3).flatten() + 1, forms.pad(x[0, 0]).flatten() + 1

    # Counting a backend's calls would not do: with float arguments, Dynamo abandons its first attempt.
    function = compiled(call, dynamic=True)
    for size, stance in ((9, "default"), (12, "fail_on_recompile"), (17, "fail_on_recompile")):
        x = torch.rand(2, size, size + 1, size + 2)
        with torch.compiler.set_stance(stance):
            assert_close(function(x, p := torch.ones(3), size), call(x, q := torch.ones(3), size))
        assert_close(p, q)


def test_symbolic_sizes_are_those_of_the_kernel(forms):
    def sizes(x):
        results = forms.pad(x), forms.pad(x, steps=[0, -2, 0], mode="narrow"), forms.stretch(x)
        return [torch.ones(y.shape[0]) for y in results]

    for size in (3, 4, 13):
        assert_close(compiled(sizes, dynamic=True)(torch.ones(size)), sizes(torch.ones(size)))


def test_sizes_from_data(forms):
    function = compiled(lambda start, limit, x: (forms.range(start, limit) * 2, forms.positive(x) + 1))
    for limit in (1, 4):
        x = torch.arange(float(limit))
        numbers, positive = function(*torch.tensor([1, limit], dtype=torch.int32).clone().unbind(), x)
        assert_close((numbers, positive), (torch.arange(1, limit, dtype=torch.int32) * 2, x[1:] + 1))


@pytest.mark.parametrize("strict", [False, True])
def test_export(nn, strict):
    class Model(torch.nn.Module):
        def forward(self, x):
            return nn.swi_glu(nn.softmax(x, axis=0)).sum(-1)

    shapes = [{0: torch.export.Dim("rows"), 1: 2 * torch.export.Dim("half")}]
    program = torch.export.export(Model(), (torch.rand(3, 8),), dynamic_shapes=shapes, strict=strict)
    assert torch.ops.all_examples.swi_glu.default in [node.target for node in program.graph.nodes]
    torch.export.save(program, saved := io.BytesIO())
    x = torch.rand(5, 12)
    assert_close(torch.export.load(saved).module()(x), Model()(x))


def test_fake_kernels_give_the_same_errors(nn):
    calls = [
        lambda: nn.rms_norm(torch.ones(2, 8), torch.ones(7)),
        lambda: nn.rms_norm(torch.ones(8), torch.ones(8), eps=0),
        lambda: nn.swi_glu(torch.ones(7)),
        lambda: nn.softmax(torch.ones(7), axis=2),
        lambda: nn.softmax(torch.ones(7, dtype=torch.int32)),
        lambda: nn.softmax(torch.ones(7, dtype=torch.float8_e5m2fnuz)),
        lambda: nn.rms_norm(torch.ones(8), torch.ones(8, device="meta")),
    ]
    for call in calls:
        with pytest.raises(RuntimeError, match="^(RMSNorm|SwiGLU|Softmax): ") as real:
            call()
        with FakeTensorMode(), pytest.raises(RuntimeError) as fake:
            call()
        assert str(fake.value) == str(real.value)


def test_devices_and_layouts(nn):
    assert nn.swi_glu(torch.ones(3, 8, device="meta")).shape == (3, 4)
    with FakeTensorMode(), pytest.raises(RuntimeError, match="Softmax: x is on cuda:0, but the kernels run on the CPU"):
        nn.softmax(torch.empty(3, device="cuda"))
    with pytest.raises(RuntimeError, match="Softmax: x must be a dense tensor"):
        nn.softmax(torch.ones(3).to_sparse())
    with pytest.raises(RuntimeError, match="Softmax: x must be a tensor"):
        nn.softmax(None)


def test_attributes_and_names(forms):
    one = torch.tensor(1.0)
    assert forms.lambda_(one, one, one, one) == 4
    assert forms.lambda_(one, one, one, one, _rt_2=5, seed=3) == 5
    assert forms.float(one, l=3) == torch.ops.forms.float(one, l=3) == 3
    assert forms.shift(one, one) + forms.shift(one, one, one) == 5
    assert_close(forms.iota(n=2, Q=torch.bfloat16), torch.tensor([0, 1], dtype=torch.bfloat16))
    assert_close(forms.repeat(one[None], N=3, dims=[7, None]), [torch.tensor([8.0])] * 3)
    with pytest.raises(RuntimeError, match="Name: .*zero"):
        forms.name_2(torch.zeros(3, dtype=torch.int32))


def test_small_kinds(forms):
    for kind in (torch.float8_e4m3fnuz, torch.float8_e8m0fnu):
        y, same = forms.twice(torch.tensor([1.0, 2.0]).to(kind))
        assert (y.dtype, y.float().tolist(), same.tolist()) == (kind, [2, 4], [1, 2])


def test_views(forms):
    z = torch.tensor([1 + 2j, 3 - 1j])
    for view in (z.conj(), z.conj().imag, z.real[1:].expand(3), torch.rand(4, 6).T[1::2], z[:0]):
        assert_close(forms.shift(view, view), view + view)
    wanted = (z.conj() * z.conj() * 2j).conj()
    forms.turn(z.conj(), z.clone().conj(), scale=2j)
    assert_close(z, wanted)
    assert_close(torch.ops.forms.bump(z.conj().imag), -wanted.imag)
    assert_close(z.imag, wanted.imag - 1)


def test_threads_do_not_change_results(nn):
    x, w, results = torch.randn(512, 2048), torch.randn(2048), []
    before = torch.get_num_threads()
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(nn.softmax(nn.rms_norm(x, w)))
    torch.set_num_threads(before)
    assert torch.equal(*results)
    assert_close(results[0], torch.nn.functional.rms_norm(x, w.shape, w, 1e-6).softmax(-1))


class TakingArrays:
    """The package, with tensors made of the arrays and lists among a call's inputs."""

    def __init__(self, package):
        self.package = package

    def __getattr__(self, name):
        function = getattr(self.package, name)
        return lambda *inputs, **attributes: function(*map(self.tensor_of, inputs), **attributes)

    @staticmethod
    def tensor_of(value):
        return value if isinstance(value, list) and torch.is_tensor(value[0]) else torch.as_tensor(value)


def tracked(shapes):
    return [torch.from_numpy(normal(*shape)).requires_grad_() for shape in shapes]


@pytest.fixture(scope="module")
def wide():
    return precise("torch")


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradcheck(wide, name):
    function, shapes = GRADIENTS[name]
    call, floats = functools.partial(function, TakingArrays(wide)), tracked(shapes)
    assert torch.autograd.gradcheck(call, floats, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, floats, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("name", SEVERAL)
def test_a_gradient_is_the_same_if_the_other_inputs_are_frozen(wide, name):
    function, shapes = GRADIENTS[name]
    call, floats = functools.partial(function, TakingArrays(wide)), tracked(shapes)
    for x, among_all in zip(floats, torch.autograd.grad(call(*floats).sin().sum(), floats), strict=True):
        y = call(*(each if each is x else each.detach() for each in floats))
        assert_close(torch.autograd.grad(y.sin().sum(), x)[0], among_all)


def test_the_gradient_of_a_frozen_table_is_never_touched(wide):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    class Keeping(TorchDispatchMode):
        def __torch_dispatch__(self, op, _types, arguments=(), keywords=None):
            results.append(op(*arguments, **(keywords or {})))
            return results[-1]

    table, [bias] = torch.zeros(1, 256, dtype=torch.float64).expand(200_000, 256), tracked([(256,)])
    loss, results = wide.lookup(table, torch.tensor([7, 199_999]), bias).sum(), []
    with Keeping():
        torch.ones(1)  # a first use imports much
        before = resident()
        loss.backward()
    assert any(isinstance(each, tuple) and each[0].shape == table.shape for each in results)
    assert resident() - before < table.nbytes / 4
    assert_close(bias.grad, 2 * bias.detach().cos())


def test_batch_norm_and_mean_loss_against_torch(wide):
    x, w, bias = floats = tracked([(2, 6, 5), (5,), (5,)])
    label = torch.tensor([[0, 4, -100, 2, 2, 1], [-100, -100, 3, 0, 1, 4]])
    y, centre, variance = wide.batch_norm(x, w, bias, eps=0.5)
    rows = torch.nn.functional.batch_norm(x.flatten(0, 1), None, None, w, bias, training=True, eps=0.5)
    assert_close((y.flatten(0, 1), variance, centre), (rows, *torch.var_mean(x, (0, 1), correction=0)))
    losses = wide.mean_cross_entropy(y, label), torch.nn.functional.cross_entropy(rows, label.flatten())
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, floats) for loss in losses))


def test_top_k_routing_against_torch(wide):
    (logits,) = tracked([(5, 70)])
    best, experts = logits.softmax(-1).topk(4)
    found, wanted = wide.top_k_routing(logits, k=4), (best / best.sum(-1, keepdim=True), experts)
    assert_close(found, wanted)
    seed = torch.from_numpy(normal(5, 4))
    assert_close(*(torch.autograd.grad(each[0], logits, seed) for each in (found, wanted)))


def test_top_p_sampling_against_torch(wide):
    logits, u = torch.from_numpy(3 * normal(200, 1500)), torch.linspace(0, 0.999, 200, dtype=torch.float64)
    ranked, order = logits.softmax(-1).sort(descending=True, stable=True)
    total = torch.where(ranked.cumsum(-1) - ranked < 0.75, ranked, 0).cumsum(-1)
    drawn = torch.searchsorted(total, u[:, None] * total[:, -1:], right=True)
    assert_close(wide.top_p_sampling(logits, u, p=0.75), order.gather(-1, drawn)[:, 0])


def test_non_max_suppression_against_torch(wide):
    corners, scores = torch.from_numpy(3 * normal(300, 2)), torch.from_numpy(normal(300))
    boxes = torch.cat([corners, corners + 2 + scores.abs()[:, None]], 1)
    both = (boxes[:, None, 2:].minimum(boxes[:, 2:]) - boxes[:, None, :2].maximum(boxes[:, :2])).clamp(min=0).prod(-1)
    overlap = both / (both.diag() + both.diag()[:, None] - both)
    wanted = []
    for i in scores.argsort(descending=True).tolist():
        wanted += [i] * bool((overlap[i, wanted] <= 0.25).all())
    assert wide.non_max_suppression(boxes, scores, threshold=0.25).tolist() == wanted
    assert 10 < len(wanted) < 200


def test_selective_scan_against_torch(wide):
    u, dt, a, b, c = floats = tracked([(2, 3, 11), (3, 11), (3, 5), (2, 1, 11, 5), (11, 5)])
    steps, h, ys = torch.nn.functional.softplus(dt), 0, []
    for t in range(11):
        h = torch.exp(steps[:, t, None] * a) * h + (steps * u)[..., t, None] * b[..., t, :]
        ys.append(h @ c[t])
    found, wanted = wide.selective_scan(u, steps, a, b, c), (torch.stack(ys, -1), h)
    assert_close(found, wanted)
    seeds = [torch.from_numpy(normal(*each.shape)) for each in wanted]
    gradients = [torch.autograd.grad(each, floats, seeds, retain_graph=True) for each in (found, wanted)]
    assert_close(*gradients)


def test_causal_convolution_in_chunks_against_torch(wide):
    x, w = torch.from_numpy(normal(2, 3, 20)), torch.from_numpy(normal(3, 4))
    state = torch.zeros(2, 3, 4, dtype=x.dtype)
    found = torch.cat([wide.causal_conv(chunk, w, state) for chunk in x.split([1, 2, 17], -1)], -1)
    assert_close(found, torch.nn.functional.conv1d(x, w[:, None], padding=3, groups=3)[..., :20])
    assert_close(state, x[..., -4:])


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embeddings_against_torch(wide, interleaved):
    x, c, s = floats = tracked([(3, 38), (4, 19), (5, 19)])
    position, seed = torch.tensor([2, 0, 2]), torch.from_numpy(normal(3, 38))
    a, b = (x[:, ::2], x[:, 1::2]) if interleaved else x.chunk(2, -1)
    turned = torch.complex(a, b) * torch.complex(c[position], s[position])
    wanted = torch.view_as_real(turned).flatten(1) if interleaved else torch.cat([turned.real, turned.imag], -1)
    found = (wide.rotary_interleaved if interleaved else wide.rotary)(x, position, c, s[:4])
    assert_close(found, wanted)
    assert_close(torch.autograd.grad(found, floats, seed), torch.autograd.grad(wanted, floats, seed))


def test_dropout_against_torch():
    """PyTorch draws another mask, so the two agree on what they keep and on how much."""
    x, dropout = torch.from_numpy(normal(40, 250)).float(), examples("torch").dropout
    found, other = (dropout(x, torch.tensor(seed), rate=0.25) for seed in (1, 2))
    torch.manual_seed(0)
    wanted = torch.nn.functional.dropout(x, 0.25)
    both = (found != 0) & (wanted != 0)
    assert_close(found[both], wanted[both])
    shares = [(found != 0).double().mean(), both.double().mean(), (found * other != 0).double().mean()]
    assert shares == pytest.approx([0.75, 0.75**2, 0.75**2], abs=0.02)
    assert torch.equal(dropout(x, torch.tensor(1), rate=0.25), found)


def test_group_quantisation_against_torch():
    x = torch.from_numpy(normal(5, 128)).float()
    q, scale = examples("torch").quantize_groups(x)
    groups = x.unflatten(-1, (-1, 32))
    assert_close(scale, groups.abs().amax(-1) / 127)
    assert_close(q, (groups / scale[..., None]).round().flatten(1).to(torch.int8))


def test_paged_attention_against_torch():
    q, caches = (torch.from_numpy(normal(*shape)).float() for shape in ((3, 24), (2, 9, 16, 24)))
    pages, lengths = torch.tensor([[8, 1, 4], [0, -1, -1], [2, 7, -1]]).int(), torch.tensor([48, 1, 21]).int()
    keys, values = caches[:, pages].flatten(2, 3)
    mask = torch.arange(48) < lengths[:, None, None]
    wanted = torch.nn.functional.scaled_dot_product_attention(q[:, None], keys, values, mask)[:, 0]
    assert_close(examples("torch").paged_attention(q, pages, lengths, *caches), wanted)


def test_a_compiled_gradient(wide):
    def loss(x, w, label):
        return wide.cross_entropy(wide.layer_norm(wide.swi_glu(x), w, eps=0.5), label).sum()

    for rows in (3, 5):
        floats, label = tracked([(rows, 8), (4,)]), torch.arange(rows) % 4
        wanted = torch.autograd.grad(loss(*floats, label), floats)
        assert_close(torch.autograd.grad(compiled(loss)(*floats, label), floats), wanted)
    torch.library.opcheck(torch.ops.in_float64.rms_norm.default, tuple(tracked([(3, 4), (4,)])))


def test_the_gradient_of_a_list():
    lists = build(ROOT / "tests" / "python" / "lists.op", "torch")
    a, b = torch.tensor([1.0, 2], requires_grad=True), torch.tensor([3.0], requires_grad=True)
    (lists.squares([a, b]) + a.sum()).backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([3, 5], [6])


def test_a_gradient_by_hand_has_no_further_derivative():
    lists = build(ROOT / "tests" / "python" / "lists.op", "torch")
    x = torch.ones(2, requires_grad=True)
    (first,) = torch.autograd.grad(lists.squares([x]), x, create_graph=True)
    with pytest.raises(RuntimeError, match="SquaresBack has no gradient"):
        first.sum().backward()
    with pytest.raises(RuntimeError, match="Squares has no forward-mode gradient"):
        torch.func.jvp(lambda x: lists.squares([x]), (x,), (x,))


def test_training_follows_the_built_in_ops():
    example = runpy.run_path(ROOT / "examples" / "training" / "train.py")
    losses = example["train"](example["ops_of"](build(ROOT / "examples" / "training" / "model.op", "torch")))
    np.testing.assert_allclose(losses, example["train"](example["BUILT_IN"]), rtol=1e-4)
    assert losses[-1] < losses[0] / 10


def test_a_missing_gradient_is_an_error(forms):
    x = torch.ones(3, requires_grad=True)
    for function in (forms.float, torch.ops.forms.float, compiled(forms.float), lambda x: forms.repeat(x)[1]):
        y = function(x) + x
        with pytest.raises(RuntimeError, match="(Float|Repeat) has no gradient"):
            y.sum().backward()
    with pytest.raises(RuntimeError, match="Float has no .*gradient"):
        torch.func.jvp(forms.float, (x.detach(),), (x.detach(),))
    with pytest.raises(RuntimeError, match="Float has no gradient"):
        torch.func.grad(lambda x: torch.vmap(forms.float)(x).sum())(x.detach())
    with pytest.raises(RuntimeError, match="Bump updates in place"):
        forms.bump(x)
    with torch.no_grad():
        assert not forms.bump(x).requires_grad


def test_integer_results_need_no_gradient(wide):
    boxes, scores = torch.tensor([[0, 0, 1, 1.0]]).double(), torch.ones(1).double()
    picked = torch.func.jvp(lambda x: x[wide.non_max_suppression(boxes, x)], (scores,), (3 * scores,))
    assert picked == (1, 3)


def test_autograd_notices_an_update(forms):
    for bump in (forms.bump, torch.ops.forms.bump):
        saved = torch.ones(3)
        y = (torch.ones(3, requires_grad=True) * saved).sum()
        bump(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.backward()


def test_a_plain_call_skips_the_dispatcher(forms, monkeypatch):
    for op in forms._OPS:
        monkeypatch.setattr(op, "direct", None)
    for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
        with mode():
            x = torch.nn.Parameter(torch.ones(1), requires_grad=mode is not torch.enable_grad)
            counter = torch.zeros(1)
            before = sys.getrefcount(x)
            copies = forms.repeat(x, N=2, dims=[7, None])
            assert_close(copies, [torch.tensor([8.0])] * 2)
            assert (sys.getrefcount(x), copies[0]._use_count(), copies[0].requires_grad) == (before, 1, False)
            assert copies[0].is_inference() == (mode is torch.inference_mode)
            forms.bump(counter)
            assert counter == 1


def test_whatever_watches_sees_an_eager_call(forms):
    class Watcher(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            seen.append(str(function))
            return function(*arguments, **keywords or {})

    x, seen = torch.ones(1), []
    with Watcher():
        forms.shift(x, x)
    with torch.autograd.profiler.profile() as profile:
        forms.shift(x, x)
    assert "forms__no_grad.shift.default" in seen
    assert "forms__no_grad::shift" in [event.name for event in profile.function_events]


def test_the_guide(tmp_path):
    run_page(ROOT / "docs" / "frameworks" / "torch.md", tmp_path)
