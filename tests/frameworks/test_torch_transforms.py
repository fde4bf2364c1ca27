"""An op under PyTorch's transformations, against the same formula in PyTorch's own ops."""

import functools
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from frameworks.torch_cases import FORMULAS, BuiltIn, Llama, built_in_optimizer, own_optimizer, randoms, total, train
from packages import EXAMPLES, FORMS, build, folder_of, scratch
from torch import func
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

from support import ROOT

pytestmark = pytest.mark.filterwarnings("error:.*performance drop")  # of vmap without a rule
compiled = functools.partial(torch.compile, backend="aot_eager", fullgraph=True)


@pytest.fixture(scope="module")
def ops():
    stems = ["rms_norm", "rotary", "swiglu", "cross_entropy", "adamw", "adamw_list"]
    paths = [ROOT / "tests" / "python" / "transforms.op", *(EXAMPLES / f"{stem}.op" for stem in stems)]
    source = Path(scratch.name, "transformed.op")
    source.write_text("type Float = float32 | bfloat16\n" + "".join(path.read_text("utf-8") for path in paths), "utf-8")
    # Its many derivatives take minutes to compile if all their vector functions are inlined.
    return build(source, "torch", CXXFLAGS="-O0", OPC_ISA="baseline")


@pytest.fixture(scope="module")
def forms():
    return build(FORMS, "torch")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Calls(TorchDispatchMode):
    """Those that reach the package's kernels."""

    count = 0

    def __torch_dispatch__(self, op, _types, arguments=(), keywords=None):
        self.count += op.namespace.startswith("transformed")
        return op(*arguments, **(keywords or {}))


def each(floats):
    return tuple(range(len(floats)))


def scalar(f):
    return lambda *floats: total(f(*floats))


def mapped(position, dimension):
    def transform(f, *floats):
        at = position % len(floats)
        given = [torch.stack([x, x.cos()], dimension) if i == at else x for i, x in enumerate(floats)]
        return func.vmap(f, tuple(dimension if i == at else None for i in each(floats)))(*given)

    return transform


def gradient(f, *floats):
    return func.grad(scalar(f), each(floats))(*floats)


def jvp(f, *floats):
    """Along a direction that moves with the first input, and leaves the others still."""
    x, *others = floats
    return func.jvp(lambda x: f(x, *others), (x,), (x.cos(),))[1]


def jacfwd(f, *floats):
    return func.jacfwd(f, each(floats))(*floats)


def duals(f, *floats):
    """Forward mode, and then forward over reverse."""
    with forward_ad.dual_level():
        given = [forward_ad.make_dual(x.requires_grad_(), x.detach().cos()) for x in floats]
        loss = total(f(*given))
        return [forward_ad.unpack_dual(y).tangent for y in (loss, *torch.autograd.grad(loss, given))]


def double_backward(f, *floats):
    slopes = torch.autograd.grad(total(f(*(x.requires_grad_() for x in floats))), floats, create_graph=True)
    return torch.autograd.grad(total(slopes), floats)


def of(outer, inner):
    return lambda f, *floats: outer(functools.partial(inner, f), *floats)


TRANSFORMS = {
    "vmap": mapped(0, 0),
    "vmap of the last input": mapped(-1, -1),
    "vmap of vmap": of(mapped(0, 1), mapped(-1, 0)),
    "grad": gradient,
    "per-sample gradients": of(mapped(0, 0), gradient),
    "grad of vmap": of(gradient, mapped(-1, 0)),
    "jacrev": lambda f, *floats: func.jacrev(f, each(floats))(*floats),
    "jacfwd": jacfwd,
    "hessian": lambda f, *floats: func.hessian(scalar(f), each(floats))(*floats),
    "grad of grad": of(gradient, gradient),
    "grad of jvp": of(gradient, jvp),
    "jvp of jvp": of(jvp, jvp),
    "grad of jacfwd": of(gradient, lambda f, *floats: jacfwd(scalar(f), *floats)),
    "dual tensors": duals,
    "double backward": double_backward,
    # It differentiates three times, but only twice by the inputs.
    "hvp": lambda f, *floats: torch.autograd.functional.hvp(scalar(f), floats, floats)[1],
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("name", FORMULAS)
def test_transform(ops, name, transform):
    function, formula, shapes = FORMULAS[name]
    found, wanted = (TRANSFORMS[transform](f, *randoms(*shapes)) for f in (functools.partial(function, ops), formula))
    assert_close(found, wanted)


@pytest.mark.parametrize("transform", ["per-sample gradients", "jacrev", "hessian", "grad of jvp"])
def test_a_compiled_transform(ops, transform):
    """By one input, as Dynamo cannot trace a Jacobian by several."""
    (x, w), run = [x.requires_grad_() for x in randoms((3, 2), (2,))], TRANSFORMS[transform]
    found = compiled(lambda x, w: run(lambda x: ops.gate(x, w)[0], x))(x, w)
    assert_close(found, run(lambda x: torch.tanh(x * w), x))


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_compiled_dual_tensors(ops, backend):
    def tangent(x, w):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(ops.gate(forward_ad.make_dual(x, x), w)[0]).tangent

    x, w = randoms((3, 2), (2,))
    assert_close(compiled(tangent, backend=backend)(x, w), x * w / (x * w).cosh() ** 2)


@pytest.mark.parametrize("outer", [gradient, jvp])
@pytest.mark.parametrize("inner", [gradient, jvp])
def test_beyond_the_second_order(ops, outer, inner):
    x, w, by = randoms((3, 2), (2,), (3, 2))

    def by_directions(f, by):
        def first(x):
            return func.vjp(f, x)[1](by.sin())[0] if inner is gradient else func.jvp(f, (x,), (by.sin(),))[1]

        return func.jvp(first, (x,), (by,))[1]

    own, plain = lambda x: ops.gate(x, w)[0], lambda x: torch.tanh(x * w)
    assert_close(*(outer(functools.partial(by_directions, f), by) for f in (own, plain)))
    with pytest.raises(RuntimeError, match="Gate has no gradient of the third order"):
        of(outer, of(jvp, inner))(own, x)


WITH_SHARED_INPUT = {"an absent input", "one output of three", "a broadcast batch", "a run"}


@pytest.mark.parametrize("name", FORMULAS)
def test_vmap_makes_one_call_of_an_independent_batch(ops, name):
    function, _, shapes = FORMULAS[name]
    x, *others = randoms(*shapes)
    with Calls() as calls:
        func.vmap(lambda x: function(ops, x, *others))(torch.stack([x] * 5))
    assert calls.count == (5 if name == "across the batch" else 1)
    with Calls() as calls:  # each index needs its own gradient of a shared input
        func.vmap(func.grad(lambda floats: total(function(ops, *floats))), (([0] + [None] * len(others),)))(
            [torch.stack([x] * 5), *others]
        )
    assert calls.count == (10 if name == "across the batch" else 6 if name in WITH_SHARED_INPUT else 2)


def test_vmap_keeps_axes_and_their_faults(ops):
    (x,) = randoms((2, 3, 3, 3))
    for a, b in [(0, -1), (2, -2)]:
        assert_close(
            func.vmap(lambda x, a=a, b=b: ops.trace(x, a=a, b=b))(x),
            func.vmap(torch.diagonal, (0, None, None, None))(x, 0, a, b).sum(-1),
        )
    with pytest.raises(RuntimeError, match="axis is 3, but x has rank 3"):
        func.vmap(lambda x: ops.along(x, x, axis=3))(x)
    assert func.vmap(ops.along)(x[:0], x[:0]).shape == (0, 3, 3, 3)
    with pytest.raises(RuntimeError, match="Centre: vmap calls it for each index here, so it needs at least one"):
        func.vmap(ops.centre)(x[:0])


def test_vmap_updates_refs(ops):
    a, b, latest = randoms((3, 2, 4), (3,), (2, 4))
    wanted = a / 2 + b[:, None, None] / 4
    func.vmap(lambda a: (ops.blend(a, b), a)[1], 1)(a)
    assert_close(a, wanted)
    func.vmap(lambda x, latest: (ops.tally(x, latest), x)[1], (1, 0))(a, latest)
    assert_close(latest, a[-1])
    with pytest.raises(RuntimeError, match="Blend: a is updated in place, so under vmap it must be mapped"):
        func.vmap(lambda other: (ops.blend(b, other), other)[1])(a[:, 0].T)


@pytest.mark.parametrize(
    "transform", [gradient, jvp, duals, double_backward, lambda f, x: torch.autograd.grad(total(compiled(f)(x)), x)]
)
def test_a_derivative_sees_a_ref_as_it_was(ops, transform):
    (x, before), calls = randoms((3, 2), (2,)), torch.tensor(0)
    level = before.clone()
    found = transform(lambda x: ops.follow(x, level, calls), x.requires_grad_())
    assert_close(found, transform(lambda x: x * x * before, x))
    assert_close((level, calls.item()), (before + x.mean(0), 1))
    with pytest.raises(RuntimeError, match="Follow: level is updated in place and has no gradient"):
        ops.follow(x, level.requires_grad_(), calls)


def test_autocast_promotes(ops, forms):
    x, w = torch.randn(3, 4).bfloat16(), torch.randn(4, requires_grad=True)
    with pytest.raises(RuntimeError, match="w has type float32, but must be bfloat16"):
        ops.rms_norm(x, w)
    wanted = BuiltIn.rms_norm(x, w)
    with torch.autocast("cpu", torch.bfloat16):
        for function in (ops.rms_norm, torch.ops.transformed.rms_norm, func.vmap(ops.rms_norm, (0, None))):
            assert_close(function(x, w.detach()), wanted)
            assert_close(*(torch.autograd.grad(y.sum(), w, retain_graph=True) for y in (function(x, w), wanted)))
        assert ops.rms_norm(x, w.bfloat16()).dtype == torch.bfloat16
        assert ops.rms_norm(x, w.half()).dtype == torch.float32
        assert_close(forms.float(x), 2 * x.float())
        p, m, v = torch.ones(3, 4), torch.zeros(3, 4), torch.zeros(3, 4)
        ops.adam_w(p, m, v, x, step=1)
        assert_close(m, 0.1 * x.float())
        with pytest.raises(RuntimeError, match="grad has type float32, but must be bfloat16"):
            ops.adam_w(x, m, v, p, step=1)


@pytest.mark.parametrize("transform", [lambda call: call, compiled], ids=["eager", "compiled"])
def test_python_numbers(ops, forms, transform):
    def calls(x, small):
        return [
            forms.shift(x, 2, [0.5, 1]),
            forms.shift(small, -128),
            forms.shift(1, 2),
            forms.shift(1, 2.5),
            forms.shift(1, [2j]),
            ops.join([[0], x.double() * 0]),
            ops.cross_entropy(x * 0, 1).exp(),
        ]

    small = torch.tensor(1, dtype=torch.int8)
    values = [[3.5, 5], -127, 3, 3.5, [1 + 2j], [0, 0, 0], 2]
    dtypes = [torch.float32, torch.int8, torch.int8, torch.float32, torch.complex64, torch.float64, torch.float32]
    wanted = [torch.tensor(value, dtype=dtype) for value, dtype in zip(values, dtypes, strict=True)]
    assert_close(transform(calls)(torch.tensor([1.0, 2]), small), wanted)


def test_numbers_that_do_not_fit(ops, forms):
    x, small = torch.ones(2), torch.ones(2, dtype=torch.int8)
    for call, message in [
        (lambda: forms.shift(small, 128), "Shift: by has 128, but must fit int8, from -128 to 127"),
        (lambda: forms.shift(x, [1e39]), r"Shift: by has 1e\+39, but must fit float32, from -3.4"),
        (lambda: forms.shift(small, 1.0), "Shift: by is a Python float, but must be int8"),
        (lambda: forms.shift(x, True), "Shift: by is a Python bool, but must be float32"),
        (lambda: forms.shift(x, [[1], [2, 3]]), "Shift: by is no array"),
        (lambda: forms.shift(x, [x]), "Shift: by holds a Tensor, but must hold only Python's numbers"),
        (lambda: forms.bump(1.0), "Bump: x is updated in place, so it must be a tensor"),
        (lambda: forms.iota(n=2**63), f"Iota: n is {2**63}, but must fit int64, from {-(2**63)} to {2**63 - 1}"),
        (lambda: forms.pad(x, steps=[1, -(2**70)]), f"Pad: steps is {-(2**70)}, but must fit int64, from"),
        (lambda: ops.along(x, x, axis=2**31), f"Along: axis is {2**31}, but must fit int32, from {-(2**31)} to"),
        (lambda: forms.float(x, l=1e39), r"Float: l is 1e\+39, but must fit float32, from -3.4"),
        (lambda: forms.lambda_(1, 1, 1, 1, seed=2**63), f"passes a uint64 from 0 to {2**63 - 1}"),
        (compiled(lambda: forms.iota(n=2**63)), f"Iota: n is {2**63}, but must fit int64"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            call()


def without_recompiling(function, values):
    """The second call makes a symbol of what has changed."""
    for turn, value in enumerate(values):
        with torch.compiler.set_stance("default" if turn < 2 else "fail_on_recompile"):
            yield value, function(value)


def test_a_float_that_changes_compiles_once(ops, forms):
    x, w = (each.requires_grad_() for each in randoms((3, 2), (2,)))
    function = compiled(
        lambda gain: ops.gate(x, w, gain=gain)[0] + func.vmap(lambda x: ops.gate(x, w, gain=gain)[0])(x)
    )
    for gain, y in without_recompiling(function, [0.5, 1.5, 2.5, 3.5]):
        wanted = 2 * gain * torch.tanh(x * w)
        assert_close((y, torch.autograd.grad(y.sum(), w)), (wanted, torch.autograd.grad(wanted.sum(), w)))
    with pytest.raises(RuntimeError, match="Gate: gain is too small"):
        function(0.001)

    def others(share):
        ops.blend(a := torch.ones(2).double(), torch.ones(2).double(), shares=[share, 1.0])
        return forms.shift(a.float(), share)

    for share, y in without_recompiling(compiled(others, backend="inductor"), [0.5, 1.5, 2.5]):
        assert y.tolist() == [2 * share + 1] * 2


def test_an_update_compiles_after_forward_mode_has(ops):
    x, w = randoms((3, 2), (2,))
    compiled(lambda x: func.jvp(lambda x: ops.gate(x, w)[0], (x,), (x,)))(x)
    a = torch.ones(2).double()
    compiled(lambda a: ops.blend(a, w), backend="inductor")(a)
    assert_close(a, 0.5 + 0.25 * w)


def test_a_float_that_sets_a_size_is_a_constant(forms):
    function = compiled(lambda factor: forms.stretch(torch.ones(4), factor=factor))
    assert [len(function(factor)) for factor in (0.5, 1.5, 2.5)] == [2, 6, 10]


def test_defaults_with_dynamic_shapes_and_checkpoints(ops):
    def twice(norm, x, w):
        return checkpoint(norm, checkpoint(norm, x, w, use_reentrant=False), w, use_reentrant=False).square().sum()

    x, w = torch.randn(3, 4), torch.randn(4, requires_grad=True)
    found, wanted = compiled(twice, dynamic=True)(ops.rms_norm, x, w), twice(BuiltIn.rms_norm, x, w)
    assert_close(*((loss, torch.autograd.grad(loss, w)) for loss in (found, wanted)), rtol=1e-4, atol=1e-4)
    assert "eps: float = 1e-06" in str(inspect.signature(ops.rms_norm))


def test_a_compiled_llama_trains_under_autocast(ops):
    plain, model = Llama(BuiltIn), Llama(ops)
    autocast = torch.autocast("cpu", torch.bfloat16)
    wanted = train(autocast(plain.forward), plain, built_in_optimizer(plain))
    found = train(autocast(compiled(model.forward)), model, own_optimizer(model, ops, compiled))
    assert_close(found, wanted, rtol=0.01, atol=0)
    assert found[-1] < found[0] / 4


def test_two_processes(ops, tmp_path):
    env = os.environ | {"PYTHONPATH": str(folder_of(ops)), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-B", Path(__file__).with_name("torch_rank.py")]
    ranks = [subprocess.Popen([*command, rank, tmp_path / "store"], env=env) for rank in "01"]
    assert [rank.wait() for rank in ranks] == [0, 0]
