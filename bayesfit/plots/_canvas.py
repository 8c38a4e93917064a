"""Colours, axes and labels that all the pictures share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which stays distinct under colour blindness.
PRIOR, LIKELIHOOD, POSTERIOR, NEUTRAL = "#E69F00", "#009E73", "#0072B2", "#888888"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Keeps a user's $ from starting a formula."""


def axes(ax: "Axes | None", rows: int = 0) -> "Axes":
    """The given Axes, or those of a new figure that is tall enough for `rows` labelled rows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    width, height = pyplot.rcParams["figure.figsize"]
    height = max(height / 2, 1.6 + rows * pyplot.rcParams["font.size"] / 45) if rows else height
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def text(label: object, most: int = 32) -> str:
    """A label on one line, shortened in the middle, since long ones often differ at an end."""
    parts = label if isinstance(label, tuple) else (label,)
    whole = " ".join(", ".join(map(str, parts)).split())
    return whole if len(whole) <= most else f"{whole[: most // 2]}\u2026{whole[1 - most // 2 :]}"


def finish(ax: "Axes", x: object, y: object, extra: Iterable[Any] = ()) -> "Axes":
    """Label the axes, and make room at the top for a legend of the labelled artists."""
    ax.set_xlabel(text(x, 60), **PLAIN)
    ax.set_ylabel(text(y, 50), **PLAIN)
    handles = [*ax.get_legend_handles_labels()[0], *extra]
    if handles:
        names = [str(handle.get_label()) for handle in handles]
        width, height = np.multiply(ax.get_position(True).size, ax.figure.bbox.size) / ax.figure.dpi
        size = ax.xaxis.label.get_fontproperties().get_size_in_points()
        room = 145 * width / size - max(
            (len(t.get_text()) for t in ax.get_yticklabels()), default=0
        )  # in letters
        lengths = [len(name) + 6 for name in names]
        columns = max(
            count
            for count in range(1, len(names) + 1)
            if count == 1 or sum(map(max, np.array_split(lengths, count))) <= room
        )
        legend = ax.legend(
            handles, names, ncols=columns, loc="upper center", edgecolor="none", framealpha=0.9,
            borderaxespad=0.2, columnspacing=1.2, handlelength=1.6, fontsize="small",
        )  # fmt: skip
        share = min(0.5, (1.3 * -(-len(names) // columns) + 0.8) * size / (72 * height))
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom, top + (top - bottom) * share / (1 - share))
        for entry in legend.get_texts():
            entry.update(PLAIN)
    return ax


def key(label: str, **style: Any) -> Any:
    """A legend entry that belongs to no single artist."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, **style)


def named(artist: Any, label: object) -> Any:
    """A legend entry for a line with a user's label, which matplotlib would hide after a `_`."""
    return key(text(label, 24), color=artist.get_color(), linestyle=artist.get_linestyle())


def dashes(number: int) -> str:
    """Tells lines apart once the colours have run out."""
    return ("-", "--", ":")[number // 10 % 3]


def percent(level: float) -> str:
    return f"{100 * level:g}%"
