"""Long input is ordinary, and input past a limit is refused. A pass that recursed on it would overflow the stack."""

import json

import pytest

from support import opc

N = 20_000
OP = "op F[T float16 | float32](x T[...]) (y T[...]) {\n%s\n}\n"


def lines(template, count=N):
    return "".join(template.format(i=i, next=i + 1) + "\n" for i in range(count))


def report(tmp_path, source, *command):
    path = tmp_path / "case.op"
    path.write_text(source)
    return json.loads(opc(*command, path, "--format", "json", status=None).stdout)


def listed(template, count=N):
    return ", ".join(template.format(i=i) for i in range(count))


def chained_outputs(name, count):
    """Output i is the greatest of the inputs up to i."""
    head = f"op {name}({listed('x{i}', count)} float32[]) ({listed('y{i}', count)} float32[])"
    return head + " {\ny0 = x0\n" + lines("y{next} = max(y{i}, x{next})", count - 1) + "}\n"


ACCEPTED = {
    "flat chain": "const c = " + " + ".join(["1"] * N) + f"\nassert c == {N}",
    "references": lines("const c{i} = c{next} + 1") + f"const c{N} = 0\nassert c0 == {N}",
    "sets": lines("type S{i} = S{next} | S{next}") + f"type S{N} = int8 | uint8\nassert int8 in S0",
    "chain in a body": OP % ("y = " + " + ".join(["x"] * N)),
    "bindings": OP % ("v0 := x\n" + lines("v{next} := max(v{i}, 1)") + f"y = v{N}"),
    "weak choices": OP % ("v0 := 0\n" + lines("v{next} := select(x > 1, v{i}, 1)") + f"y = v{N}"),
    "else if": OP % ("if x == 0 { y = 0 } else " * N + "{ y = 1 }"),
    "funcs": lines("func f{i}(x int64) int64 {{ return f{next}(x + 1) }}")
    + f"func f{N}(x int64) int64 {{ return x }}\nassert f0(0) == {N}",
    "funcs of constants": lines("func f{i}(x int64) int64 {{ return x + f{next}(1) }}", 2_000)
    + "func f2000(x int64) int64 { return x }\nassert f0(1) == 2001",
    "ops": lines("op F{i}(x float32[..., D]) (y float32[..., D]) {{ y = max(F{next}(x), {i}) }}", 5_000)
    + "op F5000(x float32[..., D]) (y float32[..., D]) { y = x }",
    "logistic steps": "const c0 = pi / 4\n"
    + lines("const c{next} = 2.5 * c{i} * (1 - c{i})", 5_000)
    + "const last = c5000",
    "squarings": "const c0 = pi / 4\n" + lines("const c{next} = c{i} * c{i}") + f"assert c{N} < 1",
    "chained outputs": chained_outputs("F", N),
    "type attributes": f"@grad\nop F[{listed('T{i}')} float32]({listed('x{i} T{i}[], n{i} int8[]')})"
    + " (y T0[]) { y = x0 }\n"
    + f"op G(x float32[], n int8[]) (y float32[]) {{ y = F({listed('x{i} = x, n{i} = n')}) }}",
    "4096 instantiations": "op F[A, B, C, D Integer](a A[], b B[], c C[], d D[]) (y A[]) { y = a }",
    "many types without a body": "op F[A, B, C, D, E any](a A[N], b B[], c C[], d D[], e E[]) (y A[N / 2])",
}
DOUBLING = "func f0(x int64) int64 { return x + 1 }\n" + lines(
    "func f{next}(x int64) int64 {{ return f{i}(f{i}(x)) }}", 40
)
REFUSED = {
    "bits": ("const c0 = 3\n" + lines("const c{next} = c{i} * c{i}", 64), "65536 bits"),
    "shift": ("const c = 1 << (1 << 40)", "65536 bits"),
    "string": ('const s0 = "ab"\n' + lines("const s{next} = s{i} + s{i}", 40), "16 MiB"),
    "array": ("const c = [cos(i + j) for i in 1000, j in 1 << 40]", "65536 elements"),
    "outer product": ("const a = [i for i in 1000]\nconst c = a[:, nil] * a", "65536 elements"),
    "doubled array": ("const c0 = [1]\n" + lines("const c{next} = concat(c{i}, c{i})", 40), "65536 elements"),
    "generator": ("const c = sum(k for k in 1 << 40)", "1000000 operations"),
    "instantiations": ("op F[A, B, C, D Integer](a A[], b B[], c C[], d D[] = nil) (y A[]) { y = a }", "4096"),
    "operations": (DOUBLING + "const c = f40(0)", "1000000 operations"),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_long_input_is_ordinary(name, tmp_path):
    assert report(tmp_path, ACCEPTED[name], "check", "--allow", "unused-input")["diagnostics"] == []


@pytest.mark.parametrize("name", REFUSED)
def test_a_limit_is_named(name, tmp_path):
    source, limit = REFUSED[name]
    (diagnostic,) = report(tmp_path, source, "check")["diagnostics"]
    assert diagnostic["code"] == "limit-exceeded"
    assert limit in diagnostic["message"]


@pytest.mark.parametrize(("output", "errors"), [(4, 0), (5, 1), (50, 1), (199, 1)])
def test_a_constant_reaches_the_outputs_chained_after_it(output, errors, tmp_path):
    count = 200
    inputs, results = listed("x{i}", count), listed("y{i}", count)
    source = chained_outputs("Inner", count) + (
        f"op Outer({inputs} float32[]) ({results} float32[]) {{ {results} = Inner({inputs}) }}\n"
        f"op F({inputs} float32[]) (y float16[]) {{\n"
        f"{results} := Outer({inputs.replace(' x5,', ' 1e9,')})\ny = y{output}\n}}"
    )
    diagnostics = report(tmp_path, source, "check", "--allow", "unused-input")["diagnostics"]
    assert [diagnostic["code"] for diagnostic in diagnostics] == ["constant-overflow"] * errors


def test_hopeless_questions_share_one_budget(tmp_path):
    source = lines("const c{i} = sin({next}) * sin({next}) + cos({next}) * cos({next}) == 1", 1_000)
    *undecided, last = (diagnostic["code"] for diagnostic in report(tmp_path, source, "check")["diagnostics"])
    assert (set(undecided), last) == ({"constant-undecided"}, "limit-exceeded")
    assert len(undecided) < 100


def test_a_chain_of_imports(tmp_path):
    count = 2_000
    for i in range(count):
        (tmp_path / f"m{i}.op").write_text(f'import "m{i + 1}.op"\nconst c = m{i + 1}.c + 1\n')
    (tmp_path / f"m{count}.op").write_text("const c = 0\n")
    assert report(tmp_path, f'import "m0.op"\nassert m0.c == {count}\n', "check")["diagnostics"] == []


def test_a_cycle_of_imports_is_reported_once(tmp_path):
    (tmp_path / "other.op").write_text('import "case.op"\nconst b = case.a\n')
    (diagnostic,) = report(tmp_path, 'import "other.op"\nconst a = other.b\n', "check")["diagnostics"]
    assert (diagnostic["code"], diagnostic["file"]) == ("reference-cycle", str(tmp_path / "other.op"))
