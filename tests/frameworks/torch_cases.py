"""What PyTorch's tests of transformations share with the processes that they start: calls, and a small Llama."""

import torch
from torch import nn
from torch.nn import functional


def randoms(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes]


def gate(x, w, shift=0):
    return torch.tanh((x + shift) * w), (x * x).sum(-1).expand((x + shift).shape[:-1])


def along(x, by, axis):
    return x * by * (x * x).sum(axis, keepdim=True)


def cubes(x, axes, keep):
    return (x**3).sum(axes, keepdim=keep)


# A function of the package and of floats, the same without the package, and the floats' shapes.
FORMULAS = {
    "an absent input": (lambda ops, x, w: ops.gate(x, w)[::2], gate, [(3, 2), (2,)]),
    "one output of three": (
        lambda ops, x, w: ops.gate(x, w)[2] * w[0],
        lambda x, w: gate(x, w)[1] * w[0],
        [(3, 2), (2,)],
    ),
    "a broadcast batch": (lambda ops, *floats: ops.gate(*floats)[::2], gate, [(3, 1, 2), (2,), (3, 2)]),
    "an axis from the start": (
        lambda ops, x, by: ops.along(x, by, axis=1),
        lambda x, by: along(x, by[..., None].transpose(0, 2), 1),
        [(3, 2, 3), (3, 2)],
    ),
    "an axis from the end": (
        lambda ops, x, by: ops.along(x, by, axis=-2),
        lambda x, by: along(x, by, -2),
        [(3, 2, 3), (2, 3)],
    ),
    "axes that are data": (lambda ops, x: ops.squares(x, [2, 0]), lambda x: cubes(x, (0, 2), False), [(2, 3, 2)]),
    "axes that are kept": (
        lambda ops, x: ops.squares(x, [1], keep=True),
        lambda x: cubes(x, (1,), True),
        [(3, 2, 3)],
    ),
    "a run": (lambda ops, x, w: ops.weigh(x, w), lambda x, w: (x * x * w).sum((1, 2)), [(3, 2, 2), (2, 2)]),
    "a list": (lambda ops, a, b: ops.join([a, b]), lambda a, b: torch.cat([a, b]).sin(), [(1, 3), (2, 3)]),
    "a list of outputs": (
        lambda ops, x: tuple(ops.cut(x, N=3, Q=torch.float64, sizes=[1, 2, 1])[:2]),
        lambda x: (x**3).split([1, 2, 1], -1)[:2],
        [(3, 4)],
    ),
    "across the batch": (
        lambda ops, x: ops.centre(x),
        lambda x: (x - x.mean()).sin() + torch.arange(6).view(3, 2),
        [(3, 2)],
    ),
}


def total(results):
    """A scalar with a second derivative."""
    return sum((y * y).sum() for y in (results if isinstance(results, tuple) else [results]))


class BuiltIn:
    """PyTorch's own ops, under the names of the examples'."""

    @staticmethod
    def rms_norm(x, w):
        return functional.rms_norm(x.float(), w.shape, w, 1e-6)

    @staticmethod
    def rotary(x, position, cosines, sines):
        (a, b), c, s = x.float().chunk(2, -1), cosines[position], sines[position]
        return torch.cat([a * c - b * s, b * c + a * s], -1)

    @staticmethod
    def swi_glu(x):
        gates, values = x.float().chunk(2, -1)
        return (functional.silu(gates) * values).to(x.dtype)

    @staticmethod
    def cross_entropy(logits, label):
        return functional.cross_entropy(logits.float().flatten(0, 1), label.flatten(), reduction="none")


WORDS, WIDTH, HEADS, LENGTH, STEPS = 11, 16, 2, 6, 12


class Block(nn.Module):
    def __init__(self, ops):
        super().__init__()
        self.ops = ops
        self.first, self.second = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x, tables):
        q, k, v = self.qkv(self.ops.rms_norm(x, self.first)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        q, k = (self.ops.rotary(each, torch.arange(LENGTH), *tables) for each in (q, k))
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.down(self.ops.swi_glu(self.up(self.ops.rms_norm(x, self.second))))


class Llama(nn.Module):
    def __init__(self, ops):
        super().__init__()
        torch.manual_seed(0)
        self.ops, self.embedding, self.block = ops, nn.Embedding(WORDS, WIDTH), Block(ops)
        self.last, self.head = nn.Parameter(torch.ones(WIDTH)), nn.Linear(WIDTH, WORDS, bias=False)
        angles = torch.outer(torch.arange(LENGTH), 100 ** -torch.linspace(0, 1, WIDTH // HEADS // 2))
        self.tables = angles.cos(), angles.sin()

    def forward(self, words):
        x = self.block(self.embedding(words[:, :-1]), self.tables)
        return self.ops.cross_entropy(self.head(self.ops.rms_norm(x, self.last)), words[:, 1:]).mean()


def own_optimizer(model, ops, transform=lambda function: function):
    state = [(p, torch.zeros_like(p), torch.zeros_like(p)) for p in model.parameters()]

    @transform
    def update(step, rate):
        for p, m, v in state:
            ops.adam_w(p, m, v, p.grad, step=step, rate=rate)

    return update


def built_in_optimizer(model):
    optimizer = torch.optim.AdamW(model.parameters())

    def update(_step, rate):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()

    return update


def train(loss_of, model, update, rows=slice(None)):
    """The loss at each step. The rate changes at every one."""
    losses = []
    for step in range(1, STEPS + 1):
        model.zero_grad()
        starts = torch.randint(WORDS, (4, 1), generator=torch.Generator().manual_seed(step))
        loss = loss_of(((starts + 3 * torch.arange(LENGTH + 1)) % WORDS)[rows])
        loss.backward()
        with torch.no_grad():
            update(step, 0.03 * 0.95**step)
        losses.append(loss.detach())
    return torch.stack(losses)
