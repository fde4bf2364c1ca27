"""`opc compat`: each case is the old op, the new op, and the codes reported."""

import itertools
import json
import random

import numpy as np
import pytest

from support import opc

NOTE = "needs-new-version"
WARNINGS = {NOTE, "statefulness-changed"}

# These hold in every format.
TENSORFLOW = [
    ("A(x float32)", "A(renamed float32)", []),
    ("A()", "B()", ["op-removed", NOTE]),
    ("A() { attr a }", "A()", ["attribute-changed"]),
    ("A()", "A() { attr a }", ["attribute-changed"]),
    ("A()", "A() { attr a int64 = 1 }", [NOTE]),
    ("A() { attr a }", "A() { attr a []int64 }", ["attribute-changed"]),
    ("A[T Float](x T)", "A[T float32](x T)", ["attribute-changed"]),
    ("A[T any](x T)", "A[T Float](x T)", ["attribute-changed"]),
    ("A[T float32](x T)", "A[T Float](x T)", [NOTE]),
    ("A[T Float](x T)", "A[U Float](x U)", ["attribute-changed"] * 2),
    ("A() { attr a []int64 }", "A() { attr a []int64 >= 0 }", ["attribute-changed"]),
    ("A() { attr a int64 >= 1 }", "A() { attr a int64 >= 2 }", ["attribute-changed"]),
    ("A[Ts ...any](x Ts)", "A(x Ts) { attr Ts []type >= 0 }", [NOTE]),
    ("A() { attr a }", "A() { attr a int64 = 1 }", [NOTE]),
    ("A() { attr a int64 = 1 }", "A() { attr a }", ["default-changed"]),
    ("A() { attr a float32 = nan }", "A() { attr a float32 = nan }", []),
    ("A() { attr a float32 = 0 }", "A() { attr a float32 = -0.0 }", ["default-changed"]),
    ("A() { attr a shape = {2} }", 'A() { attr a shape = "dim <size: 2>" }', []),
    (
        'A() { attr a tensor = "dtype: 3 int_val: 1" }',
        r'A() { attr a tensor = `dtype: 3 tensor_content: "\1\0\0\0"` }',
        [],
    ),
    (
        'A() { attr a tensor = "dtype: 3 int_val: 1" }',
        'A() { attr a tensor = "dtype: 3 int_val: 2" }',
        ["default-changed"],
    ),
    ("A(x float32)", "A(x float64)", ["argument-changed"]),
    ("A(x float32)", "A()", ["argument-changed"]),
    ("A() (y float32)", "A() (y, z float32)", ["argument-changed"]),
    ("A() (y float32)", "A() (z float32)", ["argument-changed"]),
    ("A(x float32)", "A[T Float = float32](x T)", [NOTE]),
    ("A(x float32)", "A[T Float = float64](x T)", ["argument-changed", NOTE]),
    ("A(x, y bool)", "A(xs [N]bool) { attr N int64 >= 0 = 2 }", [NOTE]),
    ("A(x bool)", "A(x [N]bool) { attr N int64 >= 0 = 1 << 60 }", ["argument-changed", NOTE]),
    ("A(x bool, y int8)", "A[Ts ...any = {bool, int8}](xs Ts)", [NOTE]),
    ("A(x bool)", "A(more Ts, x bool) { attr Ts []type >= 0 = {} }", [NOTE]),
    ("A(x bool)", "A(ref x bool)", ["argument-changed"]),
    ("A(ref x bool)", "A(x bool)", [NOTE]),
    ("A() (ref y bool)", "A() (y bool)", ["argument-changed"]),
    ("A(x, y bool)", "A(y, x bool)", ["inputs-swapped"]),
    ("A(x, y bool)", "A(y, z bool)", ["inputs-swapped"]),
    ("A(x, y bool)", "A(y [N]bool) { attr N int64 >= 0 = 2 }", [NOTE]),
    ("A()", "@stateful A()", ["statefulness-changed"]),
]

OP_LANGUAGE = [
    ("A(x F[M, N]) (y F[N])", "A(x F[R, C]) (y F[C])", []),
    ("A(x F[M, N]) (y F[N])", "A(x F[N, M]) (y F[N])", ["shape-changed"]),
    ("A(x F[N, N])", "A(x F[M, N])", []),
    ("A(x F[M], y F[N])", "A(x, y F[N])", ["shape-changed"]),
    ("A(x F[3]) (y F[3])", "A(x F[D]) (y F[D])", []),
    ("A(x F[D])", "A(x F[3])", ["shape-changed"]),
    ("A(x F[B, D]) (y F[B])", "A(x F[..., D]) (y F[...])", []),
    ("A(x F[..., D])", "A(x F[D])", ["shape-changed"]),
    ("A(x F)", "A(x F[D])", ["shape-changed"]),
    ("A(x F[D]) (y F[?])", "A(x F[D]) (y F[D])", []),
    ("A(x F[D]) (y F[D])", "A(x F[D]) (y F[?])", ["shape-changed"]),
    ("A(x F[D]) (y F[D/2])", "A(x F[E]) (y F[E / k]) { attr k int64 = 2 }", [NOTE]),
    ("A(x F[D], w F[2 * D])", "A(x F[E], w F[E + E])", []),
    ("A(x F[D]) (y F[D / 2])", "A(x F[D]) (y F[D / 4])", ["shape-changed"]),
    ("A(x F[..., D])", "A(x F[..., D@axis]) { attr axis int64 = -1 }", [NOTE]),
    ("A(x F[..., D])", "A(x F[..., D@0])", ["shape-changed"]),
    ("A(ref x F[D])", "A(x F[D])", ["argument-changed"]),
    ("A(x F[D] = nil)", "A(x F[D])", ["argument-changed"]),
    ("A(x F[D])", "A(x F[D], b F[D] = nil)", [NOTE]),
    ("A(x F[D])", 'A(x F[D]) { require D > 1, "" }', ["requirement-added"]),
    ('A(x F[D]) { require D > 1, "" }', "A(x F[D])", []),
    ('A(x F[D]) { require D > 1 && D < 9, "" }', 'A(x F[E]) { require (E<9), ""; require E >= 1, "" }', []),
    ('A(x F[D]) { require D >= 1, "" }', 'A(x F[D]) { require D > 1, "" }', ["requirement-added"]),
    ('A(x F[D]) { require D > 1 || D < 1, "" }', 'A(x F[D]) { require D > 1, "" }', ["requirement-added"]),
    ('A(x F[D]) { require D > 1, "" }', 'A(x F[D]) { require 1 < D, "" }', []),
    ('A(x F[D]) { require D > 1, "" }', 'A(x F[D]) { require 1 > D, "" }', ["requirement-added"]),
    ("A(x F[?], w F[?])", "A(x F[N], w F[M])", []),
    ("A(x F[?], w F[?])", "A(x F[N], w F[N])", ["shape-changed"]),
    ("A(x F[?, M])", "A(x F[N, N])", ["shape-changed"]),
    ("A()", 'A() { attr k int64 = 1; require k > 0, "" }', [NOTE]),
    ("A() { attr a int64 in {1, 2} }", "A() { attr a int64 in {1} }", ["attribute-changed"]),
    ("A() { attr a float64 >= 0 }", "A() { attr a float64 >= 0.5 }", ["attribute-changed"]),
    ("A()", '@tf(name = "A") B()', ["op-removed"]),
    ("A(x, y F[D])", "A(x, z F[D], y F[D] = nil)", ["inputs-swapped", NOTE]),
    ("A() { attr a, b }", "A() { attr b, a }", ["attribute-changed"]),
    ("A[T, U Float](x T, y U)", "A[U, T Float](x T, y U)", ["attribute-changed"]),
    ("A() { attr a }", "A() { attr b int64 = 1; attr a }", ["attribute-changed", NOTE]),
    ("A() { attr a }", "A() { attr a int64; attr b int64 = 1 }", [NOTE]),
    ("A(x F) { attr a }", "A[T Float = float32](x T) { attr a }", ["attribute-changed", NOTE]),
    ("A(x F) { attr a }", "A(x T) { attr a int64; attr T type in Float = float32 }", [NOTE]),
]

CHANGED = ["shape-changed"]
LIST = " { attr N int64 }"
AXES = " { attr axes []int64 }"
DOUBLING = "; ".join(f"size K{i + 1} = K{i} + K{i}" for i in range(60))
OP_LANGUAGE += [
    # `size` members stand for what they compute.
    ("A(x F[D]) (y F[K]) { size K = D / 2 }", "A(x F[D]) (y F[K]) { size K = D / 4 }", CHANGED),
    ("A(x F[D]) (y F[K]) { size K = 2 * D }", "A(x F[E]) (y F[M]) { size M = E + E }", []),
    ("A(x F[D]) (y F[D / 2 * 3])", "A(x F[D]) (y F[3 * K]) { size K = D / 2 }", []),
    ("A(x F[D]) (y F[K / 2 + 1]) { size K = D - 3 }", "A(x F[D]) (y F[(K + 2) / 2]) { size K = D - 3 }", CHANGED),
    ("A(x F[D, E]) (y F[K]) { size K = D }", "A(x F[E, D]) (y F[K]) { size K = D }", CHANGED),
    (
        "const C = 2; A(x F[D]) (y F[K]) { size K = C * D }",
        "const C = 3; A(x F[D]) (y F[K]) { size K = C * D }",
        CHANGED,
    ),
    ("A(x F[D]) { size K = D; require K > 1 }", "A(x F[D]) { size K = D - 1; require K > 1 }", ["requirement-added"]),
    ("A(x F[D]) { require D / 2 > 1 }", "A(x F[D]) { size K = D / 2; require K > 0 }", []),
    (f"A(x F[K0]) (y F[K60]) {{ {DOUBLING} }}",) * 2 + ([],),
    (f"A(x F[K0, D]) (y F[K60]) {{ {DOUBLING} }}", f"A(x F[D, K0]) (y F[K60]) {{ {DOUBLING} }}", CHANGED),
    # Runs.
    ("A(x F[S...]) (y F[R...]) { size R = S[::-1] }", "A(x F[T...]) (y F[T[::-1]...])", []),
    ("A(x F[S...]) (y F[R...]) { size R = S[::-1] }", "A(x F[S...]) (y F[R...]) { size R = S[1:] }", CHANGED),
    ("A(x F[S...])", "A(x F[S])", CHANGED),
    ("A(x F[S...])", "A(x F[S...]) { require len(S) > 1 }", ["requirement-added"]),
    ("A(x F[S...], w F[T...]) (y F[S...])", "A(x F[T...], w F[S...]) (y F[S...])", CHANGED),
    ("A(x F[S...], w F[T...])", "A(x, w F[S...])", CHANGED),
    ("A(x F[B, M, N]) (y F[M, N, B])", "A(x F[B, S...]) (y F[S..., B])", []),
    ("A(x F[..., D], w F[D]) (y F[..., D])", "A(x F[..., S...], w F[S...]) (y F[..., S...])", []),
    ("A(x F[M, N]) (y F[N, M])", "A(x F[S...]) (y F[S...])", CHANGED),
    ("A(x F[...]) (y F[...])", "A(x F[S...]) (y F[S...])", []),
    ("A(x, w F[...])", "A(x, w F[S...])", CHANGED * 2),
    ("A(x F[..., S...@axes]) (y F[...])" + AXES, "A(x F[..., T...@axes]) (y F[...])" + AXES, []),
    ("A(x F[S...])" + AXES, "A(x F[S...@axes])" + AXES, CHANGED),
    # Sizes that bind through a formula.
    ("A(x F[2 * H]) (y F[H])", "A(x F[2 * K]) (y F[K])", []),
    ("A(x F[2 * H]) (y F[H])", "A(x F[D]) (y F[D / 2])", []),
    ("A(x F[D]) (y F[D / 2])", "A(x F[2 * H]) (y F[H])", CHANGED),
    ("A(x F[2 * H])", "A(x F[2 * H]) { require H > 1 }", ["requirement-added"]),
    # Lists of tensors.
    ("A(x [N]float32[each D]) (y F[sum(D)])" + LIST, "A(x [N]float32[each E]) (y F[sum(E)])" + LIST, []),
    ("A(x [N]float32[each D])" + LIST, "A(x [N]float32[D])" + LIST, CHANGED),
    ("A(x [N]float32[each D])" + LIST, "A(x [N]float32[...])" + LIST, CHANGED),
    ("A(x [N]float32[?])" + LIST, "A(x [N]float32[D])" + LIST, CHANGED),
    ("A(x [N]float32[each S...])" + LIST, "A(x [N]float32[S...])" + LIST, CHANGED),
    ("A(x [N]float32)" + LIST, "A(x [N]float32[each S...])" + LIST, []),
    ("A(x [N]float32[D]) (y [N]float32[D])" + LIST, "A(x [N]float32[each D]) (y [N]float32[each D])" + LIST, []),
    (
        "A(x [N]float32[each D]) (y [N]float32[each 2 * D])" + LIST,
        "A(x [N]float32[each D]) (y [N]float32[each D + D])" + LIST,
        [],
    ),
]


def op_file(path, head):
    """Spells out the cases' shorthand."""
    for short, full in {
        "attr a, b }": "attr a int64; attr b int64 }",
        "attr b, a }": "attr b int64; attr a int64 }",
        "attr a }": "attr a int64 }",
        " F[": " float32[",
        " F)": " float32)",
        "A(": "op A(",
        "A[": "op A[",
        "B(": "op B(",
    }.items():
        head = head.replace(short, full)
    path.write_text(head)
    return path


def assert_codes(old, new, codes):
    done = opc("compat", old, new, "--format", "json", status=int(not WARNINGS.issuperset(codes)))
    assert sorted(d["code"] for d in json.loads(done.stdout)["diagnostics"]) == sorted(codes)


@pytest.mark.parametrize(("old", "new", "codes"), TENSORFLOW)
def test_tensorflow_rules(tmp_path, old, new, codes):
    old, new = op_file(tmp_path / "old.op", old), op_file(tmp_path / "new.op", new)
    opc("export", old, "-o", tmp_path / "old.pbtxt")
    assert_codes(old, new, codes)
    assert_codes(tmp_path / "old.pbtxt", new, codes)


@pytest.mark.parametrize(("old", "new", "codes"), OP_LANGUAGE)
def test_op_language_rules(tmp_path, old, new, codes):
    assert_codes(op_file(tmp_path / "old.op", old), op_file(tmp_path / "new.op", new), codes)


SAME_SIZES = [
    ("2 * D", "D + D"),
    ("(D + E) * (D - E) + E * E", "D * D"),
    ("(D + 2) / 2", "D / 2 + 1"),
    ("(4 * D + 6 * k) / 2", "3 * k + (D << 1)"),
    ("2 * k / 4", "k / 2"),
    ("D - D / 3 * 3", "D % 3"),
    ("(2 * D + 1) % 2", "1"),
    ("D >> 2", "D / 4"),
    ("(n + n) / E", "2 * n / E"),
    ("half(2 * D) * 2", "half(D + D) + half(D + D)"),
    ("w[0] + D", "D + w[0]"),
    ("Three * D", "D + 2 * D"),
]
OTHER_SIZES = [
    ("D / 2 * 2", "D"),
    ("D / 2 + D / 2", "D"),
    ("D / 2 + E / 2", "(D + E) / 2"),
    ("(D - 1) / 2 + 1", "(D + 1) / 2"),
    ("(k + 2) / 2", "k / 2 + 1"),
    ("(n + 2) % 2", "n % 2"),
    ("(2 * k + 1) / 2", "k"),
    ("k >> 1", "k / 2"),
    ("D % 4 * 2", "D * 2 % 4"),
    ("D - (E - 1)", "D - E - 1"),
    ("D << 1 + 1", "D << 2"),
    ("D", "D / k * k + D % k"),
    ("D", "D + w[9] - w[9]"),
    ("w[0]", "w[1]"),
    ("OneAndAHalf * 2", "2"),
    ("int64(OneAndAHalf * D)", "int64(1 * D)"),
    ("int64(f * D * 3)", "int64(f * (D * 3))"),
    ("int64((f + f) / 2)", "int64(f / 2 + f / 2)"),
    ("010", "10"),
]


def sized_ops(path, sizes):
    head = "const Three = 3\nconst OneAndAHalf = 1.5\nfunc half(n int64) int64 { return n / 2 }\n"
    members = "{ attr k int64; attr w []int64; attr f float64 }"
    ops = (f"op A{i}(x bool[D, E], n int64[]) (y bool[{size}]) {members}\n" for i, size in enumerate(sizes))
    path.write_text(head + "".join(ops))
    return path


def changed_sizes(folder, pairs):
    """The positions of the pairs that `opc compat` takes to differ."""
    files = [sized_ops(folder / f"{side}.op", [pair[side] for pair in pairs]) for side in (0, 1)]
    report = json.loads(opc("compat", *files, "--format", "json", status=None).stdout)["diagnostics"]
    assert {each["code"] for each in report} <= {"shape-changed", "floor-division"}, report
    return {int(each["message"].split(":")[0][1:]) for each in report if each["code"] == "shape-changed"}


def test_sizes_are_compared_by_value(tmp_path):
    pairs = SAME_SIZES + OTHER_SIZES
    assert [pairs[i] for i in sorted(changed_sizes(tmp_path, pairs))] == OTHER_SIZES


def test_random_sizes_that_differ_are_never_called_equal(tmp_path):
    rng = random.Random(1)
    points = list(itertools.product(range(13), range(5), range(-7, 8)))
    leaves = dict(zip("DEk", np.array(points).T, strict=True)) | {str(n): np.full(len(points), n) for n in (1, 2, 4)}

    def draw(depth):
        if depth == 0:
            return rng.choice(list(leaves.items()))
        (left, a), symbol = draw(depth - 1), rng.choice(["+", "+", "-", "*", "/", "%", ">>"])
        right, b = draw(rng.randrange(depth)) if symbol in "+-*" else (n := rng.choice("124"), leaves[n])
        rest = np.fmod(a, b) if symbol in "/%" else 0
        value = rest if symbol == "%" else (a - rest) // b if symbol == "/" else eval(f"a {symbol} b")
        return f"({left} {symbol} {right})", value

    # Those that agree at most points are the likeliest to be confused.
    sizes = {text: value for text, value in (draw(rng.choice([2, 3])) for _ in range(1500)) if np.ptp(value)}
    order = sorted(sizes, key=lambda text: sizes[text][::-1].tolist())
    pairs = list(itertools.pairwise(order))
    equal = [pairs[i] for i in set(range(len(pairs))) - changed_sizes(tmp_path, pairs)]
    assert len(equal) > 100
    assert [(a, b) for a, b in equal if (sizes[a] != sizes[b]).any()] == []


def test_a_changed_constant_changes_the_shape(tmp_path):
    for name, size in [("old.op", 3), ("new.op", 4)]:
        (tmp_path / name).write_text(
            f'const K = {size}\nop A(x float32[K])\nop B(x float32[D]) {{ require D > K, "" }}'
        )
    assert_codes(tmp_path / "old.op", tmp_path / "new.op", ["shape-changed", "requirement-added"])


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [("K = 2", "K = 4", True), ("n / K", "n * K", True), ("n > 9", "n > 8", True), ("n / K", "n/K // down", False)],
)
def test_a_changed_function_changes_the_shape(tmp_path, before, after, breaks):
    text = """const K = 2
func part(n int) int {
    return n / K
}
func size(n int) int {
    if n > 9 { return 9 }
    return part(n)
}
op A(x float32[D]) (y float32[size(D)])
op B(x float32[D]) { require size(D) > 0 }
"""
    (tmp_path / "old.op").write_text(text)
    (tmp_path / "new.op").write_text(text.replace(before, after))
    assert_codes(tmp_path / "old.op", tmp_path / "new.op", ["shape-changed", "requirement-added"] if breaks else [])


IMPORTS = {
    "ops.op": """import "lib.op"
const Local = lib.Direct
func size(n int) int { return lib.part(n) }
op Constant(x float32[lib.K]) (y float32[Local])
op Called(x float32[D]) (y float32[lib.part(D)])
op Wrapped(x float32[D]) (y float32[size(D)])
op Bounded(x float32[D]) { require D < lib.Index.max }
""",
    "lib.op": """import "base.op"
const K, Direct, Unused = 3, 5, 7
type Index = int32
func part(n int) int { return half(n) + base.pad[base.Word]() }
func half(n int) int { return n / base.Two }
""",
    "base.op": """const Two = 2
type Word = uint16
func pad[T Integer]() int { return T.bits }
func other() int { return 1 }
""",
}


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        ("3, 5, 7", "4, 5, 7", ["shape-changed"]),
        ("3, 5, 7", "3, 6, 7", ["shape-changed"]),
        ("3, 5, 7", "1 + 2, 5, 8", []),
        ("float32[lib.K]", "float32[3]", []),
        ("n / base", "n * base", ["shape-changed"] * 2),
        ("Two = 2", "Two = 4", ["shape-changed"] * 2),
        ("T.bits", "T.bits / 8", ["shape-changed"] * 2),
        ("uint16", "uint32", ["shape-changed"] * 2),
        ("Index = int32", "Index = int8", ["requirement-added"]),
        ("return 1", "return 2", []),
    ],
)
def test_a_change_in_an_imported_file(tmp_path, before, after, codes):
    for version in ("old", "new"):
        (tmp_path / version).mkdir()
        for name, text in IMPORTS.items():
            (tmp_path / version / name).write_text(text.replace(before, after) if version == "new" else text)
    assert_codes(tmp_path / "old/ops.op", tmp_path / "new/ops.op", codes)
    assert_codes(tmp_path / "old", tmp_path / "new", codes)


def test_tensorflow_knows_attributes_by_name(tmp_path):
    opc("export", op_file(tmp_path / "old.op", "A() { attr a, b }"), "-o", tmp_path / "old.pbtxt")
    assert_codes(tmp_path / "old.pbtxt", op_file(tmp_path / "new.op", "A() { attr b, a }"), [])


def test_forward_fails_on_what_the_old_version_lacks(tmp_path):
    old = op_file(tmp_path / "old.op", "A()")
    new = op_file(tmp_path / "new.op", "A() { attr a int64 = 1 }")
    assert "note[needs-new-version]" in opc("compat", "-Werror", old, new).stderr
    assert "error[needs-new-version]" in opc("compat", "--forward", old, new, status=1).stderr
    opc("compat", "--forward", new, new)
    opc("compat", "--forward", old, op_file(new, "A() { attr a int64 = 1 }  // opc: allow needs-new-version"))
    assert "warning[statefulness" in opc("compat", "--forward", old, op_file(new, "@stateful A()")).stderr


def test_folder_of_mixed_formats(tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "old.cc").write_text(
        'REGISTER_OP("A").Attr("k: float = 0.1"); REGISTER_OP("Acme>B"); REGISTER_OP("C");'
    )
    (tmp_path / "new/a.op").write_text('op A() { attr k float64 = 0.1 }\n@tf(name = "Acme>B")\nop B()')
    (tmp_path / "new/c.pbtxt").write_text('op { name: "C" }')
    assert_codes(tmp_path / "old.cc", tmp_path / "new", [])


def test_a_faulty_op_does_not_look_removed(tmp_path):
    (tmp_path / "old.cc").write_text('REGISTER_OP("A");')
    (tmp_path / "new.cc").write_text('REGISTER_OP("A").Attr(Spec());')
    assert_codes(tmp_path / "old.cc", tmp_path / "new.cc", ["incomplete-registration"])


@pytest.mark.parametrize("new", ["op A()", ""])
@pytest.mark.parametrize(
    ("name", "text"), [("old.pbtxt", ""), ("old.op", "const A = 1"), ("old.cc", '#if GPU\nREGISTER_OP("A");\n#endif')]
)
def test_a_baseline_without_ops_is_refused(tmp_path, name, text, new):
    (tmp_path / name).write_text(text)
    (tmp_path / "new.op").write_text(new)
    assert_codes(tmp_path / name, tmp_path / "new.op", ["empty-baseline"])
