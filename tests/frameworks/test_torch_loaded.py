"""`opc.load` with PyTorch."""

import copy
import io
import runpy

import numpy as np
import opc
import pytest
import torch
from frameworks.loaded import ops, quickly  # noqa: F401
from torch.utils._python_dispatch import TorchDispatchMode

from support import ROOT

X, W = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([1.0, 10])


class Layer(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.ops, self.power, self.w = module, module.power, torch.nn.Parameter(W.clone())

    def forward(self, x):
        return self.ops.power(x, self.w) + self.power(x, w=self.w, scale=2.0)


def test_the_arguments_choose_the_framework():
    power = ops().power
    assert power(X, [1, 10]).tolist() == [[1, 40], [9, 160]]
    assert isinstance(power([1, 2], w=W), torch.Tensor)
    assert isinstance(power(X.numpy(), W.numpy()), np.ndarray)
    assert isinstance(ops().iota(n=2), np.ndarray)
    assert torch.equal(ops().iota(n=2, device=X.device), torch.arange(2))
    assert torch.equal(ops(framework="torch").iota(n=2), torch.arange(2))
    with pytest.raises(RuntimeError, match="Power: the rows are too long"):
        power(torch.ones(5), torch.ones(5))


def test_derivatives():
    power = ops().power
    assert torch.func.grad(lambda x: power(x, W).sum())(X).tolist() == [[2, 40], [6, 80]]
    assert torch.func.jvp(lambda w: power(X, w), (W,), (torch.ones(2),))[1].tolist() == [[1, 4], [9, 16]]
    assert torch.vmap(power, (0, None))(X, W).tolist() == [[1, 40], [9, 160]]
    assert [each.tolist() for each in ops().power_grad(X, W, torch.ones(2, 2))] == [[[2, 40], [6, 80]], [10, 20]]


def test_vmap_merges_no_batch_that_a_gradient_works_across():
    twice = opc.compile("""@grad(Centred)
op Twice(x float32[...]) (y float32[...]) { y = 2 * x }
op Centred(x, d_y float32[...]) (d_x float32[...]) { d_x = d_y - mean(d_y for ...) }""").twice
    assert torch.func.grad(lambda x: (torch.vmap(twice)(x) * X).sum())(X).tolist() == [[-0.5, 0.5]] * 2


def test_only_what_is_asked_for_is_computed_or_stacked():
    class Calls(TorchDispatchMode):
        def __torch_dispatch__(self, op, _types, arguments=(), keywords=None):
            if "power_grad" in op.name():
                unwanted.append(arguments[4:])
            return op(*arguments, **(keywords or {}))

    power, unwanted, x, w = ops().power, [], X.clone().requires_grad_(), W.clone().requires_grad_()
    y = power(x, w).sum()
    with Calls():
        assert torch.autograd.grad(y, w)[0].tolist() == [10, 20]
        assert torch.vmap(torch.func.grad(lambda x: power(x, W).sum()))(X).tolist() == [[2, 40], [6, 80]]
        assert torch.vmap(torch.func.grad(lambda w, x: power(x, w).sum()), (None, 0))(W, X).tolist() == [
            [1, 4],
            [9, 16],
        ]
    assert unwanted == [(1,), (2,), (1,), (1,)]


def test_a_first_call_while_compiling_and_an_edited_source():
    torch._dynamo.reset()
    run = torch.compile(lambda layer, x: layer(x), fullgraph=True, dynamic=True, backend="aot_eager")
    old, new = Layer(ops(3)), Layer(ops(4))
    for layer, scale in ((old, 5), (new, 6), (old, 5)):
        layer.zero_grad()
        y = run(layer, X)
        y.sum().backward()
        assert (y / scale).tolist() == [[1, 40], [9, 160]]
        assert (layer.w.grad / scale).tolist() == [10, 20]


def test_each_function_compiles_by_itself():
    with torch._dynamo.config.patch(recompile_limit=1):
        for scale in (3, 4):
            assert torch.compile(ops(scale).power, fullgraph=True, backend="eager")(X, W)[0, 0] == scale


def test_a_model_can_be_copied_and_saved():
    file = io.BytesIO()
    torch.save(Layer(ops()), file)
    file.seek(0)
    assert copy.deepcopy(torch.load(file, weights_only=False))(X).tolist() == [[3, 120], [27, 480]]


def test_a_kernel_that_fails_to_compile(monkeypatch):
    power = ops().power
    x = X.double().requires_grad_()
    y = power(x, [1, 10])
    monkeypatch.setenv("CXX", "/no/such/compiler")
    with pytest.raises(RuntimeError, match="PowerGrad: cannot compile its kernel: cannot find the compiler"):
        y.sum().backward()
    with pytest.raises(OSError, match="cannot find the compiler"):
        ops(3).power(x, [1, 10])


def test_what_pytorch_cannot_express():
    with pytest.raises(opc.CompileError, match="PyTorch cannot express Words"):
        opc.compile("op Words(x float32[]) (y string[])").words(X)


def test_the_example_gives_a_small_llama_the_same_results(capsys):
    from transformers import LlamaConfig, LlamaForCausalLM

    example = runpy.run_path(ROOT / "examples" / "hugging_face" / "generate.py")
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 20, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes)).eval()
    for weights in model.parameters():
        torch.nn.init.normal_(weights)
    tokens = torch.randint(3, 50, (1, 7))
    wanted = model(tokens).logits
    example["compare"](model, {"input_ids": tokens}, 5)
    assert capsys.readouterr().out.endswith("The tokens are the same.\n")
    assert isinstance(model.model.norm, example["Norm"])
    torch.testing.assert_close(model(tokens).logits, wanted, rtol=1e-3, atol=1e-3)
