import faulthandler
import os
import sys
from pathlib import Path

import pytest

from support import PYTHON_PATH

# For the tests, and for the interpreters that they start.
sys.path.insert(0, str(PYTHON_PATH))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PYTHON_PATH), os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keep the kernels that tests compile out of the user's cache. Parallel workers share the folder, and so do the
    runs of pytest that $OPC_TEST_CACHE gives the same one."""
    base = tmp_path_factory.getbasetemp()
    own = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    folder = Path(os.environ.get("OPC_TEST_CACHE", own))
    folder.mkdir(exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield


@pytest.fixture
def watchdog(ops):
    """Ends the process if a kernel is quadratic or endless: nothing else interrupts one. The build does not count."""
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


# The slow tests of these files share nothing, and are too many for one worker.
SPREAD = {"test_cuda_kernels.py", "test_docs.py", "test_kernel_builds.py", "test_simd.py", "test_test_command.py"}
# What users install, read and have stored. The conformance scripts stand in for the slow tests of kernels.
MOST = {"test_docs.py", "test_release.py", "test_wheel.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """For `--dist loadgroup`: a file stays on one worker, so that its fixtures are built once."""
    for item in items:
        if item.path.name in MOST:
            item.add_marker(pytest.mark.most)
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            if not (item.path.name in SPREAD and item.get_closest_marker("slow")):
                item.add_marker(pytest.mark.xdist_group(item.path.stem))
