"""Generates text with a pretrained Llama, first as it comes and then with opc's RMSNorm, rotary embedding and SwiGLU.
It prints both times, and fails unless the tokens are the same.

pip install torch transformers && python examples/hugging_face/generate.py
"""

import argparse
import time
from pathlib import Path
from typing import Any

import opc
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.models.llama import modeling_llama as llama

EXAMPLES = Path(__file__).resolve().parents[1]
rms_norm = opc.load(EXAMPLES / "rms_norm.op").rms_norm
rotary = opc.load(EXAMPLES / "rotary.op").rotary
swi_glu = opc.load(EXAMPLES / "swiglu.op").swi_glu


class Norm(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, original: Any) -> None:
        super().__init__()
        self.weight, self.eps = original.weight, original.variance_epsilon

    def forward(self, x: Tensor) -> Any:
        return rms_norm(x, self.weight, eps=self.eps)


class FeedForward(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The op takes the gate and the value as the halves of one row, so one matrix makes both."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.both = torch.nn.Parameter(torch.cat([original.gate_proj.weight, original.up_proj.weight]))
        self.down = original.down_proj

    def forward(self, x: Tensor) -> Any:
        return self.down(swi_glu(torch.nn.functional.linear(x, self.both)))


class Angles(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Hands the layers the positions and two tables, in place of the cosine and the sine of each token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        positions = torch.arange(model.config.max_position_embeddings, device=model.device)[None]
        tables = model.rotary_emb(model.norm.weight, positions)
        self.tables = [table[0].chunk(2, -1)[0].contiguous() for table in tables]

    def forward(self, _: Tensor, position_ids: Tensor) -> Any:
        return position_ids[:, None], self.tables  # the heads share a position


def rotate(query: Tensor, key: Tensor, positions: Tensor, tables: list[Tensor]) -> Any:
    return rotary(query, positions, *tables), rotary(key, positions, *tables)


def use_opc(model: Any) -> None:
    if model.config.model_type != "llama" or model.config.hidden_act != "silu" or model.config.mlp_bias:
        raise SystemExit("the model must be a Llama, with SiLU and no bias in its feed-forward layers")
    model.rotary_emb, model.norm = Angles(model), Norm(model.norm)
    llama.apply_rotary_pos_emb = rotate  # every attention layer calls this
    for layer in model.layers:
        layer.input_layernorm = Norm(layer.input_layernorm)
        layer.post_attention_layernorm = Norm(layer.post_attention_layernorm)
        layer.mlp = FeedForward(layer.mlp)


def generate(name: str, model: Any, prompt: Any, count: int) -> list[int]:
    """The new tokens. The time leaves out a short first run, in which opc compiles."""
    model.generate(**prompt, max_new_tokens=2, do_sample=False)
    start = time.perf_counter()
    tokens: list[int] = model.generate(**prompt, max_new_tokens=count, do_sample=False)[0].tolist()
    seconds = time.perf_counter() - start
    tokens = tokens[prompt["input_ids"].shape[1] :]
    print(f"{name}: {len(tokens)} tokens in {seconds:.2f} s")
    return tokens


def compare(model: Any, prompt: Any, count: int) -> list[int]:
    wanted = generate("transformers", model, prompt, count)
    use_opc(model.model)
    if generate("with opc", model, prompt, count) != wanted:
        raise SystemExit("The tokens differ.")
    print("The tokens are the same.")
    return wanted


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare a Llama with and without opc's ops.")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on the hub, or a folder")
    parser.add_argument("--prompt", default="Explain what a compiler does.")
    parser.add_argument("--tokens", type=int, default=48, help="the most to generate")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    tokenizer: Any = AutoTokenizer.from_pretrained(options.model)
    model: Any = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    chat = [{"role": "user", "content": options.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    tokens = compare(model.to(options.device), prompt.to(options.device), options.tokens)
    print(tokenizer.decode(tokens, skip_special_tokens=True))


if __name__ == "__main__":
    main()
