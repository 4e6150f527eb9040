"""Rank histograms as stacked bars, for a terminal and as a figure. Each maps a bar's label to its reads by level."""

from collections.abc import Iterator, Mapping
from html import escape

import click
import numpy as np

from cladecast.core.base.arrays import Ints
from cladecast.core.methods.sweep import LEVELS

# The TANGO paper's colours, with grey for the root.
_COLOURS = ("#999999", "#8e44ad", "#4b4bc8", "#6cb4ee", "#17becf", "#2ca02c", "#e6c229", "#d62728")
_LETTERS = "".join(level[0] for level in LEVELS)
_WIDTH = 60


def histogram_text(bars: Mapping[str, Ints]) -> str:
    """A bar is drawn in its ranks' initials, so it can be read without its colours."""
    margin = max(map(len, bars))
    rows = [
        f"{label:>{margin}} "
        + "".join(_coloured(level, _LETTERS[level] * (end - start)) for level, start, end in _spans(reads, _WIDTH))
        for label, reads in bars.items()
    ]
    legend = " ".join(_coloured(level, name) for level, name in reversed(list(enumerate(LEVELS))))
    return "\n".join([*rows, f"{'':{margin}} {legend}"])


def histogram_svg(bars: Mapping[str, Ints]) -> str:
    left, foot, height, pitch = 70, 340, 320, 48
    right = left + pitch * len(bars)
    shapes = [_text(left - 8, foot - height * share // 100 + 4, f"{share}%", "end") for share in range(0, 101, 25)]
    shapes += _text((left + right) // 2, foot + 42, "q", "middle"), '<g transform="rotate(-90)">'
    shapes += _text(height // 2 - foot, 18, "assigned reads", "middle"), "</g>"
    for x, (label, reads) in zip(range(left, right, pitch), bars.items(), strict=True):
        shapes += (
            _box(x, foot - end, pitch - 8, end - start, level, f"{reads[level]:,} reads at {LEVELS[level]}")
            for level, start, end in _spans(reads, height)
        )
        shapes.append(_text(x + pitch // 2 - 4, foot + 18, label, "middle"))
    for level, name in enumerate(LEVELS):
        y = foot - height + 22 * level
        shapes += _box(right + 10, y, 14, 14, level, name), _text(right + 30, y + 12, name, "start")
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 100}" height="{foot + 55}" '
        'font-family="sans-serif" font-size="13">\n<title>Reads by rank, against q</title>\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _spans(reads: Ints, length: int) -> Iterator[tuple[int, int, int]]:
    """Each level's stretch of a bar, from species up."""
    ends = np.rint(np.cumsum(reads[::-1]) * length / max(reads.sum(), 1)).astype(int).tolist()
    return zip(reversed(range(len(LEVELS))), [0, *ends[:-1]], ends, strict=True)


def _coloured(level: int, text: str) -> str:
    red, green, blue = bytes.fromhex(_COLOURS[level][1:])
    return click.style(text, fg=(red, green, blue))


def _box(x: int, y: int, width: int, height: int, level: int, title: str) -> str:
    place = f'x="{x}" y="{y}" width="{width}" height="{height}"'
    return f'<rect {place} fill="{_COLOURS[level]}"><title>{title}</title></rect>'


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
