"""Adds the binary's hash to the keys of torch.compile's disk caches. They go by ops' names, which a rebuild keeps."""

import functools
import hashlib
import sys

import torch

DIGESTS: list[str] = []  # of the binaries that share this module


@functools.cache
def key_precompiled() -> None:
    """The cache of `caching_precompile` heeds no setting."""
    from torch._dynamo.package import CompilePackage

    usual = CompilePackage.source_id_from_fn

    def source_id(fn: object) -> str:
        return hashlib.sha256(f"{usual(fn)}{''.join(DIGESTS)}".encode()).hexdigest()  # type: ignore[arg-type, unused-ignore]

    CompilePackage.source_id_from_fn = staticmethod(source_id)  # type: ignore[method-assign, unused-ignore]


class CacheKeys:
    def __init__(self, package: str, digest: str) -> None:
        self.package, self.digest = package, digest
        DIGESTS.append(digest)
        torch.compiler.config.cache_key_tag += f"+{package}-{digest[:16]}"
        self.renew()

    def renew(self) -> None:
        """Runs whenever an op is traced, since a program may have set the tag anew."""
        if "torch._dynamo" not in sys.modules:  # nothing is being compiled, and it takes a second to import
            return
        from torch._inductor import config

        config.unsafe_marked_cacheable_functions[f"torch.ops.{self.package}"] = self.digest
        key_precompiled()
