"""Loads the package's binary, and makes sure that it is the one that this Python was generated with."""

import ctypes
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

# The digest of each binary that this process has loaded, by its path. It must outlive the package's modules.
LOADED: dict[Path, str] = vars(sys).setdefault("_opc_loaded_binaries", {})
# The packages of `opc.load` share these modules. By its fingerprint, this has the name and the binary of each.
SHARING: dict[str, tuple[str, Path]] = {}


@dataclass(frozen=True)
class Binary:
    native: ctypes.CDLL = field(compare=False)
    digest: str  # of the file, so it covers hand-written kernels too
    package: str = field(compare=False)
    path: Path = field(compare=False)


def load_binary(name: str, fingerprint: str, load: Callable[[str], object] = ctypes.CDLL) -> Binary:
    """`fingerprint` is a hash of the generated sources, which the binary holds too."""
    package, path = SHARING.get(fingerprint) or (str(__package__), Path(__file__).with_name(name))
    contents = path.read_bytes() if path.exists() else b""
    if fingerprint.encode() not in contents:
        raise ImportError(f"{path} is missing, or is not of the same build as its Python: run `opc build`")
    digest = hashlib.sha256(contents).hexdigest()
    # The system never loads a path twice: it gives the old binary again.
    if LOADED.get(path, digest) == digest:
        load(str(path))
        LOADED[path] = digest
        native = ctypes.CDLL(str(path))
        if ctypes.c_char_p.in_dll(native, "opc_python_fingerprint").value == fingerprint.encode():
            return Binary(native, digest, package, path)
    raise ImportError(f"{path} has been rebuilt since this process loaded it: restart Python")
