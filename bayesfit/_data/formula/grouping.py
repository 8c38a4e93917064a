"""Group terms, such as the `(1 + x | g)` of `y ~ x + (1 + x | g)`, in lme4's notation.

    (x | g)      each level of g has its own intercept and slope, which are correlated
    (0 + x | g)  the slope alone
    (x || g)     both, independent of each other
    (1 | a:b)    each combination of a and b is a level
    (1 | a/b)    b within a: (1 | a) + (1 | a:b)

They are cut out of the skeleton here, and `terms` then expands each side like any other sum.
"""

from collections.abc import Hashable
from typing import NamedTuple

from bayesfit._data.formula.syntax import unreadable

INTERCEPT = "intercept"
BARS = ("|", "||")


class TypedGroupTerm(NamedTuple):
    """The skeletons on the two sides of the bar."""

    effects: str
    keys: str
    is_correlated: bool


class GroupColumns(NamedTuple):
    """Columns whose effects vary together among the levels that some keys make."""

    keys: tuple[str, ...]
    columns: tuple[Hashable, ...]


def split_off(skeleton: str, text: str) -> tuple[str, list[TypedGroupTerm]]:
    """The right side of a formula without its group terms, and those."""
    words = skeleton.split()
    found = []
    while bars := [j for j, word in enumerate(words) if word in BARS]:
        bar = bars[0]
        start, stop = _brackets_around(words, bar, text)
        effects = words[start + 1 : bar]
        keys = words[bar + 1 : stop]
        is_added = words[max(start - 1, 0) : start] in ([], ["+"])
        if not is_added or words[stop + 1 : stop + 2] not in ([], ["+"], ["-"]):
            raise unreadable(text, "a group term can only be added, as in y ~ x + (1 | g).")
        if not effects or not keys or set(BARS) & set(keys):
            raise unreadable(text, "a group term has effects, one | and a column, as in (1 | g).")
        found.append(TypedGroupTerm(" ".join(effects), " ".join(keys), words[bar] == "|"))
        del words[max(start - 1, 0) : stop + 1]
        if words[:1] == ["+"]:
            del words[0]
    return " ".join(words) or "1", found


def _brackets_around(words: list[str], bar: int, text: str) -> tuple[int, int]:
    """The positions of the one pair of brackets that the bar must stand in."""
    opened = []
    for j, word in enumerate(words):
        if word == "(":
            opened.append(j)
        elif word == ")" and opened:
            start = opened.pop()
            if start < bar < j and not opened:
                return start, j
            if start < bar < j:
                break
    raise unreadable(text, "a group term stands in its own brackets, as in y ~ x + (1 | g).")
