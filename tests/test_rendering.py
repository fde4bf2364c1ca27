"""How diagnostics look, in each format. UPDATE_SNAPSHOTS=1 refreshes the files in snapshots/."""

import json
import re

import jsonschema
import pytest

from support import ROOT, assert_snapshot, opc

SNAPSHOTS = ROOT / "tests" / "snapshots"
SCHEMA = ROOT / "tests" / "sarif" / "sarif-2.1.0-rtm.5.json"
FILE = "my ops/é.op"
SOURCE = """package masks

const limit = 1
const limit = 2
const label, tiny = "漢字", float32(1e-50)

op Mask[T Float](x T[...], keep bool[...]) (y T[...]) {
\tattr scale float32 = 1
\ty = select(keep, x * scale, -1e9)
}

op Half(x float32[...]) (y float32[...]) {
\tattr factor float32 = 0.5
\ty = x * factro
}
"""


@pytest.fixture
def check(tmp_path):
    def run(*flags, source=SOURCE):
        (tmp_path / FILE).parent.mkdir(exist_ok=True)
        (tmp_path / FILE).write_bytes(source.encode())
        return opc("check", FILE, "--target", "amd64", *flags, status=1, cwd=tmp_path)

    return run


def valid_sarif(text):
    log = json.loads(text)
    jsonschema.validate(log, json.loads(SCHEMA.read_text("utf-8")))
    [run] = log["runs"]
    return run


def test_text(check):
    assert_snapshot(SNAPSHOTS / "masks.txt", check().stderr)


def test_colour(check):
    assert_snapshot(SNAPSHOTS / "masks.colour.txt", check("--color", "always").stderr.replace("\x1b", "ESC"))


def test_json(check):
    report = json.loads(check("--format", "json").stdout)
    assert_snapshot(SNAPSHOTS / "masks.json", json.dumps(report, indent=1, ensure_ascii=False) + "\n")


@pytest.mark.parametrize("form", ["text", "json", "sarif"])
def test_a_file_saved_on_windows_looks_the_same(check, form):
    clean = check("--format", form)
    saved = check("--format", form, source="\ufeff" + SOURCE.replace("\n", "\r\n"))
    assert (saved.stdout, saved.stderr) == (clean.stdout, clean.stderr)


def test_sarif_is_valid_and_agrees_with_json(check):
    run = valid_sarif(check("--format", "sarif").stdout)
    diagnostics = json.loads(check("--format", "json").stdout)["diagnostics"]
    assert run["columnKind"] == "unicodeCodePoints"
    assert any(d["related"] for d in diagnostics) and any(d["fix"] for d in diagnostics)
    for result, diagnostic in zip(run["results"], diagnostics, strict=True):
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == diagnostic["code"]
        assert result["level"] == diagnostic["severity"]
        assert re.sub(r"([{}])\1", r"\1", result["message"]["text"]).startswith(diagnostic["message"])
        place = result["locations"][0]["physicalLocation"]
        assert place["artifactLocation"]["uri"] == "my%20ops/%C3%A9.op"
        region = [place["region"][key] for key in ("startLine", "startColumn", "endLine", "endColumn")]
        assert region == [diagnostic[key] for key in ("line", "column", "end_line", "end_column")]
        assert len(result.get("relatedLocations", [])) == len(diagnostic["related"])
        assert ("fixes" in result) == (diagnostic["fix"] is not None)


def test_sarif_of_a_run_that_could_not_finish(tmp_path):
    run = valid_sarif(opc("check", tmp_path / "missing.op", "--format", "sarif", status=2).stdout)
    assert run["results"] == [] and run["invocations"][0]["executionSuccessful"] is False


def uris(*args, **options):
    run = valid_sarif(opc(*args, "--format", "sarif", status=1, **options).stdout)
    return [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in run["results"]]


def test_sarif_uris_have_no_dots(tmp_path):
    (tmp_path / "repo/src/deep").mkdir(parents=True)
    (tmp_path / "repo/link").symlink_to("src/deep")
    for name in ("outside.op", "repo/src/a.op"):
        (tmp_path / name).write_text("const a uint8 = 256")
    inside = tmp_path.resolve() / "repo/src/a.op"
    for path, uri in {
        "./src/./a.op": "src/a.op",
        "src/deep/../a.op": "src/a.op",
        "link/../a.op": "src/a.op",
        "../repo/src/a.op": "src/a.op",
        "../outside.op": (tmp_path.resolve() / "outside.op").as_uri(),
        tmp_path / "repo/link/../a.op": inside.as_uri(),
    }.items():
        assert uris("check", path, cwd=tmp_path / "repo") == [uri]


@pytest.mark.parametrize("old", ["old", "old/ops.pbtxt"])
def test_sarif_places_an_empty_baseline(tmp_path, old):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/ops.pbtxt").touch()
    (tmp_path / "new.op").write_text("op A()")
    assert uris("compat", old, "new.op", cwd=tmp_path) == ["old/ops.pbtxt"]
