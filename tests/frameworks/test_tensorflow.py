"""`--for tensorflow`, against the real TensorFlow."""

import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from packages import (
    CASES,
    FORMS,
    TINY,
    build,
    check_reloads,
    examples,
    flushing_to_zero,
    folder_of,
    function_for,
    handwritten,
    python,
    requirements,
    results_in,
)
from pages import run_page
from precise import GRADIENTS, SECOND_ORDER, SEVERAL, normal, precise

from support import ROOT, opc

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

function = functools.partial(tf.function, autograph=False)


@pytest.fixture(scope="module")
def forms():
    return build(FORMS, "tensorflow")


@pytest.fixture(scope="module")
def nn():
    return examples("tensorflow")


@pytest.fixture(scope="module")
def wide():
    return precise("tensorflow")


def shape_of(call, *shapes):
    traced = function(call).get_concrete_function(*map(tf.TensorSpec, shapes))
    shape = traced.structured_outputs.shape
    return None if shape.rank is None else shape.as_list()


@pytest.mark.parametrize("mode", ["eager", "graph", "unknown ranks"])
@pytest.mark.parametrize("name", CASES)
def test_examples(name, mode):
    case = CASES[name]()
    inputs = tf.nest.map_structure(tf.constant, case.inputs)

    def call(*inputs):
        return function_for(name, "tensorflow")(*inputs, **case.attributes)

    unknown = tf.nest.map_structure(lambda x: tf.TensorSpec(None, x.dtype), inputs)
    run = call if mode == "eager" else function(call, input_signature=None if mode == "graph" else unknown)
    case.check([result.numpy() for result in results_in(run(*inputs))])
    tf.nest.map_structure(assert_array_equal, inputs, case.inputs)


def test_names(nn):
    graph = function(lambda x: nn.softmax(nn.rms_norm(x, x), name="mine")).get_concrete_function(tf.ones(3)).graph
    nodes = {node.name: node.type for node in graph.get_operations()}
    assert (nodes["RMSNorm"], nodes["mine"]) == ("AllExamples>RMSNorm", "AllExamples>Softmax")


def test_shape_functions(nn, forms, wide):
    assert shape_of(nn.rms_norm, [None, 3, None], [8]) == [None, 3, 8]
    assert shape_of(nn.rms_norm, None, [8]) is None
    assert shape_of(nn.swi_glu, [None, 8]) == [None, 4]
    assert shape_of(nn.swi_glu, [2, None]) == [2, None]
    assert shape_of(nn.max_pool, [None, 8, 6, 3]) == [None, 4, 3, 3]
    assert shape_of(lambda x: forms.bump(x)[0], [None, 2]) == [None, 2]
    assert shape_of(forms.positive, [5]) == [None]
    assert shape_of(lambda: forms.range(2, 7)) == [5]
    assert shape_of(lambda n: forms.range(2, tf.cast(n, tf.int32)), []) == [None]
    assert shape_of(lambda x: wide.total(x, 1), [2, 3, None]) == [2, None]


def test_the_same_checks_in_both_modes(nn, forms):
    for message, call in [
        ("RMSNorm: w has shape", lambda x: nn.rms_norm(x, x[1:])),
        ("RMSNorm: .*eps must be positive", lambda x: nn.rms_norm(x, x, eps=0)),
        ("Softmax: axis is 2", lambda x: nn.softmax(x, axis=2)),
        ("MaxPool: window is 0", lambda x: nn.max_pool(x[None, None], window=0)),
        ('Pad: mode is "other"', lambda x: forms.pad(x, mode="other")),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            call(tf.ones(8))
        with pytest.raises(ValueError, match=message):
            shape_of(call, [8])
        with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
            function(call, input_signature=[tf.TensorSpec(None)])(tf.ones(8))


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_errors(nn, forms, transform):
    for error, message, call in [
        (TypeError, "Softmax: x has type int32", lambda x: nn.softmax(tf.cast(x, tf.int32))),
        (TypeError, "RMSNorm: w has type bfloat16", lambda x: nn.rms_norm(x, tf.cast(x, tf.bfloat16))),
        (TypeError, "Softmax: the attribute axis", lambda x: nn.softmax(x, axis=0.5)),
        (ValueError, "Float: l is 1e\\+39", lambda x: forms.float(x, l=1e39)),
        (tf.errors.InvalidArgumentError, "CrossEntropy: ", lambda x: nn.cross_entropy(x, 8)),
        (tf.errors.InvalidArgumentError, "Reshape: ", lambda x: handwritten("tensorflow").reshape(x, [3, -1])),
    ]:
        with pytest.raises(error, match=message):
            transform(call)(tf.ones(8))


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_forms(forms, wide, transform):
    one, arrays = tf.constant(1.0), handwritten("tensorflow")
    for call, wanted in [
        (lambda: forms.lambda_(one, one, one, one), 4),
        (lambda: forms.lambda_(one, one, one, one, _rt_2=5, seed=2**63), 5),
        (lambda: forms.shift(1, one) + forms.shift(one, one, one), 5),
        (lambda: forms.shift(tf.ones([0, 3]), one), np.ones([0, 3])),
        (lambda: forms.turn(1j, 2), 4 + 2j),
        (lambda: forms.turn(1j, 2, scale=3j), -6),
        (lambda: forms.iota(n=2, Q=tf.bfloat16), np.arange(2).astype(tf.bfloat16.as_numpy_dtype)),
        (lambda: forms.pad(tf.ones(12), steps=[0, 2, 0], mode="narrow"), [12] * 8),
        (lambda: forms.repeat([1.0]), [[3]] * 2),
        (lambda: forms.repeat([1.0], N=3, dims=[7, None]), [[8]] * 3),
        (lambda: [wide.widen(1.0), wide.widen(1.0, by=1 / 3)], [0.1, 1 / 3]),
        (lambda: arrays.concat(0, [["a", ""], ["b" * 99]]), [b"a", b"", b"b" * 99]),
    ]:
        assert_array_equal(transform(call)(), wanted)


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_a_variable_is_updated(nn, forms, wide, transform):
    x = tf.Variable([0.0, 1, 2])
    before = x.read_value()
    assert_array_equal(transform(lambda: forms.bump(x))(), [[1, 2, 3], [0, 1, 2]])
    assert_array_equal([x, before], [[1, 2, 3], [0, 1, 2]])
    assert_array_equal(transform(lambda: wide.clash(y := x + 1, y))(), [4, 3, 2])
    p, m, v = tf.Variable([1.0, 1]), tf.Variable([0.0, 0]), tf.Variable([0.0, 0])
    transform(lambda: nn.adam_w(p, m, v, [1, -1], step=1, rate=0.5, decay=0))()
    assert_allclose(p, [0.5, 1.5], 1e-6)


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_no_concurrent_update_is_lost(forms, transform):
    x = tf.Variable(tf.zeros(1000))
    bump = transform(lambda: forms.bump(x))
    bump()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: bump() if i % 4 else x.assign_add(tf.ones(1000)), range(999)))
    assert_array_equal(x, [1000] * 1000)


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_a_variable_cannot_be_two_refs(nn, transform):
    p, m = tf.Variable([1.0]), tf.Variable([2.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="AdamW: m and v are the same variable"):
        transform(lambda *refs: nn.adam_w(*refs, [1.0], step=1))(p, m, m)
    assert_array_equal([p, m], [[1], [2]])


def test_kinds_of_variable(forms, nn, tmp_path):
    model = tf.Module()
    model.x = tf.Variable([0.0, 0])
    model.bump = function(lambda: forms.bump(model.x)[0], input_signature=[])
    tf.saved_model.save(model, tmp_path, options=tf.saved_model.SaveOptions(namespace_whitelist=["Forms"]))
    loaded = tf.saved_model.load(tmp_path)
    loaded.bump()
    loaded.x.scatter_nd_add([[0]], [5.0])
    after, _ = forms.bump(loaded.x)
    loaded.x.scatter_nd_add([[0]], [5.0])
    assert_array_equal([after, loaded.x], [[7, 2], [12, 2]])
    forms.bump(weight := tf.keras.Variable([1.0]))
    assert_array_equal(weight, [2])
    nn.adam_w([1.0], m := tf.Variable([0.0]), [0.0], [1.0], step=1)
    assert_allclose(m, [0.1], 1e-6)


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_a_stateless_scope_records_the_update(forms, transform):
    weight = tf.keras.Variable([1.0])

    def twice():
        with tf.keras.StatelessScope() as scope:
            forms.bump(weight)
            forms.bump(weight)
        return scope.get_current_value(weight)

    assert_array_equal([transform(twice)(), weight.numpy()], [[3], [1]])


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_a_slice_is_assigned_to(forms, nn, transform):
    x, m = tf.Variable([1.0, 2, 3]), tf.Variable([0.0])
    transform(lambda: forms.bump(x[:2]))()
    assert_array_equal(x, [2, 3, 3])
    transform(lambda: nn.adam_w(x[2:], m, [0.0], [1.0], step=1, rate=0.5, decay=0))()
    assert_allclose([*x.numpy(), *m.numpy()], [2, 3, 2.5, 0.1], 1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="AdamW: m and v are the same variable"):
        transform(lambda: nn.adam_w([1.0], part := x[:1], part, [1.0], step=1))()


@pytest.mark.parametrize("transform", [lambda call: call, function])
@pytest.mark.parametrize("devices", [["CPU:0"], ["CPU:0", "CPU:1"]])
def test_a_mirrored_variable_is_updated(forms, devices, transform):
    strategy = tf.distribute.MirroredStrategy(devices)
    with strategy.scope():
        x = tf.Variable([0.0], aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
    transform(lambda: forms.bump(x))()
    transform(lambda: strategy.run(lambda: forms.bump(x)))()
    assert_array_equal(x.values, [[2]] * len(devices))


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_stateful_calls_keep_their_number_and_order(forms, transform):
    def calls(x):
        forms.restart(0)
        first, second = forms.next(tf.reduce_sum(x @ x) * 0), forms.tick()
        forms.tick()
        mapped = tf.map_fn(lambda _: forms.tick(), x[:2], fn_output_signature=tf.int32)
        return forms.stamp(1.0)[0], mapped, second, first

    assert [each.numpy().tolist() for each in transform(calls)(tf.ones((300, 300)))] == [6, [3, 4], 1, 0]


def test_vectorized_map_keeps_a_dependent_batch_apart(forms):
    assert_array_equal(tf.vectorized_map(forms.centre, tf.constant([[1.0, 3], [10, 20]])), [[-1, 1], [-5, 5]])
    counter = tf.Variable(0.0)
    for call in (forms.next, lambda _: forms.tick(), lambda _: forms.bump(counter)):
        for mapped in (call, lambda x, call=call: (call(x), x)[1]):
            with pytest.raises(ValueError, match="has effects, which vectorized_map would repeat"):
                tf.vectorized_map(mapped, tf.ones(2))
    assert counter.numpy() == 0


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_what_does_not_fit_is_refused(forms, transform):
    for error, message, call in [
        (ValueError, "Float: x: 1e.300 does not fit float32", lambda: forms.float(1e300)),
        (ValueError, "Float: x: 1e.300 does not fit float32", lambda: forms.float([tf.constant(1.0), 1e300])),
        (ValueError, "Float: x: 1e.300 does not fit float32", lambda: forms.float([np.float64(1e300)])),
        (ValueError, "Shift: by: 1e.300 does not fit float32", lambda: forms.shift(1.0, 1e300)),
        (ValueError, "Turn: by: .* does not fit complex64", lambda: forms.turn(1j, 1e300j)),
        ((ValueError, TypeError), "Shift: by", lambda: forms.shift(tf.constant(1, tf.int8), 300)),
        ((ValueError, TypeError), "Name: x", lambda: forms.name(2**32 + 1)),
        ((ValueError, TypeError), "Name: x", lambda: forms.name([np.int64(2**32 + 1)])),
        (TypeError, "Name: x", lambda: forms.name([np.float64(1.5)])),
        (TypeError, "Float: x: a masked array", lambda: forms.float(np.ma.array(np.float32([1]), mask=True))),
    ]:
        with pytest.raises(error, match=message):
            transform(call)()
    assert_array_equal(transform(lambda: forms.float([np.inf, 0.1], l=1))(), np.float32([np.inf, 0.1]))


def test_numbers_keep_their_subnormals(forms):
    calls = [lambda: forms.float(1e-40, l=1), lambda: forms.float(1, l=TINY), lambda: forms.float(1, l=1e-40)]
    with flushing_to_zero():
        results = [call() for call in calls]
    results += [function(call)() for call in calls]  # TensorFlow's own threads flush
    assert [result.numpy().tobytes() for result in results] == [TINY.tobytes()] * 6


def test_reloading(tmp_path):
    check_reloads("tensorflow", tmp_path, "2.0")


def test_only_its_own_release_will_do(forms):
    assert requirements(forms) == [f"tensorflow=={tf.__version__}"]
    program = f"""import pytest, tensorflow as tf
tf.__version__ += "0"
with pytest.raises(ImportError, match="is for TensorFlow {tf.__version__}, not {tf.__version__}0"):
    import forms"""
    python(program, folder_of(forms))


def test_small_kinds(forms):
    for kind in (tf.experimental.float8_e4m3fnuz, tf.experimental.int4):
        y, same = forms.twice(tf.constant(np.float32([1, -2]).astype(kind.as_numpy_dtype)))
        assert (y.dtype, y.numpy().tolist(), same.numpy().tolist()) == (kind, [2, -4], [1, -2])


def test_a_wide_type(tmp_path):
    (source := tmp_path / "widening.op").write_text(
        "op Add[T bfloat16](ref total wide(T)[], x T[]) (y wide(T)[]) { y = x; total = total + x }\n"
    )
    ops = build(source, "tensorflow")
    total, y = ops.add(256, tf.constant(1, tf.bfloat16))
    assert (total.dtype, y.dtype, total.numpy(), y.numpy()) == (tf.float32, tf.float32, 257, 1)


def test_threads(nn):
    x, w = np.float32(normal(512, 2048)), np.float32(normal(2048))
    result = nn.rms_norm(x, w)
    assert_array_equal(result[-3:], nn.rms_norm(x[-3:], w))
    assert_allclose(result, x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w, rtol=1e-5)


def test_saved_model(wide, tmp_path):
    model = tf.Module()
    model.w = tf.Variable([1.0, 2, 3, 4], dtype=tf.float64)
    model.run = function(
        lambda x: wide.swi_glu(wide.layer_norm(x, model.w)), input_signature=[tf.TensorSpec([None, 4], tf.float64)]
    )
    tf.saved_model.save(model, tmp_path, options=tf.saved_model.SaveOptions(namespace_whitelist=["InFloat64"]))
    x, loaded = tf.constant([[1.0, -2, 4, 8]], tf.float64), tf.saved_model.load(tmp_path)
    with tf.GradientTape(persistent=True) as tape:
        ours, theirs = model.run(x), loaded.run(x)
    assert_array_equal(tape.gradient(theirs, loaded.w), tape.gradient(ours, model.w))
    # Another process needs only the binary.
    program = """import sys, tensorflow as tf
tf.load_library(sys.argv[1])
model = tf.saved_model.load(sys.argv[2])
print(model.run(tf.constant([[1, -2, 4, 8]], tf.float64)).numpy().tolist())"""
    command = [sys.executable, "-c", program, Path(wide.__file__).with_name("_library.so"), tmp_path]
    assert subprocess.check_output(command, text=True) == f"{ours.numpy().tolist()}\n"


def test_refusals(tmp_path):
    (source := tmp_path / "lacking.op").write_text("op Read(x resource)\nop Call() { attr f func }\n")
    errors = opc("gen", source, "--for", "tensorflow", "-o", tmp_path / "out", status=1).stderr
    assert "cannot express Read: it has no tensors of resource" in errors
    assert "cannot express Call" in errors


@pytest.mark.parametrize("transform", [lambda call: call, function])
@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(wide, name, transform):
    call, shapes = GRADIENTS[name]
    inputs = [tf.constant(normal(*shape)) for shape in shapes]
    derived, measured = tf.test.compute_gradient(transform(lambda *inputs: call(wide, *inputs)), inputs, 1e-6)
    for ours, theirs in zip(derived, measured, strict=True):
        assert theirs.any()
        assert_allclose(ours, theirs, atol=1e-7)


def gradient(call):
    def of(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return tape.gradient(y, x)

    return of


def slope(call):
    """In forward mode, along ones."""

    def of(x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            y = call(x)
        return accumulator.jvp(y)

    return of


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_both_modes_to_the_second_order(wide, name):
    call, shapes = GRADIENTS[name]
    sizes = [int(np.prod(shape)) for shape in shapes]

    def cubed(x):
        parts = map(tf.reshape, tf.split(x * np.cos(range(sum(sizes))), sizes), shapes)
        return call(wide, *parts) ** 3

    def difference(of):
        return (of(x + 1e-6) - of(x - 1e-6)) / 2e-6

    x = tf.constant(normal(sum(sizes)))
    assert_allclose(slope(cubed)(x), difference(cubed), 1e-5, 1e-7)
    assert_allclose(gradient(gradient(cubed))(x), difference(gradient(cubed)), 1e-5, 1e-7)


@pytest.mark.parametrize("transform", [lambda call: call, function])
@pytest.mark.parametrize("mode", [gradient, slope])
def test_a_derivative_reads_a_variable_as_it_was(wide, mode, transform):
    rate = tf.Variable(4.0, dtype=tf.float64)
    found = transform(mode(lambda x: wide.decay(x, rate)[1]))(tf.constant(3.0, tf.float64))
    assert_array_equal([found, rate], [24, 2])


@pytest.mark.parametrize("traced", ["nothing", "the op", "all"])
@pytest.mark.parametrize("inner", [gradient, slope])
@pytest.mark.parametrize("outer", [gradient, slope])
def test_the_modes_nest(wide, outer, inner, traced):
    def cube(x):
        return wide.weigh(x[:, None], tf.ones(1, tf.float64)) * x

    if (outer, inner, traced) == (gradient, slope, "the op"):
        pytest.skip("TensorFlow cannot do this with its own ops either")
    second = outer(inner(function(cube) if traced == "the op" else cube))
    assert_allclose((function(second) if traced == "all" else second)(tf.constant([1.0, 2.0], tf.float64)), [6, 12])


@pytest.mark.parametrize("transform", [lambda call: call, function])
def test_a_missing_gradient_is_an_error(wide, forms, transform):
    with pytest.raises(LookupError, match="Float has no gradient"):
        transform(gradient(lambda x: forms.float(x) + x))(tf.ones(2))
    for message, call in [
        ("Ranked has no gradient of the second order", gradient(gradient(wide.ranked))),
        ("Ranked has no (gradient of the second order|forward-mode)", slope(gradient(wide.ranked))),
        ("Ranked has no forward-mode derivative", slope(wide.ranked)),
        ("Both has no derivative of the third order", gradient(gradient(gradient(lambda x: wide.both(x, x)[0])))),
        ("BothGrad has no gradient unless", gradient(lambda x: wide.both_grad(x, x, x[0], x[0])[0])),
    ]:
        with pytest.raises((LookupError, tf.errors.InvalidArgumentError), match=message):
            transform(call)(tf.ones(2, tf.float64))
    assert_array_equal(transform(gradient(lambda x: x * tf.stop_gradient(forms.float(x))))(tf.ones(2)), [2, 2])


def test_the_guide(tmp_path):
    run_page(ROOT / "docs" / "frameworks" / "tensorflow.md", tmp_path)


@pytest.mark.parametrize("transform", [lambda f: f, tf.function])
def test_a_ref_carries_no_gradient(forms, transform):
    x, scale, total = tf.constant([1.0, 2]), tf.Variable([3.0, 4]), tf.Variable([1.0, 1])

    def gradients():
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = forms.track(x, scale, total)[2] + forms.track(x, scale, total)[2]
        return tape.gradient(y, [x, scale])

    d_x, d_scale = transform(gradients)()
    assert (d_x.numpy().tolist(), d_scale, scale.numpy().tolist()) == ([14, 40], None, [5, 8])


@pytest.mark.parametrize("name", SEVERAL)
def test_only_the_watched_gradient_is_asked_for(wide, name):
    call, shapes = GRADIENTS[name]
    floats = [tf.constant(normal(*shape)) for shape in shapes]

    def gradients(floats, watched):
        with tf.GradientTape() as tape:
            tape.watch(floats[watched])
            y = tf.sin(call(wide, *floats))
        return tape.gradient(y, floats[watched])

    traced = function(lambda *floats: gradients(floats, 1)).get_concrete_function(*floats)
    for found in (gradients(floats, 1), traced(*floats)):
        assert_allclose(found, gradients(floats, slice(None))[1], atol=1e-12)
    masks = [node.attr["unwanted"].i & 3 for node in traced.graph.as_graph_def().node if "unwanted" in node.attr]
    assert masks == ([] if name == "concat" else [1])
