"""One of the two processes of test_torch_transforms.py: `torch_rank.py RANK STORE`. It names each check passed."""

import datetime
import os
import sys

import pytest
import torch
import transformed as ops
from torch import distributed
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DeviceMesh, Partial, Replicate, Shard, distribute_tensor, init_device_mesh
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close
from torch_cases import FORMULAS, BuiltIn, Llama, built_in_optimizer, own_optimizer, randoms, total, train


def shared(x, placement=None):
    return distribute_tensor(x.detach(), mesh, [placement or Replicate()], src_data_rank=None)


def whole(results):
    return torch.utils._pytree.tree_map(lambda y: y.full_tensor(), results)


def any_placement_gives_the_same():
    for name, (function, formula, shapes) in FORMULAS.items():
        floats = [x.requires_grad_() for x in randoms(*shapes)]
        wanted = formula(*floats)
        gradients = torch.autograd.grad(total(wanted), floats)
        for position, dimension in [(i, d) for i, shape in enumerate(shapes) for d in range(len(shape))]:
            given = [
                shared(x, Shard(dimension) if i == position else None).requires_grad_() for i, x in enumerate(floats)
            ]
            found = function(ops, *given)
            results = whole((found, torch.autograd.grad(total(found), given)))
            assert_close(results, (wanted, gradients), msg=f"{name}, with {position} cut at {dimension}")


def a_gradient_can_be_differentiated():
    def penalty_gradient(f, x, w):
        (slope,) = torch.autograd.grad(total(f(x.requires_grad_(), w.requires_grad_())), x, create_graph=True)
        return torch.autograd.grad(total(slope), (x, w))

    function, formula, shapes = FORMULAS["an absent input"]
    x, w = randoms(*shapes)
    found = penalty_gradient(lambda x, w: function(ops, x, w), shared(x, Shard(0)), shared(w))
    assert_close(whole(found), penalty_gradient(formula, x, w))


def an_independent_batch_stays_in_place():
    cube, w, row = randoms((3, 2, 3), (3,), (1, 3))
    first, last, w, row = shared(cube, Shard(0)), shared(cube, Shard(2)), shared(w), shared(row)
    with CommDebugMode() as traffic:
        results = [
            ops.gate(first, w, row)[0],
            *ops.gate_grad(first, w, row, first, first.sum(-1)),
            ops.along(last, 2 * last, axis=0),
            ops.squares(last, [1]),
            ops.squares_grad(last, [1], last[:, :1], keep=True),
            ops.weigh(first, w),
            ops.join([last, last]),
        ]
    assert traffic.get_total_counts() == 0
    wanted = [Shard(0), Shard(0), Partial(), Partial(), Shard(2), Shard(1), Shard(2), Shard(0), Shard(2)]
    assert [y.placements[0] for y in results] == wanted


def a_compiled_call_stays_sharded():
    x, w = randoms((4, 3), (3,))
    function = torch.compile(lambda x, w, gain: ops.gate(x, w, gain=gain)[0], backend="aot_eager", fullgraph=True)
    for gain in (2.0, 3.0):
        y = function(shared(x, Shard(0)), weights := shared(w).requires_grad_(), gain)
        y.sum().backward()
        assert y.placements == (Shard(0),)
        assert_close(weights.grad.full_tensor(), (gain * x / (x * w).cosh() ** 2).sum(0))


def refs_are_updated_wherever_they_are():
    a, b = randoms((3, 3), (3, 3))
    for of_a, of_b in [(Shard(1), Shard(0)), (Shard(0), Shard(1)), (Replicate(), Shard(1))]:
        ops.blend(ref := shared(a.clone(), of_a), shared(b, of_b))
        assert_close(ref.full_tensor(), a / 2 + b / 4)
    with torch.inference_mode():
        ops.tally(shared(b, Shard(0)), latest := shared(a[0].clone(), Shard(0)))
        assert_close(latest.full_tensor(), b[-1])
    states = [[x.float().abs() for x in randoms((3, 2), (5,))] for _ in range(4)]
    parts = [[shared(x.clone(), Shard(0)) for x in group] for group in states]
    norm = ops.adam_w_list(*parts, step=1, rate=0.5)
    assert_close(whole((norm, parts)), (ops.adam_w_list(*states, step=1, rate=0.5), states))


def wrong_calls_are_refused():
    two, three = (shared(x, Shard(0)) for x in randoms((2, 2), (3, 2)))
    with pytest.raises(RuntimeError, match=r"Along: the batch \[3\] of by does not broadcast with the batch \[2\]"):
        ops.along(two, three)
    with pytest.raises(RuntimeError, match="Along: by is a plain tensor among DTensors"):
        ops.along(two, two.full_tensor())
    with pytest.raises(RuntimeError, match="Blend: a is updated in place, so it cannot be partial"):
        ops.blend(two.sum(0), two.sum(0))


def a_process_may_be_outside_the_mesh():
    (x,) = randoms((3, 2))
    y = ops.centre(distribute_tensor(x, DeviceMesh("cpu", [0]), [Shard(0)]))
    assert y.shape == (3, 2)
    assert_close(y.to_local(), ops.centre(x) if rank == 0 else x.new_empty(0))


def a_llama_trains_under_fsdp():
    plain, model = Llama(BuiltIn), Llama(ops)
    for module in (model.block, model):
        fully_shard(module, mesh=mesh)
    losses = train(model, model, own_optimizer(model, ops), slice(2 * rank, 2 * rank + 2))
    distributed.all_reduce(losses)
    assert_close(losses / 2, train(plain, plain, built_in_optimizer(plain)), rtol=1e-4, atol=0)


if __name__ == "__main__":
    rank, patience = int(sys.argv[1]), datetime.timedelta(minutes=3)
    distributed.init_process_group("gloo", f"file://{sys.argv[2]}", patience, world_size=2, rank=rank)
    mesh = init_device_mesh("cpu", (2,))
    for check in (
        any_placement_gives_the_same,
        a_gradient_can_be_differentiated,
        an_independent_batch_stays_in_place,
        a_compiled_call_stays_sharded,
        refs_are_updated_wherever_they_are,
        wrong_calls_are_refused,
        a_process_may_be_outside_the_mesh,
        a_llama_trains_under_fsdp,
    ):
        check()
        print(check.__name__, flush=True)
    distributed.destroy_process_group()
    os._exit(0)  # a thread of Gloo may abort a process whose interpreter is finalizing (pytorch/pytorch#190489)
