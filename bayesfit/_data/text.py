"""Reading text as people type it: its spelling, and whether it stands for numbers or labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import category, normalize

_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
"""Turns curled quotes, dashes and the minus sign into what a keyboard has."""

# Digits with any country's separators, such as 1,000.5 or 1 000,5 or 1'000, and an exponent.
_DIGITS = r"[.,]?\d(?:[\d.,\s'\u2019]*\d)?[.,]?(?:[eE][-+]?\d+)?"
# Accountants write a negative amount in brackets.
_SIGN = r"[-+\u2212\u2013(]?\s*"
_CURRENCY = r"(?:[A-Z]{0,3}\$|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|Rs|kr)\.?)"

_AMOUNT = re.compile(rf"{_SIGN}(?:{_CURRENCY}\s*)?{_SIGN}{_DIGITS}\s*(?:{_CURRENCY}|%|,?-)?\)?")
"""A number, a sum of money or a percentage, such as "1,5", "-$20", "CHF 3.-" or "15 %"."""
_MEASUREMENT = re.compile(rf"{_SIGN}\$?{_DIGITS}\s*(?P<unit>[^\W\d_][^\s\d]*\d?|\u00b0\w?)")
"""A number with a unit, such as "70 kg" or "85m2"."""
_NAME = re.compile(r"\d+(?i:st|nd|rd|th)|\d[A-Z]+")
"""What only looks like a measurement, such as "2nd", "4WD" or "5G"."""
_DECIMAL = re.compile(r"\d[.,]\d")
_CODE = re.compile(r"\s*[-+]?0\d[\d.]*\s*")


def spelling(label: Any) -> str:
    """A label without what typing slips change: case, spaces, and curled quotes and dashes.

    >>> spelling("  New   York "), spelling(3.0)
    ('new york', '3')
    """
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    words = str(label).split()
    plain = " ".join(words).casefold()
    if plain.isascii():
        return plain
    return normalize("NFC", plain).translate(_PLAIN_PUNCTUATION)


def as_number(text: str) -> float | None:
    """The number that plain text spells, or None."""
    if "_" in text:  # Python would take "1_2" for 12
        return None
    try:
        return float(text)
    except ValueError:
        return None


def is_code(text: str) -> bool:
    """Whether digits have a leading zero, as postcodes and ids do and numbers do not."""
    return _CODE.fullmatch(text) is not None


def look_like_numbers(labels: Iterable[Any] | None) -> bool:
    """Whether half or more of the distinct labels are numbers, perhaps with a currency or unit.

    Such a column is never made a category unasked: "15,00 €" would get a coefficient of its own.
    Of just two labels, both must be numbers.

    >>> look_like_numbers(["70 kg", "82 kg", "n/a"]), look_like_numbers(["1A", "2B", "3C"])
    (True, False)
    """
    distinct = [] if labels is None else list(labels)
    count = _count_numbers(distinct)
    if len(distinct) == 2:
        return count == 2
    return count >= len(distinct) / 2


def _count_numbers(labels: Sequence[Any]) -> int:
    """How many of the labels are amounts, or measurements with a real unit."""
    amounts = 0
    units = Counter[str]()
    for label in labels:
        if not isinstance(label, str):
            amounts += 1
            continue
        text = _with_dollars(label.strip())
        if _AMOUNT.fullmatch(text):
            amounts += 1
            continue
        measurement = _MEASUREMENT.fullmatch(text)
        if measurement and not _NAME.fullmatch(text):
            singular = measurement["unit"].lower().removesuffix("s")
            units[singular] += 1

    # The letters are units if most labels share them, or if a number has decimals. Those of
    # "1a", "2b" and "3c" are not.
    measurements = units.total()
    share_a_unit = max(units.values(), default=0) > measurements / 2
    if share_a_unit or any(_DECIMAL.search(str(label)) for label in labels):
        return amounts + measurements
    return amounts


def _with_dollars(text: str) -> str:
    """The text with $ in place of any currency's sign, which Unicode classes as "Sc"."""
    if text.isascii():
        return text
    return "".join("$" if category(character) == "Sc" else character for character in text)
