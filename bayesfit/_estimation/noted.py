"""A table that carries its notes, and prints them below itself."""

import html
from collections.abc import Iterable

import pandas as pd

from bayesfit._errors import Note


class NotedTable(pd.DataFrame):  # type: ignore[misc]
    """The notes are in `attrs`, which pandas hands on to a rounded or a sorted copy."""

    @property
    def _constructor(self) -> type["NotedTable"]:
        return NotedTable

    @property
    def _lines(self) -> list[str]:
        return [str(Note(*note)) for note in self.attrs.get("notes", ())]

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._lines])

    def _repr_html_(self) -> str | None:
        table: str | None = super()._repr_html_()
        if table is None:  # pandas has been told to print text
            return None
        return table + "".join(f"<p>{html.escape(line)}</p>" for line in self._lines)


def with_notes(table: pd.DataFrame, notes: Iterable[Note]) -> pd.DataFrame:
    """It stays a plain DataFrame if there are none."""
    distinct = tuple(dict.fromkeys(notes))
    if distinct:
        table = NotedTable(table)
    table.attrs["notes"] = distinct
    return table
