"""`opc import` and `opc export`."""

import json

import pytest

from support import opc


def words(text):
    return " ".join(text.split())


def write(folder, name, text):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def exported(folder, name, text):
    return words(opc("export", write(folder, name, text)).stdout)


def attr(name, kind, rest=""):
    return f'attr {{ name: "{name}" type: "{kind}" {rest} }}'


def defaulted(name, kind, value):
    return attr(name, kind, f"default_value {{ {value} }}")


def test_import_reads_as_written_by_hand(tmp_path):
    source = r"""
    REGISTER_OP("Acme>Blend")
        .Input("a: T").Input("b: T").Input("ref: Ref(string)").Input("rest: N * I").Output("out: Out")
        .Attr("T: {half, bfloat16, float, double} = DT_FLOAT").Attr("I: {realnumbertype, bool}").Attr("N: int")
        .Attr("Out: {int32, int64}").Attr("size: shape = { dim { size: 2 } dim { size: -1 } }")
        .SetIsCommutative().Deprecated(3, "Use \"Mix\"")
        .Doc("Blends.\n\nIn detail.\nN: How many\n  there are.");
    REGISTER_OP("Pack2").Input("xs: Ts").Attr("Ts: list(type)").Doc("Packs.\nxs: Anything.");
    """
    assert opc("import", write(tmp_path, "my-ops.cc", source)).stdout == (
        "package my_ops\n\n"
        "// TensorFlow's realnumbertype.\n"
        "type RealNumber = float32 | float64 | int32 | uint8 | int16 | int8 | int64 | bfloat16 | uint16 | float16"
        " | uint32 | uint64\n\n"
        "// Blends.\n//\n// In detail.\n"
        '@commutative\n@deprecated(3, "Use \\"Mix\\"")\n@tf(name = "Acme>Blend")\n'
        "op AcmeBlend[T Float = float32, I RealNumber | bool](a, b T, ref (ref) string, rest [N]I) (out Out) {\n"
        "    // How many\n    // there are.\n    attr N int64 >= 1\n"
        "    attr Out type in {int32, int64}\n    attr size shape = {2, ?}\n}\n\n"
        "// Packs.\nop Pack2[Ts ...any](\n    // Anything.\n    xs Ts,\n)\n"
    )


def test_import_breaks_long_heads_as_fmt_would(tmp_path):
    types = [f"SomeLongTypeName{i}" for i in range(6)]
    specs = "".join(f'.Input("x{i}: {t}").Output("y{i}: {t}").Attr("{t}: type")' for i, t in enumerate(types))
    text = opc("import", write(tmp_path, "ops.cc", f'REGISTER_OP("Long"){specs};')).stdout
    assert all(part in text for part in ("Long[\n", ",\n](\n", ",\n) (\n"))
    assert opc("fmt", "-", input=text).stdout == text


SURVIVORS = {
    "names": 'name: "_" } op { name: "_ x\\"" } op { name: "A>B" } op { name: "AB" } op { name: "Number"',
    "keywords": 'name: "Complex" input_arg { name: "ref" type_attr: "type" } input_arg { name: "in" type_attr: "type" }'
    ' output_arg { name: "op" type_attr: "ref_" is_ref: true } '
    + attr("type", "type", "allowed_values { list { type: DT_COMPLEX64 type: DT_COMPLEX128 } }")
    + attr("ref_", "type")
    + attr("attr", "int"),
    "hidden names": 'name: "A" input_arg { name: "nan" type_attr: "any" } input_arg { name: "x" type_attr: "Complex" } '
    + attr("any", "type")
    + attr("Complex", "type", "allowed_values { list { type: DT_COMPLEX64 type: DT_COMPLEX128 } }")
    + attr("shape", "type")
    + attr("int", "type")
    + defaulted("s", "shape", "shape { }")
    + defaulted("inf", "list(float)", "list { f: inf f: nan }")
    + defaulted("true", "bool", "b: true"),
    "numbers": 'name: "A" '
    + defaulted("f", "list(float)", "list { f: -0 f: 1e-45 f: 3.4028235e+38 f: 1e+20  f: -inf f: 0.1 }")
    + attr("i", "int", "default_value { i: -9223372036854775808 } has_minimum: true minimum: -9223372036854775808"),
    "bytes": 'name: "A" ' + defaulted("s", "list(string)", r'list { s: "\000\377\r" s: "\357\273\277" s: "\303\251" }'),
    "messages": 'name: "A" '
    + defaulted("s", "list(shape)", 'list { shape { unknown_rank: true } shape { } shape { dim { name: "n" } } }')
    + defaulted("t", "tensor", r'tensor { dtype: DT_STRING tensor_shape { } string_val: "\"\\" }')
    + defaulted("f", "func", 'func { name: "f" attr { key: "a" value { i: 0 } } }'),
    "docs": 'name: "A" input_arg { name: "x" description: "trailing " type: DT_BOOL } '
    + attr("a", "int", r'description: "\nopc: allow x\r"')
    + r' summary: "two\nlines" description: "*/ \001"',
    "only a description": r'name: "A" description: "text"',
    "the rest": 'name: "A" input_arg { name: "h" type: DT_RESOURCE handle_data { dtype: DT_FLOAT shape { } }'
    ' handle_data { } experimental_full_type { type_id: TFT_ARRAY args { type_id: TFT_VAR s: "" } } }'
    ' input_arg { name: "xs" type_list_attr: "Ts" } '
    + attr("Ts", "list(type)", "allowed_values { list { type: DT_INT4 type: DT_INT4 } }")
    + " deprecation { } is_aggregate: true allows_uninitialized_input: true"
    ' control_output: "c" is_distributed_communication: true',
}


@pytest.mark.parametrize("name", SURVIVORS)
def test_op_survives_import_and_export(tmp_path, name):
    text = words(f"op {{ {SURVIVORS[name]} }}".replace("}attr", "} attr"))
    original = write(tmp_path, "ops.pbtxt", text)
    assert words(opc("export", original).stdout) == text
    opc("import", original, "-o", tmp_path / "ops.op")
    opc("fmt", "--check", tmp_path / "ops.op")
    back = words(opc("export", tmp_path / "ops.op").stdout)
    assert sorted(back.removesuffix(" }").split(" attr { name")) == sorted(
        text.removesuffix(" }").split(" attr { name")
    )


def test_every_form_of_protobuf_text(tmp_path):
    text = """\ufeffop: [<  # a comment, née "here"\r
        name: 'A' "\\x42\\103", is_stateful: t;
        attr: { name: "a" type: "list(float)" default_value < list { f: [1.5f, - 2, 1E+1, .5, -INF] f: [] } > }
        attr { name: "b" type: "list(int)" default_value { list { i: [0x10, 010] } } }
        input_arg [{ name: "x" type: 19 is_ref: 0 }]
    >];"""
    assert exported(tmp_path, "a.pbtxt", text) == (
        'op { name: "ABC" input_arg { name: "x" type: DT_HALF } '
        + defaulted("a", "list(float)", "list { f: 1.5 f: -2 f: 10 f: 0.5 f: -inf }")
        + " "
        + defaulted("b", "list(int)", "list { i: 16 i: 8 }")
        + " is_stateful: true }"
    )


def test_registration_implies_minimums_and_state(tmp_path):
    source = 'REGISTER_OP("A").Input("x: N * resource").Attr("N: int").Attr("k: int = 010").SetIsAggregate();'
    assert exported(tmp_path, "a.cc", source) == (
        'op { name: "A" input_arg { name: "x" type: DT_RESOURCE number_attr: "N" } '
        + attr("N", "int", "has_minimum: true minimum: 1")
        + " "
        + defaulted("k", "int", "i: 10")
        + " is_aggregate: true is_stateful: true }"
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_doc_is_split_as_tensorflow_does(tmp_path, line_end):
    source = (
        'const char kDoc[] = R"(\n\nSum: it. \n\nOne\\\n\n two.\n\nx : First\n    second\n\n      third\n\n)";\n'
        'REGISTER_OP("A").Input("x: bool").Doc(kDoc);'
    )
    assert exported(tmp_path, "a.cc", "\ufeff" + source.replace("\n", line_end)) == words(
        r'op { name: "A" input_arg { name: "x" description: "First\nsecond\n\n  third" type: DT_BOOL }'
        r' summary: "Sum: it." description: "One\\\n\n two." }'
    )


def test_op_with_a_body_exports_its_signature(tmp_path):
    source = """
    // Scales x
    // by k.
    //
    // Really.
    op Scale[T float16 | float32](x T[..., D]) (y wide(T)[..., D]) {
        attr k float64 = 0.1
        attr n uint8 = 2
        require D > 0, "empty"
        y = x * k
    }
    """
    assert exported(tmp_path, "a.op", source) == (
        'op { name: "Scale" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type: DT_FLOAT } '
        + attr("T", "type", "allowed_values { list { type: DT_HALF type: DT_FLOAT } }")
        + " "
        + defaulted("k", "float", "f: 0.1")
        + " "
        + attr("n", "int", "default_value { i: 2 } has_minimum: true")
        + ' summary: "Scales x by k." description: "Really." }'
    )


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("op A(x float32[D], b float32[D] = nil)", "not-exportable"),
        ("op A[T Float](x T) (y wide(T))", "not-exportable"),
        ("op A() { attr z complex64 }", "not-exportable"),
        ("op A() { attr n uint64 = 1 << 63 }", "not-exportable"),
        ("op A() { attr f []float64 = {1e300} }", "not-exportable"),
        ("op A() { attr f float64 = 1e-300 }", "not-exportable"),
        ("op A(X float32)", "invalid-member-name"),
        ("op A() { attr half bool }", "invalid-member-name"),
        ("op lower()", "invalid-op-name"),
        ('op A()\n@tf(name = "A")\nop B()', "duplicate-op"),
    ],
)
def test_export_says_why_not(tmp_path, source, code):
    path = write(tmp_path, "a.op", source)
    opc("check", path)
    report = json.loads(opc("export", path, "-o", tmp_path / "a.pbtxt", "--format", "json", status=1).stdout)
    assert [d["code"] for d in report["diagnostics"]] == [code]
    assert not (tmp_path / "a.pbtxt").exists()


def test_json_holds_the_text(tmp_path):
    path = write(tmp_path, "a.cc", 'REGISTER_OP("A");')
    assert json.loads(opc("import", path, "--format", "json").stdout)["text"] == "package a\n\nop A()\n"


def test_sources_are_never_overwritten(tmp_path):
    source = write(tmp_path, "a.cc", 'REGISTER_OP("A");')
    opc("import", source, "-o", tmp_path / "a.op")
    opc("import", source, "-o", tmp_path / "a.op")
    edited = write(tmp_path, "a.op", "op A(x float32[D])")
    assert "may hold edits" in opc("import", source, "-o", edited, status=2).stderr
    opc("export", source, "-o", edited, status=2)
    opc("import", source, "-o", source, status=2)
    assert edited.read_text() == "op A(x float32[D])"
    assert source.read_text() == 'REGISTER_OP("A");'
