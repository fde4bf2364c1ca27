"""`--for jax`, against the real JAX."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from jax.test_util import check_grads
from numpy.testing import assert_allclose, assert_array_equal
from packages import (
    CASES,
    FORMS,
    HANDWRITTEN,
    TINY,
    build,
    build_into,
    check_reloads,
    examples,
    flushing_to_zero,
    function_for,
    handwritten,
    python,
    requirements,
    results_in,
)
from pages import run_page
from precise import GRADIENTS, SECOND_ORDER, SEVERAL, normal, precise

from support import ROOT, opc

jax.config.update("jax_num_cpu_devices", 4)

ROWS, WHOLE = PartitionSpec("d"), PartitionSpec()
WITH_BODIES = [name for name in CASES if name not in HANDWRITTEN]


@pytest.fixture(scope="module")
def forms():
    return build(FORMS, "jax")


@pytest.fixture(scope="module")
def nn():
    return examples("jax")


@pytest.fixture(scope="module")
def wide():
    return precise("jax")


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def example(name, **more):
    """The function takes the case's inputs, and ignores those that must stay concrete."""
    case = CASES[name]()

    def function(*inputs):
        given = [case.inputs[i] if i in case.concrete else x for i, x in enumerate(inputs)]
        return function_for(name, "jax")(*given, **case.attributes, **more)

    return case, function


def check(case, result):
    assert all(isinstance(each, jax.Array) for each in results_in(result))
    # Without x64, int32 stands in for int64.
    wanted = [x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) if x.dtype == np.int64 else x for x in case.wanted]
    case._replace(wanted=wanted).check([np.asarray(each) for each in results_in(result)])


def assert_maps(function, inputs, axes):
    """Each input has two slices; one that is not mapped stands for its first."""

    def sliced(i, x):
        return jax.tree.map(lambda each: each[i], x)

    def moved(axis, x):
        return jax.tree.map(lambda each: np.moveaxis(each, 0, axis), x)

    given = [sliced(0, x) if axis is None else moved(axis, x) for x, axis in zip(inputs, axes, strict=True)]
    mapped = jax.tree.leaves(jax.vmap(function, axes)(*given))
    for i in range(2):
        alone = function(*(sliced(0 if axis is None else i, x) for x, axis in zip(inputs, axes, strict=True)))
        for result, wanted in zip(mapped, jax.tree.leaves(alone), strict=True):
            assert result[i].shape == wanted.shape
            assert_allclose(np.float64(result[i]), np.float64(wanted), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_eager(name, enabled):
    case, function = example(name)
    with jax.enable_x64(enabled):
        inputs = jax.tree.map(jnp.asarray, case.inputs)
        check(case, function(*inputs))
    jax.tree.map(assert_array_equal, inputs, case.inputs)


@pytest.mark.parametrize("name", CASES)
def test_traced(name):
    chooses = name in HANDWRITTEN or name == "non_max_suppression"
    more = {"out_shapes": [each.shape for each in CASES[name]().wanted]} if chooses else {}
    case, function = example(name, **more)
    result = jax.jit(function)(*case.inputs)
    check(case, result)
    described = results_in(jax.eval_shape(function, *case.inputs))
    assert [(each.shape, each.dtype) for each in described] == [(x.shape, x.dtype) for x in results_in(result)]


@pytest.mark.parametrize("name", [name for name in WITH_BODIES if name != "non_max_suppression"])
def test_vmap(name):
    case, function = example(name)
    inputs = jax.tree.map(lambda x: np.stack([x, np.flip(x)]), case.inputs)
    alone = [tuple(0 if i == j else None for j in range(len(inputs))) for i in range(len(inputs))]
    for axes in {*alone, (-1,) * len(inputs)}:
        assert_maps(function, inputs, axes)


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_vmap_keeps_the_axis(nn, wide, axis):
    x = np.float32(normal(2, 3, 4, 5))
    assert_allclose(jax.vmap(jax.vmap(lambda x: nn.softmax(x, axis=axis)))(x), jax.nn.softmax(x, axis % 2 + 2), 1e-5)
    assert_allclose(jax.vmap(lambda x: wide.total(x, axis))(x), x.sum(axis % 3 + 1), atol=1e-5)


def test_vmap_of_a_batch_is_one_call(nn):
    x, w = jnp.ones((4, 8)), jnp.ones((4, 8))
    assert "while" not in jax.jit(jax.vmap(nn.rms_norm, (0, None))).lower(x, w[0]).as_text()
    assert "while" in jax.jit(jax.vmap(nn.rms_norm)).lower(x, w).as_text()


@pytest.mark.parametrize("outer", [(0, None), (None, 0), (1, 1)])
@pytest.mark.parametrize("inner", [(0, None), (None, 0)])
def test_loops_and_batches_nest(wide, x64, inner, outer):
    inputs = [normal(*[2] * (a is not None), *[2] * (b is not None), 2) for a, b in zip(outer, inner, strict=True)]
    inputs[0] = inputs[0] + 1
    found, wanted = (
        jax.jit(penalized(jax.vmap(jax.vmap(jax.value_and_grad(f), inner), outer)))(*inputs)
        for f in (wide.weigh, lambda x, w: (x * x * w).sum())
    )
    jax.tree.map(assert_allclose, found, wanted)


def test_vmap_of_a_list_or_a_run_is_one_call(nn, wide, x64):
    x, other = np.float32(normal(2, 3, 4)), np.float32(normal(3, 1))
    for function, wanted in [
        (lambda x: nn.concat([x, other], axis=-1), np.concatenate([x, [other] * 2], -1)),
        (lambda x: nn.min(x, axes=[-2], keep_dims=True), x.min(1, keepdims=True)),
        (jax.grad(lambda x: wide.weigh(jnp.float64(x), np.ones((3, 4)))), 2 * x),
    ]:
        assert_array_equal(jax.vmap(function)(x), wanted)
        assert "while" not in jax.jit(jax.vmap(function)).lower(x).as_text()


def test_vmap_and_sharding_keep_a_reduction_over_the_batch_whole(wide):
    x = jnp.float32([[1, 3], [10, 20]])
    assert_array_equal(jax.vmap(wide.deviation)(x), [[-1, 2], [-5, 6]])
    assert_array_equal(jax.vmap(jax.grad(lambda x: wide.deviation(x)[0]))(x), [[0.5, -0.5]] * 2)
    rows = jax.sharding.NamedSharding(jax.make_mesh((2,), ("d",), (AxisType.Auto,)), ROWS)
    assert_array_equal(jax.jit(wide.deviation)(jax.device_put(x, rows)), [[-7.5, -4.5], [3.5, 14.5]])


def test_vmap_keeps_a_dependent_batch_apart(forms, nn):
    assert_array_equal(jax.vmap(forms.centre)(jnp.float32([[1, 3], [10, 20]])), [[-1, 1], [-5, 5]])
    keys, slots, cache = jnp.float32([[[1], [2]], [[3], [4]]]), jnp.int32([0, 0]), jnp.zeros((1, 1))
    written, _ = jax.vmap(lambda key: nn.cache_write(key[:, None], key[:, None], slots, cache[None], cache[None]))(keys)
    assert_array_equal(written.ravel(), [2, 4])


def sharded(function, in_specs, out_specs, **options):
    mesh = jax.make_mesh((2,), ("d",), axis_types=(AxisType.Auto,))
    return jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
@pytest.mark.parametrize("check_vma", [True, False])
def test_gradients_under_shard_map(wide, x64, transform, check_vma):
    x, w = normal(4, 6), normal(6)
    for loss in [
        lambda x, w: (wide.rms_norm(x, jnp.ones(6)) * w).sum(),
        lambda x, w: (wide.rms_norm(x, w) ** 3).sum(),
        lambda x, w: (jax.vmap(wide.rms_norm, (0, None))(x, w) ** 3).sum(),
        lambda x, w: (jax.vmap(wide.rms_norm)(x, x * w) ** 3).sum(),
        lambda x, w: (wide.rms_norm(w, w) * x).sum(),
    ]:
        total = sharded(lambda x, w, f=loss: jax.lax.psum(f(x, w), "d"), (ROWS, WHOLE), WHOLE, check_vma=check_vma)
        found = transform(jax.value_and_grad(total, (0, 1)))(x, w)
        jax.tree.map(assert_allclose, found, jax.value_and_grad(loss, (0, 1))(x, w))


def square(kind):
    return jax.make_mesh((2, 2), ("a", "b"), axis_types=(kind, kind))


def penalized(function):
    """The results, and the gradients of their squares by all the inputs."""

    def loss(*inputs):
        results = function(*inputs)
        return sum((each**2).sum() for each in jax.tree.leaves(results)), results

    return lambda *inputs: jax.grad(loss, range(len(inputs)), has_aux=True)(*inputs)


P = PartitionSpec
# A function, and the shape and the sharding of each input.
SHARDED = {
    "a shared weight": (lambda ops, x, w: ops.layer_norm(x, w), ((4, 2, 3), P("b", "a")), ((3,), P())),
    "half of the mesh": (lambda ops, x, w: ops.rms_norm(x, w), ((3, 4, 3), P(None, "b")), ((3,), P())),
    "two axes at once": (lambda ops, x, w: ops.weigh(x, w), ((4, 2, 3), P(("b", "a"))), ((2, 3), P())),
    "broadcast": (lambda ops, x, y: ops.both(x, y)[:2], ((4, 1), P("a")), ((6,), P("b"))),
    "a list": (lambda ops, x, y: ops.concat([x, y]), ((3, 4), P(None, "a")), ((0, 4), P(None, "a"))),
    "placed runs": (lambda ops, x: ops.min(x, axes=[0, 2]), ((3, 4, 3, 2), P(None, "a", None, "b"))),
    "a table": (lambda ops, x, table: ops.embedding(table, jnp.int64(x > 0)), ((4,), P("a")), ((2, 3), P())),
    "a loop": (lambda ops, x: jax.vmap(ops.ranked)(x), ((4, 3), P("a"))),
    "a loop with a shared input": (
        lambda ops, x, w: jax.vmap(lambda x: ops.batch_norm(x, w, w))(x),
        ((4, 3, 2), P("b")),
        ((2,), P()),
    ),
    "a batch around a loop": (
        lambda ops, x, w: jax.vmap(jax.vmap(ops.rms_norm, (None, 0)), (1, None))(x, w),
        ((3, 4, 2), P(None, "a")),
        ((2, 2), P("b")),
    ),
    "vmap": (lambda ops, x, w: jax.vmap(ops.rms_norm, (0, None))(x, w), ((4, 2, 3), P("a", "b")), ((3,), P())),
}


def on_mesh(kind, function, *places):
    """Checks it against a run on one device, and gives the compiled program."""
    inputs, mesh = [normal(*shape) for shape, _ in places], square(kind)
    placed = [jax.device_put(x, NamedSharding(mesh, spec)) for x, (_, spec) in zip(inputs, places, strict=True)]
    compiled = jax.jit(function).lower(*placed).compile()
    jax.tree.map(functools.partial(assert_allclose, atol=1e-12), compiled(*placed), jax.jit(function)(*inputs))
    return compiled


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("name", SHARDED)
def test_a_sharded_batch_is_not_gathered(wide, x64, name, kind):
    function, *places = SHARDED[name]
    assert "all-gather" not in on_mesh(kind, penalized(functools.partial(function, wide)), *places).as_text()


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_what_cannot_be_split_is_gathered(wide, x64, kind):
    rows, whole = ((4, 2), P("a", "b")), ((2,), P())
    for function, *places in [
        (wide.batch_norm, rows, whole, whole),
        (wide.ranked, rows),
        (wide.rms_norm, rows, ((2,), P("a"))),
        (lambda x, y: wide.both(x, y)[0], rows, ((4, 2), P("b", "a"))),
        (jax.vmap(wide.ranked), rows),
    ]:
        on_mesh(kind, penalized(function), *places)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_a_fault_in_one_shard_ends_them_all(wide, kind):
    """The others must not wait for it at the sum."""
    rows, x = NamedSharding(square(kind), P("b")), jnp.arange(3.0)
    for function, message, good, bad in [
        (lambda i: wide.pick(x, i), "Pick: .*7", 3, [7, 0]),
        (lambda i: jax.grad(lambda x: wide.pick(x, i).sum())(x), "PickGrad: .*7", 2, [0, 7]),
        (lambda i: wide.scale(i, i)[1], "Scale: .* does not fit 32 bits", 6, [0, 2**30]),
        (lambda i: jax.vmap(wide.pick)(x + i[:, None], i), "Pick: .*7", 6, [0, 7]),
    ]:
        total = jax.jit(lambda i, function=function: function(i).sum())
        with pytest.raises((JaxRuntimeError, ValueError), match=message):
            total(jax.device_put(np.int32(bad), rows)).block_until_ready()
        assert total(jax.device_put(np.int32([1, 2]), rows)) == good


def test_uneven_shards_are_not_padded(wide, x64):
    on_mesh(AxisType.Auto, penalized(lambda x, w: wide.rms_norm(x[:3], w)), ((4, 2), P("a")), ((2,), P()))


def test_a_gradient_across_the_batch_keeps_mapped_calls_apart(wide, x64):
    assert_array_equal(jax.grad(lambda x: jax.vmap(wide.ranked)(x).sum())(jnp.zeros((2, 3))), [[0, 1, 2]] * 2)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_sharded_refs_and_axes(wide, forms, x64, kind):
    def steps(x):
        return jax.lax.fori_loop(0, 2, lambda _, x: forms.bump(x)[0], jnp.float32(x))

    assert "all-gather" not in on_mesh(kind, steps, ((4, 2), P("a", "b"))).as_text()
    total = on_mesh(kind, lambda x: wide.total(jnp.float32(x), 0), ((3, 4), P(None, "a")))
    assert "all-gather" not in total.as_text()
    with jax.set_mesh(square(kind)):
        x = jax.device_put(jnp.ones((4, 2), jnp.float32), P("a"))
        assert forms.shift(x, 1.0).sharding.is_equivalent_to(x.sharding, 2)
        assert jax.grad(lambda w: wide.rms_norm(jnp.float64(x), w).sum())(jnp.ones(2)).sharding.is_fully_replicated


def test_symbolic_sizes(nn, wide, forms, x64):
    def shape_of(function, *shapes):
        scope = jax.export.SymbolicScope(["h >= 2"])
        inputs = (jax.ShapeDtypeStruct(jax.export.symbolic_shape(x, scope=scope), jnp.float32) for x in shapes)
        return str(jax.eval_shape(function, *inputs).shape)

    assert shape_of(nn.rms_norm, "b, 3, d", "d") == "(b, 3, d)"
    assert shape_of(nn.swi_glu, "b, 2 * d") == "(b, d)"
    assert shape_of(nn.max_pool, "b, 2 * h, 6, 3") == "(b, h, 3, 3)"
    assert shape_of(lambda x, y: nn.concat([x, y]), "b, 3", "2 * b, 3") == "(3*b, 3)"
    assert shape_of(lambda x: nn.reshape(x, (-1, 3)), "b, 6") == "(2*b, 3)"
    assert shape_of(jax.vmap(lambda x: nn.min(x, axes=[0])), "b, n, 3") == "(b, 3)"
    assert shape_of(lambda x: forms.positive(x, out_shapes=[x.shape]), "n,") == "(n,)"
    for error, message, function, *shapes in [
        (ValueError, "RMSNorm: w has shape", nn.rms_norm, "b, 3", "4,"),
        (ValueError, "RMSNorm: the sizes .* must be equal", nn.rms_norm, "b, d", "d + 1,"),
        (ValueError, "Shift: the sizes b and n of the batch do not broadcast", forms.shift, "b,", "n,"),
        (ValueError, "Stretch: the shape of y does not follow from the symbolic sizes", forms.stretch, "n,"),
        (TypeError, "Reshape: a shape depends on the value of shape", lambda x: nn.reshape(x, x.shape), "b, 6"),
    ]:
        with pytest.raises(error, match=message):
            shape_of(function, *shapes)
    function = penalized(lambda x, w: wide.swi_glu(wide.layer_norm(x, w)))
    shapes = jax.export.symbolic_args_specs((normal(1, 2), normal(2)), ("b, 2 * d", "2 * d"))
    ours = [jax.export.DisabledSafetyCheck.custom_call("opc.in_float64")]
    exported = jax.export.export(jax.jit(function), disabled_checks=ours)(*shapes)
    for x in (normal(3, 4), normal(1, 6)):
        jax.tree.map(assert_allclose, exported.call(x, x[0]), function(x, x[0]))


@pytest.mark.parametrize("enabled", [False, True])
def test_weak_types_are_the_same_under_jit(forms, wide, enabled):
    with jax.enable_x64(enabled):
        for function, inputs, wanted in [
            (forms.shift, (jnp.int8(1), 2), np.int8(3)),
            (forms.shift, (2, jnp.float32(1)), np.float32(3)),
            (forms.shift, (jnp.complex64(1j), [2.0, 3]), np.complex64([2 + 1j, 3 + 1j])),
            (forms.shift, (jnp.int8(1), jnp.full(2, 2)), np.int8([3, 3])),
            (forms.float, (3,), np.float32(6)),
            (forms.name, (3,), np.int32(4)),
            (jax.grad(lambda x: wide.deviation([x, 0])[0]), (1.0,), jnp.array(0.5)),
            *[(forms.shift, (1, 0.5), np.float32(1.5))] * (not enabled),
        ]:
            for result in (function(*inputs), jax.jit(function)(*inputs)):
                assert_array_equal(result, wanted, strict=True)
        for transform in (lambda function: function, jax.jit):
            with pytest.raises(TypeError, match="Name: x has type float"):
                transform(forms.name)(1.5)
        with pytest.raises(ValueError, match="Shift: by: 300 does not fit int8"):
            forms.shift(jnp.int8(1), jnp.asarray(300))


def test_results_vary_as_their_inputs_do(forms):
    def axes(x, w):
        results = forms.shift(x, w), forms.shift(w, w), *forms.bump(x), forms.name(jnp.int32(x)), forms.tick()
        assert [len(jax.typeof(y).manual_axis_type.varying) for y in results] == [1, 0, 1, 1, 1, 1]
        return results[-1][None]

    forms.restart(0)
    assert sorted(jax.jit(sharded(axes, (ROWS, WHOLE), ROWS))(jnp.ones(2), jnp.ones(1)).tolist()) == [0, 1]


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_stateful_calls_keep_their_number_and_order(forms, transform):
    def calls(x):
        forms.restart(0)
        first, second = forms.next((x @ x).sum() * 0), forms.tick()
        forms.tick()
        mapped = jax.vmap(lambda _: forms.tick())(x[:2]), jax.vmap(forms.next)(x[0, :2])
        looped = jax.lax.fori_loop(0, 2, lambda _, total: total + forms.tick(), 0)
        return forms.stamp(x[0, 0])[0], looped, *mapped[::-1], second, first

    found = transform(calls)(jnp.ones((300, 300)))
    assert [each.tolist() for each in found] == [10, 15, [6, 7], [3, 4], 1, 0]


def test_calls_without_results_keep_their_order(forms):
    def calls(x):
        seen = []
        for at in (100, 5, 100, 5):
            forms.restart(at)
            seen.append(forms.tick())
        jax.vmap(forms.restart)(x)
        return *seen, forms.tick()

    assert jax.jit(calls)(jnp.int32([7, 8])) == (100, 5, 100, 5, 8)


def test_a_stateful_op_that_chooses_its_shape(forms):
    for transform in (jax.jit, jax.vmap, lambda call: sharded(call, ROWS, ROWS)):
        with pytest.raises(TypeError, match="Draw: .* needs out_shapes"):
            transform(lambda x: x + forms.draw())(jnp.zeros(2))
    call = jax.jit(lambda x: x + forms.draw(out_shapes=[[1]])[0])
    forms.restart(0)
    assert [call(0) for _ in range(3)] == [0, 1, 2]
    assert jax.grad(lambda x: x * forms.draw()[0])(1.0) == 3
    slow, x = jax.jit(lambda x: forms.next((x @ x).sum() * 0)), jnp.ones((1000, 1000))
    assert [each.item() for each in (slow(x), forms.draw(), slow(x), forms.draw())] == [4, 5, 6, 7]


def test_a_gradient_leaves_stateful_calls_in_their_loop(forms):
    for loop in [
        lambda x: jax.lax.scan(lambda total, _: (total * forms.tick(), None), x, length=3)[0],
        lambda x: jax.lax.fori_loop(0, 3, lambda _, total: total * forms.next(0.0), x),
    ]:
        for both in (jax.value_and_grad(loop), jax.value_and_grad(jax.jit(loop)), jax.jit(jax.value_and_grad(loop))):
            forms.restart(2)
            assert (*both(1.0), forms.tick()) == (24, 24, 5)
    with pytest.raises(TypeError, match="while_loop would repeat the calls"):
        jax.linearize(lambda x: jax.lax.while_loop(lambda y: y < 20, lambda y: y * forms.tick(), x), 1.0)


def test_a_stateful_op_runs_on_after_a_fault(forms):
    call, x = jax.jit(lambda x: forms.next((x @ x)[0, 0] * x[0, 0])), jnp.ones((300, 300))
    for _ in range(3):
        with pytest.raises((JaxRuntimeError, ValueError), match="Next: x is negative"):
            call(-x).block_until_ready()
        forms.restart(1)
        assert call(x) == 301


def test_a_stateful_op_beside_a_gradient(forms):
    def loss(x):
        return x * forms.next(jax.lax.stop_gradient(x))

    for gradient in (jax.grad(loss), jax.grad(jax.jit(loss)), jax.jit(jax.grad(loss))):
        forms.restart(4)
        assert (gradient(1.0), forms.tick()) == (5, 5)


def test_refs_come_back(forms, wide):
    x = jnp.arange(3.0)
    assert_array_equal(forms.bump(x), [[1, 2, 3], [0, 1, 2]])
    assert_array_equal(x, [0, 1, 2])
    assert_array_equal(wide.clash(x, x), [2, 1, 0])
    assert_array_equal(jax.jit(lambda x: wide.clash(y := x + 1, y))(x), [3, 2, 1])
    address = x.unsafe_buffer_pointer()
    assert jax.jit(lambda x: forms.bump(x)[0], donate_argnums=0)(x).unsafe_buffer_pointer() == address


def test_narrow_integers_stand_in(wide):
    total, twice = wide.scale(jnp.int32([1, -5]), jnp.int32([-2, 7]))
    assert total.dtype == twice.dtype == jnp.int32
    assert_array_equal([total, twice], [[-1, 2], [-4, 14]])
    assert wide.scale(jnp.uint32(2**31), jnp.uint32(1))[0] == np.uint32(2**31 + 1)
    with pytest.raises((JaxRuntimeError, ValueError), match="Scale: twice .* jax_enable_x64"):
        jax.block_until_ready(wide.scale(jnp.int32(0), jnp.int32(2**30)))
    with jax.enable_x64():
        assert wide.scale(0, 2**40)[1] == 2**41


def test_what_does_not_fit_is_refused(wide, forms):
    big, x = 2**32 + 1, jnp.ones(3)
    for message, call in [
        (f"Pick: i: {big} does not fit int32: turn on jax_enable_x64", lambda: wide.pick(x, np.int64([big]))),
        (f"Pick: i: {big} does not fit int32", lambda: wide.pick(x, big)),
        (f"Pick: i: {big} does not fit int32", lambda: wide.pick(x, [np.int64(big)])),
        (f"Pick: i: {2**70} does not fit", lambda: wide.pick(x, [2**70])),
        (f"Pick: i: {big} does not fit", lambda: jax.jit(lambda i: wide.pick(x, [i, np.int64(big)]))(0)),
        (f"Scale: x: {big} does not fit uint32", lambda: wide.scale(jnp.uint32(0), np.uint64(big))),
        (f"Range: limit: {big} does not fit int32", lambda: forms.range(0, np.int64(big))),
        ("Shift: by: 300 does not fit int8$", lambda: forms.shift(jnp.int8(1), [np.int32(300)])),
        ("Float: x: 1e.300 does not fit float32$", lambda: forms.float(1e300)),
        ("Positive: x: 1e.300 does not fit float32", lambda: forms.positive(np.float64([1e300]))),
        ("Turn: by: .* does not fit complex64", lambda: forms.turn(1j, 1e300j)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_array_equal(forms.float(np.float64([np.inf, 0.1]), l=1), np.float32([np.inf, 0.1]))
    for masked in (np.ma.array([1.0], mask=True), [np.ma.array([1.0], mask=True)]):
        with pytest.raises(TypeError, match="Positive: x: a masked array"):
            forms.positive(masked)


def test_numbers_keep_their_subnormals(forms):
    with flushing_to_zero():
        results = forms.float(1e-40, l=1), forms.float(np.float64(1e-40), l=1), forms.float(1, l=TINY)
    assert [result.tobytes() for result in results] == [TINY.tobytes()] * 3


SAVED = """
import pathlib, pickle, sys, jax, numpy as np, sums
from jax.experimental.serialize_executable import deserialize_and_load, serialize
inputs = np.int32(3), np.int32(4)
for name in ("add", "sub", "mul"):
    if sys.argv[1] == "save":
        program = jax.jit(getattr(sums, name)).lower(*inputs).compile()
        pathlib.Path(name).write_bytes(pickle.dumps(serialize(program)))
        continue
    try:
        print(deserialize_and_load(*pickle.loads(pathlib.Path(name).read_bytes()))(*inputs))
    except jax.errors.JaxRuntimeError as error:
        print(str(error).splitlines()[0])
"""


def test_a_saved_program_names_its_ops(tmp_path):
    add = "op Add(a, b int32[]) (c int32[]) {{ {}; c = (a + b) * times + plus }}\n"
    sub = "op Sub({} int32[]) (c int32[]) {{ c = a - b }}\n"
    times, plus, source = "attr times int32 = 10", "attr plus int32 = 1", tmp_path / "sums.op"
    mul = "op Mul(a, b int32[]) (c int32[]) { c = a * b }\n"
    source.write_text(add.format(f"{times}; {plus}") + sub.format("a, b") + mul)
    build_into(tmp_path, source, "jax")
    python(SAVED, tmp_path, "save")
    source.write_text(sub.format("b, a") + add.format(f"attr more bool = true; {plus}; {times}"))
    build_into(tmp_path, source, "jax")
    assert python(SAVED, tmp_path, "load").splitlines() == [
        "71",
        "INVALID_ARGUMENT: Sub: a has changed since this call was traced",
        "INVALID_ARGUMENT: sums has no op Mul",
    ]


def test_reloading(tmp_path):
    check_reloads("jax", tmp_path, "2")


def test_requirements(forms):
    assert requirements(forms) == ["jax>=0.10,<0.11", f"jaxlib>={jax.__version__},<0.11"]


def test_float64_names_the_setting(wide):
    for call in (lambda: wide.swi_glu(np.ones(2)), lambda: wide.widen(1.0), lambda: wide.both(1.0, 2.0)):
        with pytest.raises(TypeError, match="needs float64: turn on jax_enable_x64"):
            call()
    with jax.enable_x64():
        assert wide.widen(1.0) == 0.1


def test_sizes_from_values(forms):
    assert_array_equal(forms.range(jnp.int32(2), 5), [2, 3, 4])
    assert_array_equal(jax.jit(lambda n: forms.range(2, n) + 1, static_argnums=0)(4), [3, 4])
    with pytest.raises(TypeError, match="Range: a shape depends on the value of limit, which is traced"):
        jax.jit(lambda n: forms.range(2, n))(4)


def test_sizes_that_the_kernel_chooses(forms):
    x = jnp.array([1.0, -2, 3])
    assert_array_equal(forms.positive(x), [1, 3])
    assert forms.positive(-abs(x)).shape == (0,)
    assert_array_equal(jax.vmap(lambda x: forms.positive(x, out_shapes=[[2]]))(jnp.stack([x, 2 * x])), [[1, 3], [2, 6]])
    with pytest.raises(TypeError, match="Positive: .* needs out_shapes"):
        jax.jit(forms.positive)(x)
    with pytest.raises(JaxRuntimeError, match="Positive: values"):
        forms.positive(x, out_shapes=[[3]]).block_until_ready()
    with pytest.raises(JaxRuntimeError, match="Reshape: .* cannot take the shape"):
        handwritten("jax").reshape(x, [2, -1])


def test_attributes_and_names(forms):
    one = jnp.float32(1)
    assert forms.lambda_(one, one, one, one) == 4
    assert forms.lambda_(one, one, one, one, _rt_2=5, seed=3) == 5
    assert forms.shift(one, 1) + forms.shift(one, one, one) == 5
    assert forms.turn(jnp.complex64(1j), 2, scale=3j) == -6
    assert forms.iota(n=2, Q=jnp.bfloat16).dtype == jnp.bfloat16
    assert forms.pad(jnp.ones(12), steps=[0, 2, 0], mode="narrow").shape == (8,)
    assert_array_equal(forms.repeat([1.0], N=3, dims=[7, None]), [[8]] * 3)
    assert_array_equal(forms.repeat([1.0], dims=[5], out_shapes=[[1]] * 2), [[6]] * 2)
    assert [np.signbit(forms.float(one, l=zero)) for zero in (0.0, -0.0)] == [False, True]
    both = jax.jit(lambda x: [forms.float(x, l=zero) for zero in (0.0, -0.0)])(one)
    assert np.signbit(both).tolist() == [False, True]
    assert forms.shift(jnp.ones((0, 3)), one).shape == (0, 3)


def test_small_kinds(forms):
    for kind in (jnp.float8_e4m3fnuz, jnp.float8_e8m0fnu):
        y, same = jax.jit(forms.twice)(jnp.array([1, 2], kind))
        assert (y.dtype, y.tolist(), same.tolist()) == (kind, [2, 4], [1, 2])
    for kind in (jnp.int4, jnp.float4_e2m1fn):
        with pytest.raises(TypeError, match="XLA packs them"):
            forms.twice(jnp.array([1, 2], kind))


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit])
def test_errors(nn, forms, transform):
    x = jnp.ones(8)
    for error, message, function in [
        (ValueError, "RMSNorm: w has shape", lambda x: nn.rms_norm(x, x[1:])),
        (ValueError, "RMSNorm: .*eps must be positive", lambda x: nn.rms_norm(x, x, eps=0)),
        (ValueError, "Softmax: axis is 2", lambda x: nn.softmax(x, axis=2)),
        (
            ValueError,
            "Softmax: the attribute axis .* out of range, which is from -",
            lambda x: nn.softmax(x, axis=2**63),
        ),
        (TypeError, "Softmax: the attribute axis", lambda x: nn.softmax(x, axis=0.5)),
        (TypeError, "Softmax: x has type int32", lambda x: nn.softmax(jnp.int32(x))),
        (TypeError, "Softmax: the input x is missing", lambda x: nn.softmax(None)),
        (TypeError, "CrossEntropy: label has type float32", lambda x: nn.cross_entropy(x, 1.5)),
        (JaxRuntimeError, "INVALID_ARGUMENT: CrossEntropy: ", lambda x: nn.cross_entropy(x, 8)),
        (JaxRuntimeError, "Name: .*zero", lambda x: forms.name(jnp.int32(x) - 1)),
    ]:
        with pytest.raises(error, match=message):
            transform(function)(x).block_until_ready()


def test_refusals(tmp_path):
    (source := tmp_path / "lacking.op").write_text("op Join(x string) (y string)\nop Call() { attr f func }\n")
    errors = opc("gen", source, "--for", "jax", "-o", tmp_path / "out", status=1).stderr
    assert "JAX cannot express Join: it has no tensors of string" in errors
    assert "JAX cannot express Call" in errors


def test_threads(nn):
    x, w = np.float32(normal(512, 2048)), np.float32(normal(2048))
    results = jax.jit(lambda x: [nn.rms_norm(x, w, eps=eps) for eps in (1e-6, 1, 2)])(x)
    for result, eps in zip(results, (1e-6, 1, 2), strict=True):
        assert_array_equal(result[-3:], nn.rms_norm(x[-3:], w, eps=eps))
        assert_allclose(result, x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * w, rtol=1e-5)


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(wide, x64, name):
    function, shapes = GRADIENTS[name]
    function = functools.partial(function, wide)
    inputs = [normal(2, *shape) for shape in shapes]
    check_grads(function, [x[0] for x in inputs], 1, ["rev"])
    check_grads(jax.jit(jax.vmap(function)), inputs, 1, ["rev"])
    gradient = jax.grad(lambda *inputs: (function(*inputs) ** 2).sum(), range(len(inputs)))
    for axes in itertools.product([0, None], repeat=len(inputs)):
        if axes.count(0) == 1:
            assert_maps(gradient, inputs, axes)


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_both_modes_to_the_second_order(wide, x64, name):
    function, shapes = GRADIENTS[name]
    check_grads(
        jax.jit(lambda *inputs: function(wide, *inputs) ** 2), [normal(*shape) for shape in shapes], 2, eps=1e-5
    )


def test_hessians(wide, x64):
    def plain(x, w):
        return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 0.5) * w

    x, w = normal(2, 3), normal(3)
    for outer, inner, by in [
        (jax.jacfwd, jax.jacrev, (0, 1)),
        (jax.jacrev, jax.jacfwd, 0),
        (jax.jacfwd, jax.jacfwd, 0),
    ]:
        found, wanted = (
            jax.jit(outer(inner(f, by), by))(x, w) for f in (lambda x, w: wide.rms_norm(x, w, eps=0.5), plain)
        )
        jax.tree.map(functools.partial(assert_allclose, atol=1e-12), found, wanted)


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_second_order(wide, x64, kind):
    def curvature(x, w):
        return jax.jvp(penalized(wide.rms_norm), (x, w), (jnp.cos(x), w))[1]

    assert "all-gather" not in on_mesh(kind, curvature, ((4, 2, 3), P("a", "b")), ((3,), P())).as_text()


def test_a_gradient_keeps_only_the_inputs(wide, x64):
    """A frozen weight needs no tangent of zeros."""
    x, w = jnp.ones((2, 3)), jnp.ones(3)
    pull_back = jax.vjp(lambda x: wide.rms_norm(x, w), x)[1]
    assert sorted(each.shape for each in jax.tree.leaves(pull_back) if hasattr(each, "shape")) == [(2, 3), (3,)]


def test_a_frozen_table_has_no_tangent_in_memory(wide, x64):
    table, at, bias = normal(10_000, 4), jnp.array([7, 9_999]), normal(4)

    def along(table, bias):
        return jax.jvp(lambda bias: wide.lookup(table, at, bias), (bias,), (2 * bias,))[1]

    assert jax.jit(along).lower(table, bias).compile().memory_analysis().temp_size_in_bytes < 10_000
    both = jax.jvp(lambda table, bias: wide.lookup(table, at, bias), (table, bias), (0 * table, 2 * bias))[1]
    assert_array_equal(along(table, bias), both)


@pytest.mark.parametrize("name", SEVERAL)
def test_only_the_wanted_gradient_is_asked_for(wide, x64, name, monkeypatch):
    function, shapes = GRADIENTS[name]
    floats, masks, launch = [normal(*shape) for shape in shapes], [], wide._jax_launch.Launch

    def loss(*floats):
        return jnp.sin(function(wide, *floats)).sum()

    def run(self, *arrays, run=launch.run):
        masks.extend(self.attributes[-1] if self.op.takes_unwanted else ())
        return run(self, *arrays)

    among_all = jax.grad(loss, range(len(floats)))(*floats)
    monkeypatch.setattr(launch, "run", run)
    jax.clear_caches()
    assert_allclose(jax.grad(loss, 1)(*floats), among_all[1], atol=1e-12)
    assert masks == [] if name == "concat" else [mask & 3 for mask in masks] == [1]


def test_derivatives_read_a_ref_as_it_was(wide, x64):
    def loss(x, rate):
        return sum(wide.decay(x, rate))

    assert jax.grad(loss, (0, 1))(3.0, 4.0) == (24, 0)
    assert_array_equal(jax.vmap(jax.hessian(loss), (0, None))(jnp.ones(2), 4.0), [8, 8])


def test_a_gradient_with_narrow_indices(wide):
    gradient = jax.jit(jax.grad(lambda x, i: wide.pick(x, i).sum()))(jnp.ones(3), jnp.int32([2, 0, 2]))
    assert_array_equal(gradient, [1, 0, 2])


def test_a_missing_gradient_is_an_error(wide, forms):
    x = jnp.ones(2)
    for transform in (jax.grad, lambda f: jax.grad(jax.jit(f)), jax.jacfwd):
        with pytest.raises(TypeError, match="Float has no gradient"):
            transform(lambda x: (forms.float(x) + x).sum())(x)
    with jax.enable_x64():
        for transform in (jax.hessian, lambda f: jax.jacrev(jax.grad(f))):
            with pytest.raises(TypeError, match="Ranked has no (gradient of the second order|forward-mode)"):
                transform(wide.ranked)(1.0)
        with pytest.raises(TypeError, match="Ranked has no forward-mode derivative"):
            jax.jvp(wide.ranked, [1.0], [1.0])
        with pytest.raises(TypeError, match="Both has no derivative of the third order"):
            jax.grad(jax.grad(jax.grad(lambda x: wide.both(x, x)[0])))(1.0)
        with pytest.raises(TypeError, match="Ranked is not known to be linear"):
            jax.linear_transpose(wide.ranked, 1.0)(1.0)
    assert_array_equal(jax.grad(lambda x: (x * forms.float(jax.lax.stop_gradient(x))).sum())(x), [2, 2])


def test_the_guide(tmp_path):
    run_page(ROOT / "docs" / "frameworks" / "jax.md", tmp_path)


def test_a_ref_carries_no_gradient(forms):
    def loss(x, scale):
        scale, total, first = forms.track(x, scale, x)
        return (first + forms.track(x, scale, total)[2]).sum()

    x, scale = jnp.float32([1, 2]), jnp.float32([3, 4])
    assert [each.tolist() for each in jax.jit(jax.grad(loss, (0, 1)))(x, scale)] == [[14, 40], [0, 0]]
    assert jax.jvp(loss, (x, scale), (jnp.ones_like(x), scale))[1] == 54
