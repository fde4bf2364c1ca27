"""What the frameworks' tests of `opc.load` share."""

import opc
import pytest

TEXT = """@grad
op Power[T float32 | float64](x T[..., D], w T[D]) (y T[..., D]) {{
    attr scale float32 = {}
    require D < 5, "the rows are too long"
    y = x * x * w * scale
}}
op Iota() (y int32[n]) {{
    attr n int64
    y = [int32(i) for i in n]
}}"""


def ops(scale=1, **options):
    return opc.compile(TEXT.format(scale), **options)


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0 -Wall -Wextra -Werror")
    monkeypatch.setenv("OPC_ISA", "baseline")
