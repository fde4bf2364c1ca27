import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keep the kernels that tests compile out of the user's cache. Parallel workers share the folder."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield
