"""Users' labels, made short enough for a picture and kept apart from each other."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count, takewhile
from typing import Any

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties that keep a $ in a user's label from starting a formula."""
MAX_LENGTH = 32
"""Letters. Such a label beside a row takes about a third of a figure's width."""
ELLIPSIS = "\u2026"
CONTEXT = 5
"""The letters that are kept before the place where two labels begin to differ."""
LONGEST_CONTEXT = 9
"""Up to this many are kept instead, if they then start with a whole word."""
LEAST_LENGTH = 12
"""Letters. In fewer there is no room for both a label's opening and a later stretch."""


def percent(level: float) -> str:
    """The level 0.95 as "95%"."""
    return f"{100 * level:g}%"


def shortened(label: object, max_length: int = MAX_LENGTH) -> str:
    """A label on one line, cut in the middle, since long labels often differ only at one end."""
    line = _on_one_line(label)
    if len(line) <= max_length:
        return line
    half = max_length // 2
    return f"{line[:half]}{ELLIPSIS}{line[1 - half :]}"


def shortened_apart(labels: Iterable[object], max_length: int = MAX_LENGTH) -> list[str]:
    """Shortened labels, no two of which are the same.

    Those that a cut in the middle would make alike keep the part in which they differ. Any that
    are alike even so, such as 1 and "1", are numbered.
    """
    return _numbered(_cut_apart([_on_one_line(label) for label in labels], max_length))


def _cut_apart(lines: list[str], max_length: int) -> list[str]:
    texts = [shortened(line, max_length) for line in lines]
    for rows in _alike(texts):
        for row, text in zip(rows, _differences([lines[row] for row in rows], max_length)):
            texts[row] = text
    return texts


def _on_one_line(label: object) -> str:
    parts = label if isinstance(label, tuple) else (label,)
    return " ".join(", ".join(map(str, parts)).split())


def _alike(texts: list[str]) -> list[list[int]]:
    """The positions of each text that occurs more than once."""
    positions = defaultdict(list)
    for position, text in enumerate(texts):
        positions[text].append(position)
    return [own for own in positions.values() if len(own) > 1]


def _differences(lines: list[str], max_length: int) -> list[str]:
    """Each line's first letters, and then the stretch in which the lines differ."""
    if len(set(lines)) == 1 or max_length < LEAST_LENGTH:
        return [shortened(line, max_length) for line in lines]
    n_first_shared = _n_letters_shared(lines)
    n_last_shared = _n_letters_shared([line[n_first_shared:][::-1] for line in lines])
    n_opening = max_length // 4
    start = max(_start_of_context(lines[0][:n_first_shared]), n_opening)
    room = max_length - n_opening - 2 * len(ELLIPSIS)

    stretches = [line[start : max(start + room, len(line) - n_last_shared)] for line in lines]
    texts = []
    for line, stretch in zip(lines, _cut_apart(stretches, room)):
        opening = line[:n_opening] + (ELLIPSIS if start > n_opening else "")
        closing = "" if line.endswith(stretch.rpartition(ELLIPSIS)[2]) else ELLIPSIS
        texts.append(opening + stretch + closing)
    return texts


def _start_of_context(shared: str) -> int:
    """Where the last few letters of what the labels share begin: at a word, if one starts there."""
    earliest = max(len(shared) - LONGEST_CONTEXT, 1)
    starts_of_words = (i for i in range(earliest, len(shared)) if shared[i - 1] == " ")
    return next(starts_of_words, len(shared) - CONTEXT)


def _n_letters_shared(lines: list[str]) -> int:
    """At the start of all the lines."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*lines))))


def _numbered(texts: list[str]) -> list[str]:
    """A repeated text gets the next number that makes it differ from all the others."""
    taken = set(texts)
    numbered = list(texts)
    for first, *repeats in _alike(texts):
        candidates = (f"{texts[first]} ({number})" for number in count(2))
        for position, text in zip(repeats, (text for text in candidates if text not in taken)):
            numbered[position] = text
    return numbered
