"""Values that the checker itself decides, as a kernel gives them."""

import numpy as np

from support import opc

SOURCE = """
op Scale(x float32[]) (y float32[]) {
    attr mode string in {"one", "two", "three"}
    y = x * select(mode == "one", 1, select(mode == "two", 2, 3))
}

op F(x float32[N]) (scaled float32[], top, chosen uint64[N], rounded float32[N]) {
    attr mode string in {"three", "one"}
    scaled = Scale(x[0], mode = mode)
    top = [uint64.max for i in N]
    chosen = [select(i > 0, uint64.max, 0) for i in N]
    rounded = [1 + 0x1p-24 + 0x1p-80 for i in N]
}
"""


def test_builders_of_constants_and_a_string_passed_on(tmp_path):
    (tmp_path / "f.op").write_text(SOURCE)
    for mode, scaled in [("three", 15), ("one", 5)]:
        opc("run", "f.op", "F", "x=[5,6]", f"mode={mode}", "-o", mode, cwd=tmp_path, env={"CXXFLAGS": "-O0"})
        got = {path.stem: np.load(path).tolist() for path in (tmp_path / mode).iterdir()}
        top = 2**64 - 1
        # Rounding through float64 first would give 1.
        assert got == {"scaled": scaled, "top": [top, top], "chosen": [0, top], "rounded": [1 + 2**-23] * 2}
