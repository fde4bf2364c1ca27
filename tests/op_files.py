"""The files whose every op is held against the reference evaluator."""

import pytest

from support import ROOT

# One example for each form of a body. Only `./dev test --all` has time for the other files.
SAMPLE = {"batch_norm", "cache_write", "concat", "embedding", "nms", "selective_scan", "softmax", "top_p_sampling"}


def op_files(*more):
    paths = sorted([*(ROOT / "examples").glob("*.op"), *(ROOT / "tests" / "ops").glob("*.op"), *more])
    return [pytest.param(path, id=path.stem, marks=[] if path.stem in SAMPLE else pytest.mark.sweep) for path in paths]
