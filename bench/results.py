"""The results of kernels.py as Markdown tables and as an SVG chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean


@dataclass(frozen=True)
class Result:
    name: str
    shape: tuple[int, int]
    seconds: float
    peer: str  # the fastest
    speedup: float


def by_shape(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault("x".join(map(str, result.shape)), []).append(result)
    return groups


def tables(results: Sequence[Result]) -> str:
    """Every result, and then a summary of each shape."""
    lines = ["| op | shape | opc, µs | speed-up | fastest peer |", "|---|---|---|---|---|"]
    summary = ["", "| shape | geometric mean | where a peer wins |", "|---|---|---|"]
    for shape, group in by_shape(results).items():
        lines += [f"| {r.name} | {shape} | {r.seconds * 1e6:,.1f} | {r.speedup:.2f}x | {r.peer} |" for r in group]
        losses = ", ".join(f"{r.name} {r.speedup:.2f}x ({r.peer})" for r in group if r.speedup < 1)
        summary.append(f"| {shape} | {geometric_mean(r.speedup for r in group):.2f}x | {losses} |")
    return "\n".join(lines + summary)


PANEL_WIDTH, LINE_HEIGHT, PANELS_ACROSS = 290, 16, 3
PARITY, PER_DOUBLING = 150, 50  # where a bar starts, and how it grows


def panel(shape: str, group: Sequence[Result]) -> str:
    parts = [f'<text x="{PARITY}" text-anchor="middle" font-weight="bold">{shape}</text>']
    for line, result in enumerate(group, 1):
        y, length = line * LINE_HEIGHT, PER_DOUBLING * math.log2(result.speedup)
        colour = "#2b6cb0" if length >= 0 else "#c05621"
        parts += [
            f'<text x="10" y="{y}">{result.name}</text>',
            f'<path d="M{PARITY} {y - 4}h{length:.0f}" stroke="{colour}" stroke-width="11"/>',
            f'<text x="{PARITY + max(length, 0) + 4:.0f}" y="{y}">{result.speedup:.2f}</text>',
        ]
    parts.append(f'<path d="M{PARITY} 4v{len(group) * LINE_HEIGHT}" stroke="#444"/>')
    return "\n".join(parts)


def chart(results: Sequence[Result]) -> str:
    """A panel of bars for each shape, on a logarithmic scale."""
    groups = by_shape(results)
    height = (max(map(len, groups.values()), default=0) + 2) * LINE_HEIGHT
    top = 3 * LINE_HEIGHT
    size = f'width="{PANELS_ACROSS * PANEL_WIDTH}" height="{top + math.ceil(len(groups) / PANELS_ACROSS) * height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="white"/>',
        '<text x="10" y="20" font-size="14">Speed-up of opc over the fastest peer, on one thread (log scale)</text>',
    ]
    for number, (shape, group) in enumerate(groups.items()):
        row, column = divmod(number, PANELS_ACROSS)
        parts += [
            f'<g transform="translate({column * PANEL_WIDTH} {top + row * height})">',
            panel(shape, group),
            "</g>",
        ]
    return "\n".join([*parts, "</svg>\n"])
