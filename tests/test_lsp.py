"""`opc lsp`, through its protocol. In a text, `$` is the cursor."""

import json
import re
import subprocess

import pytest
from lsp_client import Client, framed

from support import ROOT, opc

LIBRARY = """\
// Shared things.
package lib

// Third is exact.
const Third = 1.0 / 3
type Small = int8 | uint8

// Scale multiplies.
op Scale(x float32[D]) (y float32[D]) {
    attr by float32 = 0.1
    y = x * by
}
"""
IMPORT = 'import "lib.op"\n'
OP = "op F[T float16 | float64](x T[..., D], w T[D]) (y T[..., D]) {\n    %s\n}\n"
PARSE, REQUEST, METHOD, PARAMS, UNINITIALIZED, FAILED = -32700, -32600, -32601, -32602, -32002, -32803
LINE_END = re.compile(r"\r\n|\r|\n")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my é 100% #1 😀"
    folder.mkdir()
    (folder / "lib.op").write_text(LIBRARY, encoding="utf-8")
    return folder


@pytest.fixture
def main(folder):
    return (folder / "main.op").as_uri()


@pytest.fixture
def lib(folder):
    return (folder / "lib.op").as_uri()


@pytest.fixture
def fresh():
    with Client() as client:
        yield client


@pytest.fixture
def client(fresh):
    return fresh.start()


@pytest.fixture
def at(client, main):
    def ask(feature, marked):
        client.open(main, marked.replace("$", ""))
        return client.ask(feature, main, position=cursor(marked))

    return ask


def cursor(marked):
    lines = LINE_END.split(marked[: marked.index("$")])
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}


def span(line, first, last, last_line=None):
    end = {"line": line if last_line is None else last_line, "character": last}
    return {"start": {"line": line, "character": first}, "end": end}


def offset(text, position):
    start = [0, *(match.end() for match in LINE_END.finditer(text))][position["line"]]
    return start + len(text[start:].encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le"))


def edited(text, edits):
    [edit] = edits
    return text[: offset(text, edit["range"]["start"])] + edit["newText"] + text[offset(text, edit["range"]["end"]) :]


def codes(published):
    return {uri: [diagnostic["code"] for diagnostic in found] for uri, found in published.items()}


def test_diagnostics_come_unasked_and_follow_the_text(client, main):
    client.open(main, "const white uint8 = 255 + 1\n")
    message = "256 does not fit uint8\nnote: the highest uint8 is 255\nhelp: write uint8.max for that value"
    published = client.read()["params"]
    assert published["diagnostics"][0].pop("message").startswith(message)
    expected = {"range": span(0, 20, 27), "severity": 1, "code": "constant-overflow", "source": "opc"}
    assert published == {"uri": main, "version": 1, "diagnostics": [expected]}
    client.change(main, "const white uint8 = 255\n", version=5)
    assert client.read()["params"] == {"uri": main, "version": 5, "diagnostics": []}
    client.change(main, "uint7", range=span(0, 12, 17))
    assert client.read()["params"]["diagnostics"][0]["range"] == span(0, 12, 17)
    client.notify("textDocument/didClose", textDocument={"uri": main})
    assert client.read()["params"] == {"uri": main, "diagnostics": []}


def test_diagnostics_are_those_of_opc_check(client):
    texts = {path: path.read_bytes().decode(errors="replace") for path in sorted(ROOT.glob("tests/cases/**/*.op"))}
    plain = [path for path, text in texts.items() if not re.search('\ufffd|import "|\r', text)]
    checked = json.loads(opc("check", *plain, "--format", "json", status=1).stdout)["diagnostics"]
    for path in plain:
        client.open(path.as_uri(), texts[path])
        shown = [(each["range"]["start"]["line"] + 1, each["code"]) for each in client.published()[path.as_uri()]]
        assert shown == [(each["line"], each["code"]) for each in checked if each["file"] == str(path)], path


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], [("constant-underflow", 2)]),
        (["--stdio", "-Werror"], [("constant-underflow", 1)]),
        (["--clientProcessId=1"], [("constant-underflow", 2)]),
        (["--clientProcessId", "2147483647"], [("constant-underflow", 2)]),
        (["--allow", "constant-underflow", "--target", "amd64,386"], [("constant-overflow", 1)]),
    ],
)
def test_options(main, options, expected):
    with Client(*options, *([] if "--target" in options else ["--target", "amd64"])) as client:
        client.start().open(main, "const a float32 = 1e-50\nconst b int = 1 << 40\n")
        assert [(each["code"], each["severity"]) for each in client.published()[main]] == expected


def test_the_server_ends_with_its_editor():
    with subprocess.Popen("cat", stdin=subprocess.PIPE) as editor, Client(f"--clientProcessId={editor.pid}") as client:
        client.start()
        editor.communicate()
        assert client.ending() == (1, "")


@pytest.mark.parametrize(
    "before", ["/* é€😀𝒙 */ ", "\t", "\ufeff", "// 😀\r\n\r\n", "/* a\rb */ ", "const é = `😀\n😀`; "], ids=ascii
)
def test_positions_are_utf16(client, main, before):
    marked = before + "const 𝒙 = 2; const b = $𝒙 + wrong\r\n"
    text = marked.replace("$", "")
    client.open(main, text)

    def covered(where):
        return offset(text, where["start"]), offset(text, where["end"])

    [diagnostic] = client.published()[main]
    assert covered(diagnostic["range"]) == (text.index("wrong"), text.index("wrong") + 5)
    name = text.index("𝒙 = 2")
    assert covered(client.ask("definition", main, position=cursor(marked))["range"]) == (name, name + 1)


def test_a_position_past_the_end_is_at_the_end(client, main):
    client.open(main, "const a = 1\r\nconst b = 2")
    for line, value in [(0, "1"), (9, "2")]:
        hover = client.ask("hover", main, position={"line": line, "character": 99})
        assert hover["contents"]["value"] == f"{value}  (untyped int)"


def test_a_change_checks_the_open_files_that_import_it(client, folder, main, lib):
    (folder / "middle.op").write_text(IMPORT + "const Ninth = lib.Third / 3\n")
    other = (folder / "other.op").as_uri()
    client.open(main, 'import "middle.op"\nassert middle.Ninth < 1\n')
    client.open(other, "const a = 1\n")
    assert client.published() == {main: [], other: []}
    client.open(lib, "const Third = 33\n")
    assert codes(client.published()) == {main: ["assert-failed"], lib: []}
    client.change(lib, "\nconst Third = 1 / 0\n")
    published = client.published()
    assert codes(published) == {main: ["bad-import"], lib: ["division-by-zero"]}
    assert published[main][0]["range"] == span(0, 7, 18)
    [related] = published[main][0]["relatedInformation"]
    assert related["location"] == {"uri": lib, "range": published[lib][0]["range"]}
    client.notify("textDocument/didClose", textDocument={"uri": lib})
    assert client.published() == {main: [], lib: []}


def test_an_import_may_be_a_buffer_that_was_never_saved_or_a_link_to_one(client, folder, main, lib):
    (folder / "link.op").symlink_to("lib.op")
    client.open(main, 'import "new.op"\nimport "link.op"\nconst a = new.A + lib.B\n')
    assert "bad-import" in codes(client.published())[main]
    client.open((folder / "new.op").as_uri(), "const A = 1\n")
    client.open(lib, "package lib\nconst B = 1\n")
    assert client.published()[main] == []


def test_a_cycle_shows_in_both_files(client, main, lib):
    client.open(main, IMPORT)
    client.open(lib, 'import "main.op"\n')
    assert codes(client.published()) == {main: ["reference-cycle"], lib: ["reference-cycle"]}


def test_changes_on_disk(fresh, folder, main, lib):
    fresh.start({"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}})
    asked = fresh.read()
    assert asked["params"]["registrations"][0]["registerOptions"] == {"watchers": [{"globPattern": "**/*.op"}]}
    fresh.write(framed({"id": asked["id"], "result": None}))
    fresh.open(main, IMPORT)
    assert fresh.published() == {main: []}
    (folder / "lib.op").unlink()
    fresh.notify("workspace/didChangeWatchedFiles", changes=[{"uri": lib, "type": 3}])
    assert codes(fresh.published()) == {main: ["bad-import"]}
    (folder / "lib.op").write_text(LIBRARY)
    fresh.notify("textDocument/didSave", textDocument={"uri": main})
    assert fresh.published() == {main: []}


@pytest.mark.parametrize("start", ["file:", "file://", "file://localhost"])
def test_spellings_of_a_uri(client, lib, start):
    spelt = start + re.sub("%..", lambda byte: byte[0].lower(), lib.removeprefix("file://"))
    importer = spelt.replace("lib.op", "main.op")
    client.open(spelt, LIBRARY)
    client.open(importer, IMPORT)
    assert client.ask("definition", importer, position=cursor('import "$')) == {"uri": spelt, "range": span(1, 8, 11)}


@pytest.mark.parametrize("uri", ["untitled:Untitled-1", "file:///a%00.op", "file:///a%z", ""])
def test_a_buffer_without_a_file(client, uri):
    client.open(uri, 'import "examples/rms_norm.op"\nconst a uint8 = 256\n')
    assert codes(client.published()) == {uri: ["bad-import", "constant-overflow"]}


@pytest.mark.parametrize(
    "marked, shown",
    [
        (
            IMPORT + "const a = lib.Th$ird",
            "const Third = 1.0 / 3\n\n1/3  (untyped float, ~0.33333333333333333333)\n\nThird is exact.",
        ),
        (IMPORT + "const a = $lib.Third", "package lib\n\nShared things."),
        (IMPORT + "type S = lib.Small$", "type Small = int8 | uint8\n\nint8 | uint8"),
        ("const $h float16 = 0.1", "const h float16 = 0.1\n\n0.0999755859375  (float16, shortest 0.1)"),
        ("const (\n  A = 1 << iota\n  B\n  $C\n)", "const C = 1 << iota\n\n4  (untyped int)"),
        ("const a = 0x$ff", "255  (untyped int)"),
        ("const a = int8.m$ax", "T.max\n\nint8.max = 127  (untyped int)\n\nThe highest finite value."),
        ("const a = $sqrt(2)", "sqrt(x)\n\nThe square root."),
        ("const a = $sigmoid(2)", "func sigmoid[T Float](x T) T\n\n`1 / (1 + exp(-x))`."),
        ("const sqrt = 2\nconst a = $sqrt", "const sqrt = 2\n\n2  (untyped int)"),
        (OP % "y = $w", "w T[D]\n\ninput"),
        ("op F(x int8[S...]) (y int8[$S...])", "S...\n\nsize, or list of sizes, as weak int64"),
        (OP % "e := x * w; y = $e", "e := x * w\n\nfloat32[D]  when T = float16\nfloat64[D]  when T = float64"),
        (OP % "y = [x[$i] for i in D]", "for i in D\n\nindex from 0, a weak int64"),
        (
            OP % "attr $k float16 = 0.1; y = x",
            "attr k float16 = 0.1\n\ndefault 0.0999755859375  (float16, shortest 0.1)",
        ),
        (
            "func f[T int8 | int16](a T) T { b := a; return $b }\nconst c = f(1)\n" + OP % "y = x * T(f(int8(D)))",
            "b := a\n\nint8  when T = int8\nint16  when T = int16",
        ),
        ("@$stateful\nop F()", "@stateful\n\nTells TensorFlow that the op has state."),
        ("// a $comment\n", None),
        ("const a = $missing", None),
    ],
)
def test_hover(at, marked, shown):
    hover = at("hover", marked)
    assert (hover and hover["contents"]["value"]) == shown


def test_markdown_shows_a_comment_as_it_is_written(fresh, main):
    fresh.start({"textDocument": {"hover": {"contentFormat": ["markdown"]}}})
    comment = ["a*b*c, f[T](x), <T>, _x_", "* a * b < c_d, `a*b`", "", "    a*b"]
    fresh.open(main, "".join(f"// {line}\n" for line in comment) + 'const s = "```"\n')
    hover = fresh.ask("hover", main, position={"line": 4, "character": 6})
    assert hover["range"] == span(4, 6, 7)
    code = '````op\nconst s = "```"\n````\n\n````text\n"```"  (untyped string)\n````\n\n'
    prose = "\n".join([r"a\*b\*c, f[T]\(x), \<T>, \_x\_", *comment[1:]])
    assert hover["contents"] == {"kind": "markdown", "value": code + prose}


@pytest.mark.parametrize(
    "marked",
    [
        "const a = $b\nconst ^b = 1",
        "func ^f(x int8) int8 { return x }\nconst a = $f(1)",
        "op F[^T Float](x T) (y $T)",
        "op F(x int8[^N], w int8[N]) (y int8[$N])",
        "op F(x int8[2 * ^H]) (y int8[$H])",
        "op F(x [N]int8[each ^D]) (y int8[sum($D)]) { attr N int64 }",
        "op F(x int8[S...]) (y int8[$Out...]) { size ^Out = S[1:] }",
        "op F(x int8[..., S...@$axes], ^axes int64[K])",
        "const x = 1\nop F(^x int8[]) (y int8[]) { y = $x }",
        "const ^e = 1\n" + OP % "e := x * $e; y = e",
        OP % "^e := x; if D > 1 { e := w; y = e } else { y = $e }",
        OP % "y = [sum(x[i] for i in D) * x[$i] for ^i in D]",
        OP % "y = [x[$at] for i in D, ^at := D - 1 - i]",
        OP % "var ^h = x; for t in D { h += t }; y = $h",
        OP % "var h = x; for ^t in D { h += $t }; y = h",
        "@grad($G)\nop F(x float32) (y float32)\nop ^G()",
        OP % "^e := x\n    y = $e +* 1",
    ],
)
def test_definition(at, main, marked):
    found = at("definition", marked.replace("^", ""))
    assert (found["uri"], found["range"]["start"]) == (main, cursor(marked.replace("$", "").replace("^", "$")))


def test_definition_in_a_file_with_a_byte_order_mark_and_crlf(at, client, folder, lib):
    (folder / "lib.op").write_bytes(
        ("\ufeffpackage lib; const First = 1\n" + LIBRARY.split("\n", 2)[2]).replace("\n", "\r\n").encode()
    )
    assert at("definition", IMPORT + "const a = lib.$First") == {"uri": lib, "range": span(0, 19, 24)}
    call = IMPORT + "op F(x float32[D]) (y float32[D]) { y = lib.Scale(x, $by = 2) }"
    assert at("definition", call) == {"uri": lib, "range": span(8, 9, 11)}
    # It need not be open.
    assert client.ask("hover", lib, position={"line": 0, "character": 19})["range"] == span(0, 19, 24)


@pytest.mark.parametrize(
    "marked, labels",
    [
        (IMPORT + "const a = lib.$", "Third Small Scale"),
        (IMPORT + OP % "y = lib.Sc$", "Third Small Scale"),
        ("const a = int8.$", "min max bits"),
        (OP % "y = x + T.$", "min max eps tiny bits"),
        ("@$\nop F()", "grad stateful commutative aggregate deprecated tf torch"),
        ("const a = 1\nco$", "package import const type func op assert"),
        ("// lib.$", ""),
        ('const a = "lib.$"', ""),
        ("const a = 1.$", ""),
        ("op F(x int8[...$", ""),
    ],
)
def test_completion_offers_exactly(at, marked, labels):
    assert [item["label"] for item in at("completion", marked)["items"]] == labels.split()


@pytest.mark.parametrize(
    "marked, offered, withheld",
    [
        (
            IMPORT + "const K = 1\n" + OP % "e := x\n    y = $\n    late := x",
            "e x w D T K lib sqrt int8 Float",
            "Third",
        ),
        (OP % "y = $x; late := x", "x", "late"),
        (OP % "y = [x[$ for i in D]", "i x", ""),
        (IMPORT + OP % "y = lib.Scale(x, $", "by", ""),
        (OP % "attr a $", "type shape int64", ""),
        (OP % "y = x" + "const a = $", "F pi", "x D"),
    ],
)
def test_completion_follows_the_scope(at, marked, offered, withheld):
    labels = {item["label"] for item in at("completion", marked)["items"]}
    assert labels & {*offered.split(), *withheld.split()} == set(offered.split())


def test_completion_among_many_names_keeps_to_what_is_typed(at):
    found = at("completion", "".join(f"const c{i} = {i}\n" for i in range(1100)) + "const a = c109$")
    assert found["isIncomplete"]
    assert found["items"][0] == {
        "label": "c109",
        "kind": 21,
        "sortText": "0000",
        "detail": "const c109 = 109",
        "documentation": {"kind": "plaintext", "value": "109  (untyped int)"},
    }


def test_symbols(client, lib):
    symbols = client.ask("documentSymbol", lib)
    assert [(each["name"], each["kind"]) for each in symbols] == [("Third", 14), ("Small", 11), ("Scale", 5)]
    scale = symbols[2]
    assert (scale["range"], scale["selectionRange"]) == (span(8, 0, 1, last_line=11), span(8, 3, 8))
    assert [each["detail"] for each in scale["children"]] == ["x float32[D]", "y float32[D]", "attr by float32 = 0.1"]


def test_a_plain_client_gets_only_what_it_knows(fresh, lib):
    assert fresh.start({}).offers["codeActionProvider"] is False
    last = {"name": "by", "kind": 7, "containerName": "Scale", "location": {"uri": lib, "range": span(9, 9, 25)}}
    assert fresh.ask("documentSymbol", lib)[-1] == last
    assert (
        max(item["kind"] for item in fresh.ask("completion", lib, position=cursor("\n" * 10 + "    y = $"))["items"])
        <= 18
    )


@pytest.mark.parametrize(
    "text",
    [
        "const  é=1 // 😀",
        "\ufeffconst a=1\r\nconst b=2\r\n",
        "const a = 1\r\n",
        "\n\nconst a = 1\n",
        "const a = 1\n\n\n",
        " ",
    ],
    ids=ascii,
)
def test_formatting_is_that_of_opc_fmt(client, main, text):
    client.open(main, text)
    formatted = opc("fmt", "-", input=text).stdout
    assert edited(text, client.ask("formatting", main, options={"tabSize": 2, "insertSpaces": False})) == formatted
    client.change(main, formatted)
    assert client.ask("formatting", main) == []


def test_formatting_touches_only_the_lines_that_change(client, main):
    client.open(main, LIBRARY.replace("x * by", "x*by"))
    assert client.ask("formatting", main) == [{"range": span(10, 0, 0, last_line=11), "newText": "    y = x * by\n"}]
    client.change(main, "const  a = (")
    assert client.ask("formatting", main) is None


@pytest.mark.parametrize(
    "marked, title, mended",
    [
        ("/* 😀 */ const a = sq$tr(2)", "Write `sqrt`", "/* 😀 */ const a = sqrt(2)"),
        (IMPORT + "const a = lib.$Thrid", "Write `Third`", IMPORT + "const a = lib.Third"),
        ("const a = 2 $× 3", "Write `*`", "const a = 2 * 3"),
        ("const a = $\u200b3", "Remove it", "const a = 3"),
        ("$cnost a = 3", "Write `const`", "const a = 3"),
    ],
)
def test_quick_fix(client, main, marked, title, mended):
    text, here = marked.replace("$", ""), {"start": cursor(marked), "end": cursor(marked)}
    client.open(main, text + "\n\n")
    context = {"diagnostics": client.published()[main]}
    [action] = client.ask("codeAction", main, range=here, context=context)
    assert (action["title"], action["kind"], action["diagnostics"]) == (title, "quickfix", context["diagnostics"])
    assert edited(text, action["edit"]["changes"][main]) == mended
    assert client.ask("codeAction", main, range=here, context=context | {"only": ["refactor"]}) == []
    assert client.ask("codeAction", main, range=span(3, 0, 0), context={"diagnostics": []}) == []


def test_every_prefix_of_a_file_is_served(client, main):
    text = IMPORT + "@grad\n" + OP % "attr k []int64 = {1}; e := wide(T).max; y = [x[i] for i in D]"
    client.open(main, "")
    for end in range(0, len(text), 2):
        client.change(main, text[:end])
        for feature in ["hover", "definition", "completion", "documentSymbol"]:
            client.ask(feature, main, position=cursor(text[:end] + "$"))
    assert client.news("window/logMessage") == []


def test_the_order_of_messages(fresh, main):
    fresh.open(main, "const a = b")
    assert fresh.request("shutdown")["error"]["code"] == UNINITIALIZED
    assert fresh.start().offers["positionEncoding"] == "utf-16"
    assert fresh.request("initialize", capabilities={})["error"]["code"] == REQUEST
    fresh.change(main, "const a = b")
    fresh.notify("$/cancelRequest", id=1)
    assert fresh.news("window/logMessage") == [
        {"type": 1, "message": f"{main} is not open (so textDocument/didChange is ignored)"}
    ]
    assert fresh.request("shutdown") == {"id": 7, "result": None}
    assert fresh.request("shutdown")["error"]["code"] == REQUEST
    fresh.notify("exit")
    assert fresh.ending() == (0, "")


def test_exit_without_shutdown(client):
    client.notify("exit")
    assert client.ending() == (1, "")


@pytest.mark.parametrize(
    "last, ending",
    [
        (b"", (1, "")),
        (framed({"id": 1, "method": "shutdown"}), (0, "")),
        (b"Content-Length: 5\r\n\r\n{", (1, "opc: the input ends within a message\n")),
    ],
)
def test_the_input_ends(client, last, ending):
    client.write(last)
    client.process.stdin.close()
    assert client.ending() == ending


def test_the_editor_stops_reading(client):
    client.process.stdout.close()
    client.write(framed({"id": 1, "method": "unknown"}))
    assert client.ending() == (1, "")


def hover_request(**params):
    return {"id": "a", "method": "textDocument/hover", "params": params}


@pytest.mark.parametrize(
    "message, code, words",
    [
        (b"", PARSE, "input"),
        (b'{"id": 1', PARSE, "end of input"),
        (b'"\xff"', PARSE, "UTF-8"),
        (b"[" * 10_000, PARSE, "nesting"),
        (b"[]", REQUEST, "object"),
        (b'{"id": "a", "method": "shutdown"}', REQUEST, "jsonrpc"),
        ({"id": [], "method": "shutdown"}, REQUEST, "id"),
        ({"id": "a", "method": 1}, REQUEST, "method"),
        ({"id": "a", "method": "textDocument/rename"}, METHOD, "textDocument/rename"),
        ({"id": "a", "method": "textDocument/hover", "params": 1}, PARAMS, "params.textDocument.uri"),
        (hover_request(textDocument={"uri": "b:"}), PARAMS, "b: is not open"),
        (hover_request(textDocument={"uri": "a:"}, position={"line": -1, "character": 0}), PARAMS, "position.line"),
        (hover_request(textDocument={"uri": "a:"}, position={"line": 0, "character": 2**64}), PARAMS, "character"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_gets_an_error(client, message, code, words):
    client.open("a:", "")
    assert client.published() == {"a:": []}
    client.write(framed(message))
    reply = client.read()
    assert (reply["id"], reply["error"]["code"]) == ("a" if re.search("id.: .a", str(message)) else None, code)
    assert words in reply["error"]["message"]
    assert client.ask("documentSymbol", "a:") == []


@pytest.mark.parametrize("text", ["// \ud83d", 5], ids=["half a character", "no string"])
def test_a_text_that_may_be_out_of_date_is_not_edited(client, main, text):
    client.open(main, "const  old = 1\n")
    client.change(main, text)
    client.change(main, " ", range=span(0, 0, 0))
    client.write(framed({"id": 1, "method": "textDocument/formatting", "params": {"textDocument": {"uri": main}}}))
    while (reply := client.read()).get("id") != 1:
        pass
    assert reply["error"]["code"] == FAILED
    client.change(main, "const new = 1\n")
    assert client.ask("formatting", main) == []


@pytest.mark.parametrize(
    "header, words",
    [
        (b"{}\r\n", "expected `Name: value`"),
        (b"Content-Length: 2\n\n", "CR LF"),
        (b"Content-Length: -1\r\n\r\n", "must be a number"),
        (b"Content-Length: 99999999999999999999999\r\n\r\n", "limit of 64 MiB"),
        (b"Content-Type: a; charset=latin1\r\n", "not UTF-8"),
        (b"Other: 1\r\n\r\n", "lacks Content-Length"),
        (b"x" * 4096, "limit of 4096 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_header_ends_the_server(fresh, header, words):
    fresh.write(header)
    error = fresh.read()["error"]
    assert error["code"] == PARSE and words in error["message"]
    assert fresh.ending() == (1, f"opc: {error['message']}\n")


def test_a_message_may_come_in_pieces_and_with_other_headers(client):
    message = framed({"id": 1, "method": "shutdown"}).replace(b"Content-Length", b"content-length")
    for byte in b"Content-Type: application/vscode-jsonrpc; charset=utf8\r\n" + message:
        client.write(bytes([byte]))
    assert client.read() == {"id": 1, "result": None}
