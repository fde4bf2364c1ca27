"""Stops PyTorch's compilers and transformations from merging, dropping, reordering or folding a stateful op's calls."""

import functools
import re
import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx import GraphModule
from torch.library import Library
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from ._torch_fake import written

VMAP_MODE = torch._C.DispatchKeySet(torch._C.DispatchKey.FuncTorchVmapMode)


def define_stateful(library: Library, name: str, schema: str) -> None:
    """With the tags, tracing does not run the op on constants, and no CUDA graph replays it without its work on the
    host. TorchScript goes by the alias analysis."""
    analysis = "" if "!" in schema else "CONSERVATIVE"
    tags = [torch.Tag.nondeterministic_seeded, torch.Tag.cudagraph_unsafe]
    library.define(name + schema, analysis, tags=tags)  # type: ignore[no-untyped-call, unused-ignore]


def call_for_each_index(op: Any, public: Library) -> None:
    def mapped(*arguments: Any) -> Any:
        """If an input is mapped, vmap makes one call for each index. Otherwise it would make one for all."""
        level = torch._C._functorch.current_level()
        tensors = [each for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if all(torch._C._functorch.maybe_get_level(tensor) != level for tensor in tensors):
            raise RuntimeError(f"{op.name()} is stateful, so under vmap one of its inputs must be mapped")
        with torch._C._ExcludeDispatchKeyGuard(VMAP_MODE):
            return op(*arguments)

    public.impl(op, mapped, "FuncTorchVmapMode")  # type: ignore[no-untyped-call, unused-ignore]


def keep_calls(op: Any, refs: Sequence[int], public: Library, hidden: Library) -> None:
    ordered = without_refs(op, refs, public, hidden) if refs else op
    hidden._register_effectful_op(ordered.name(), torch.library.EffectType.ORDERED)


@functools.cache
def mend_inductor() -> None:
    """Inductor notes which call must precede another under the name of a buffer, but looks it up under that of an
    operation. So it would reorder calls to save memory."""
    from torch._inductor.lowering import lowerings
    from torch._inductor.virtualized import V

    usual = lowerings[torch.ops.higher_order.with_effects]

    def lower(*arguments: Any, **keywords: Any) -> Any:
        start, earlier = len(V.graph.operations), V.graph.additional_star_deps
        result = usual(*arguments, **keywords)
        for each in V.graph.operations[start:]:
            earlier[each.get_operation_name()].update(earlier[each.get_name()])  # type: ignore[attr-defined, unused-ignore]
        return result

    lowerings[torch.ops.higher_order.with_effects] = lower


def keep_order_in_inductor() -> None:
    """Call it while tracing: Inductor takes seconds to import, and is loaded by then if it will be used."""
    if "torch._inductor.graph" in sys.modules:
        mend_inductor()


def without_refs(op: Any, refs: Sequence[int], public: Library, hidden: Library) -> Any:
    """PyTorch orders only calls that write no input. So a compiled graph gets an op that returns the new values of the
    refs before its outputs, and then copies those back."""
    name, schema = f"Pure_{op._opname}", op._schema
    results = ["Tensor[]", *("Tensor" if isinstance(x.type, torch.TensorType) else "Tensor[]" for x in schema.returns)]
    parameters = re.sub(r"\(a\d+!\)", "", str(schema).removeprefix(schema.name).rpartition(" -> ")[0])
    define_stateful(hidden, name, f"{parameters} -> ({', '.join(results)})")
    pure = getattr(getattr(torch.ops, hidden.ns), name).default

    def on_copies(*arguments: Any) -> Any:
        copies = [tree_map_only(torch.Tensor, torch.clone, x) if i in refs else x for i, x in enumerate(arguments)]
        result = op(*copies)
        if not schema.returns:
            return written(refs, copies)
        return (written(refs, copies), *(result if len(schema.returns) > 1 else [result]))

    def functionalize(mode: Any, _op: Any, _types: Any, arguments: Any, _keywords: Any) -> Any:
        tensors = [id(each) for each in tree_leaves(arguments) if isinstance(each, torch.Tensor)]
        if any(tensors.count(id(ref)) > 1 for ref in written(refs, arguments)):
            raise RuntimeError(f"{op.name()}: a tensor that is written must not overlap another argument")
        with mode:
            values, *outputs = pure(*arguments) if schema.returns else [pure(*arguments)]
            for ref, value in zip(written(refs, arguments), values, strict=True):
                ref.copy_(value)
        return None if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)

    hidden.impl(name, on_copies, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call, unused-ignore]
    torch.library.register_fake(pure, on_copies, lib=hidden)
    torch.library.register_torch_dispatch(op, FunctionalTensorMode, functionalize, lib=public)
    return pure


class ControlFlow:
    """PyTorch orders calls by a token, which it does not pass into a branch or a loop. So each of those gets a token of
    its own, and the whole is put between two ordered calls."""

    def __init__(self, hidden: Library) -> None:
        self.hidden = hidden
        self.stateful: dict[Any, bool] = {}  # of each ordered op

    def add(self, op: Any, stateful: bool) -> None:
        if not self.stateful:
            self.install()
        self.stateful[op] = self.stateful[op.overloadpacket] = stateful

    def install(self) -> None:
        define_stateful(self.hidden, "Fence", "(Tensor x) -> Tensor")
        self.fence = getattr(torch.ops, self.hidden.ns).Fence.default
        self.hidden.impl("Fence", torch.clone, "CompositeExplicitAutograd")  # type: ignore[no-untyped-call, unused-ignore]
        torch.library.register_fake(self.fence, torch.empty_like, lib=self.hidden)
        keep_calls(self.fence, [], self.hidden, self.hidden)
        for name in ("cond", "while_loop", "while_loop_stack_output", "scan", "map_impl"):
            rules = getattr(torch.ops.higher_order, name).python_key_table
            rules[FunctionalTensorMode] = functools.partial(self.functionalize, rules[FunctionalTensorMode])

    def functionalize(self, usual: Any, mode: Any, *arguments: Any, **keywords: Any) -> Any:
        leaves, structure = tree_flatten(arguments)
        graphs = [g for x in leaves if isinstance(x, GraphModule) for g in x.modules() if isinstance(g, GraphModule)]
        called = [node.target for each in graphs for node in each.graph.nodes if node.target in self.stateful]
        if not called:
            return usual(mode, *arguments, **keywords)
        first = next((i for i, x in enumerate(leaves) if isinstance(x, torch.Tensor)), None)
        if first is None:
            raise RuntimeError(f"{called[0]} cannot keep its order in a branch that takes no tensor")
        for op in called:
            if self.stateful[op] and torch._C._current_graph_task_id() >= 0:
                raise RuntimeError(f"{op} is stateful, and the gradient of a branch or a loop would call it again")
        with mode:
            leaves[first] = self.fence(leaves[first])
        leaves = [functools.partial(with_own_token, mode, x) if isinstance(x, GraphModule) else x for x in leaves]
        results = usual(mode, *tree_unflatten(leaves, structure), **keywords)
        with mode:
            return tree_map_only(torch.Tensor, self.fence, results)


def with_own_token(mode: Any, graph: GraphModule, *arguments: Any) -> Any:
    outer, mode._tokens = mode._tokens, {torch.library.EffectType.ORDERED: torch.empty(0)}
    try:
        return graph(*arguments)
    finally:
        mode._tokens = outer
