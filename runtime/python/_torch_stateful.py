"""Stops PyTorch's compilers and transformations from merging, dropping, reordering or folding a stateful op's calls."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.library import Library
from torch.utils._pytree import tree_leaves, tree_map_only

from ._torch_fake import tensors_in

VMAP_MODE = torch._C.DispatchKeySet(torch._C.DispatchKey.FuncTorchVmapMode)


def define_stateful(library: Library, name: str, schema: str) -> None:
    """With the tag, tracing does not run the op on constants. TorchScript goes by the alias analysis."""
    analysis = "" if "!" in schema else "CONSERVATIVE"
    library.define(name + schema, analysis, tags=[torch.Tag.nondeterministic_seeded])  # type: ignore[no-untyped-call, unused-ignore]


def keep_calls(op: Any, refs: Sequence[int], public: Library, hidden: Library) -> None:
    def mapped(*arguments: Any) -> Any:
        """If an input is mapped, vmap makes one call for each index. Otherwise it would make one for all."""
        level = torch._C._functorch.current_level()
        tensors = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if all(torch._C._functorch.maybe_get_level(tensor) != level for tensor in tensors):
            raise RuntimeError(f"{op.name()} is stateful, so under vmap one of its inputs must be mapped")
        with torch._C._ExcludeDispatchKeyGuard(VMAP_MODE):
            return op(*arguments)

    public.impl(op, mapped, "FuncTorchVmapMode")  # type: ignore[no-untyped-call, unused-ignore]
    ordered = without_refs(op, refs, public, hidden) if refs else op
    hidden._register_effectful_op(ordered.name(), torch.library.EffectType.ORDERED)


def without_refs(op: Any, refs: Sequence[int], public: Library, hidden: Library) -> Any:
    """PyTorch orders only calls that write no input. So a compiled graph gets an op that returns the new values of the
    refs before its outputs, and then copies those back."""
    name, schema = f"Pure_{op._opname}", op._schema
    results = ["Tensor[]", *("Tensor" if isinstance(x.type, torch.TensorType) else "Tensor[]" for x in schema.returns)]
    parameters = re.sub(r"\(a\d+!\)", "", str(schema).removeprefix(schema.name).rpartition(" -> ")[0])
    define_stateful(hidden, name, f"{parameters} -> ({', '.join(results)})")
    pure = getattr(getattr(torch.ops, hidden.ns), name).default

    def written(arguments: Sequence[Any]) -> list[torch.Tensor]:
        return [tensor for i in refs if i < len(arguments) for tensor in tensors_in(arguments[i])]

    def on_copies(*arguments: Any) -> Any:
        copies = [tree_map_only(torch.Tensor, torch.clone, x) if i in refs else x for i, x in enumerate(arguments)]
        result = op(*copies)
        if not schema.returns:
            return written(copies)
        return (written(copies), *(result if len(schema.returns) > 1 else [result]))

    def functionalize(mode: Any, _op: Any, _types: Any, arguments: Any, _keywords: Any) -> Any:
        tensors = [id(each) for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if any(tensors.count(id(ref)) > 1 for ref in written(arguments)):
            raise RuntimeError(f"{op.name()}: a tensor that is written must not overlap another argument")
        with mode:
            values, *outputs = pure(*arguments) if schema.returns else [pure(*arguments)]
            for ref, value in zip(written(arguments), values, strict=True):
                ref.copy_(value)
        return None if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)

    hidden.impl(name, on_copies, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call, unused-ignore]
    torch.library.register_fake(pure, on_copies, lib=hidden)
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, functionalize, lib=public)
    return pure
