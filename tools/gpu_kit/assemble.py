"""Writes the folder of `./dev gpu-kit`. usage: assemble.py BUILD FOLDER"""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ["bench", "examples", "tests"]
# pytest and what it needs, all plain Python: each distribution, with its modules.
PYTEST = {"pytest": ["pytest", "_pytest", "py"]} | {
    name: [name] for name in ("iniconfig", "packaging", "pluggy", "pygments")
}


def copy(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, folder)


def add_opc(build: Path, prefix: Path) -> None:
    """The program and its shared libraries, without what only CMake projects and editors use."""
    subprocess.run(["cmake", "--install", build, "--strip", "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    for folder in (prefix / "include", prefix / "share", *prefix.glob("lib*/**/cmake")):
        shutil.rmtree(folder)
    for archive in list(prefix.rglob("*.a")):
        archive.unlink()


def add_package(build: Path, package: Path) -> None:
    """The Python package, which shares that program."""
    command = ["cmake", "--install", str(build), "--strip", "--prefix", str(package), "--component", "python"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (package / "bin").symlink_to("../../opc/bin")


def add_pytest(folder: Path) -> None:
    for name, modules in PYTEST.items():
        for spec in filter(None, map(find_spec, modules)):
            origin = Path(str(spec.origin))
            copy(origin.parent if spec.submodule_search_locations else origin, folder)
        for file in distribution(name).files or ():
            if file.name.startswith("LICENSE") and Path(file.locate()).exists():
                copy(Path(file.locate()), folder / "licences" / name)


def main() -> None:
    build, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        sys.exit(f"gpu-kit: {folder} is not an empty folder")
    if any(folder.is_relative_to(ROOT / name) for name in SOURCES):
        sys.exit(f"gpu-kit: {folder} is in a folder that the kit copies")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        kit = Path(scratch, "kit")
        add_opc(build, kit / "opc")
        add_package(build, kit / "python" / "opc")
        add_pytest(kit / "python")
        for name in (*SOURCES, "pyproject.toml"):
            copy(ROOT / name, kit)
        shutil.copy(Path(__file__).with_name("run_kit.py"), kit / "run")
        (kit / "run").chmod(0o755)
        kit.rename(folder)
    size = sum(path.lstat().st_size for path in folder.rglob("*"))
    print(f"{folder} has {size / 1e6:.0f} MB. Copy it to a machine with a GPU, and start its `run` there.")


if __name__ == "__main__":
    main()
