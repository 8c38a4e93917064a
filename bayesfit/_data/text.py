"""Reading text as people type it: its spelling, and whether it stands for numbers or labels."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import category, normalize

_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")

_DIGITS = r"[.,]?\d(?:[\d.,\s'\u2019]*\d)?[.,]?(?:[eE][-+]?\d+)?"
_SIGN = r"[-+\u2212\u2013(]?\s*"
_CURRENCY = r"(?:[A-Z]{0,3}\$|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs|kr)\.?)"
_AMOUNT = re.compile(
    rf"{_SIGN}(?:{_CURRENCY}\s*)?{_SIGN}{_DIGITS}\s*(?:{_CURRENCY}|%|,?-)?\)?",
)
_MEASUREMENT = re.compile(rf"{_SIGN}\$?{_DIGITS}\s*(?P<unit>[^\W\d_][^\s\d]*\d?|\u00b0\w?)")
_NAME = re.compile(r"\d+(?i:st|nd|rd|th)|\d[A-Z]+")
"""Such as 2nd, 4WD and 5G, which are no measurements."""
_CODE = re.compile(r"\s*[-+]?0\d[\d.]*\s*")


def spelling(label: Any) -> str:
    """A label without what typing slips change: case, spaces, and curled quotes and dashes."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    plain = " ".join(str(label).split()).casefold()
    return plain if plain.isascii() else normalize("NFC", plain).translate(_TYPED)


def as_number(text: str) -> float | None:
    """The number that plain text spells, or None. Python alone would take "1_2" for 12."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None


def is_code(text: str) -> bool:
    """Whether it has a leading zero, as postcodes and ids do and numbers do not."""
    return _CODE.fullmatch(text) is not None


def look_like_numbers(labels: Iterable[Any] | None) -> bool:
    """Whether half or more of the distinct labels are numbers, perhaps with a currency or unit.

    Such a column is never made a category unasked: "15,00 €" would get a coefficient of its own.
    """
    labels = list(() if labels is None else labels)
    amounts, units = 0, Counter[str]()
    for label in labels:
        text = _with_dollars(label.strip()) if isinstance(label, str) else "0"
        if _AMOUNT.fullmatch(text):
            amounts += 1
        elif (match := _MEASUREMENT.fullmatch(text)) and not _NAME.fullmatch(text):
            units[match["unit"].lower().removesuffix("s")] += 1
    # A unit is shared by most of the labels that have one. "1A", "2B" and "3C" have none.
    commonest = max(units.values(), default=0)
    if 2 * commonest > units.total() or any(re.search(r"\d[.,]\d", str(x)) for x in labels):
        amounts += units.total()
    return 2 * amounts >= len(labels) + (len(labels) == 2)  # of two labels, it takes both


def _with_dollars(text: str) -> str:
    """The text with $ in place of any currency's sign."""
    return text if text.isascii() else "".join("$" if category(c) == "Sc" else c for c in text)
