"""`opc lsp` skips the bodies that an edit cannot touch, and must say all that a new server would."""

import random
import re

from lsp_client import Client
from test_lsp import cursor

# Each <a|b> is a place that an edit switches. With every `a`, nothing is wrong.
LIBRARY = "const Far = <1|300>\n"
SOURCE = """\
import "lib.op"

const (
    <|Zero = iota>
    Step = iota * 200
)
const Base<| float32> = 2
const Big = Base * <3|100>
type Small = int8 <|| float32>
<|const D = 3>
<|op relu(x float32) (y float32)>
<|op ScaledGrad(x float32) (y float32)>

func twice(a int8) int8 { return a * <2|200> }

op Stepped(x int8[]) (y int8[]) { y = x + Step }
op Folded(x int8[]) (y int8[]) { y = x + Big }
op Imported(x int8[]) (y int8[]) { y = x + lib.Far }
op Masked[T Small](x T[]) (y T[]) { y = x & 1 }
op Doubled(x int8[]) (y int8[]) { y = twice(x) }
op Fourth(x float32[D]) (y float32[]) { y = x[3] }
op Hidden(x float32[]) (y float32[]) { y = relu(x) }

op Spare(x, w float32[]) (y float32[]) { y = x <* w|> }

op Halved(x int32[]) (y int32[]) {
    y = x // <a comment|Base>
}

op Inner(x <float32|int32>[]) (y float32[]) { y = <x|floor(x)|1> }
op Middle(x float32[]) (y float32[]) { y = Inner(x) <|+ Outer(x)> }
<@grad|>
op Outer(x float32[]) (y float32[]) {
    kept := Middle(x)
    y = kept * <2|3|nothing>
}

@grad
op Scaled(x float32[]) (y float32[]) { y = x * 2 }

<@grad(Back)|>
op Own(x float32[]) (y float32[]) { y = floor(x) }
op Back(x, d_y float32[]) (d_x float32[]) <{ d_x = d_y }|>
op Between(x float32[]) (y float32[]) { y = Own(x) }
@grad
op Caller(x float32[]) (y float32[]) { y = Between(x) <}|>
"""
PLACE = re.compile(r"<([^<>]*)>")


def version(template, switched):
    places = iter(range(template.count("<")))

    def choose(match):
        choices = match[1].replace("||", "|\0").split("|")
        return choices[switched.get(next(places), 0) % len(choices)].replace("\0", "|")

    return PLACE.sub(choose, template)


def report(client, folder, text):
    library, main = text.split("\f")
    client.open((folder / "lib.op").as_uri(), "package lib\n" + library)
    client.open(uri := (folder / "main.op").as_uri(), main)
    position = cursor(main.replace("kept :=", "$kept :="))
    return client.published()[uri], client.ask("hover", uri, position=position)


def test_edits_give_what_a_new_server_gives(tmp_path):
    template = f"{LIBRARY}\f{SOURCE}"
    places = range(template.count("<"))
    rng = random.Random(1)
    versions = [{}, *({place: 1} for place in places)]
    versions += [{place: rng.randint(1, 2) for place in rng.sample(places, 4)} for _ in range(40)]
    found = set()
    with Client() as kept:
        assert report(kept.start(), tmp_path, version(template, {}))[0] == []
        for switched in versions:
            text = version(template, switched)
            with Client() as new:
                expected = report(new.start(), tmp_path, text)
            assert report(kept, tmp_path, text) == expected, text
            assert report(kept, tmp_path, text) == expected, text
            found.update(problem["code"] for problem in expected[0])
    assert {"floor-division", "gradient-name", "not-differentiable", "reference-cycle", "index-out-of-range"} <= found
    assert "unused-input" in found
