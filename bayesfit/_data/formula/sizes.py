"""Refusing a design that would not fit in memory, before any of it is made.

A short formula can ask for a matrix far larger than its data. `y ~ id` on a million rows with as
many ids has 10¹² entries. Sizes are counted in float64 numbers, against `MAX_CELLS`.
"""

from bayesfit._errors import MAX_CELLS, SOLVER_COPIES, check_size
from bayesfit._numeric import FloatArray

NAME_CELLS = 500
"""The memory that one coefficient's name and labels take, counted in numbers.

A column is counted as at least this long, so a design of few rows cannot be endlessly wide.
"""
REPEAT_COPIES = 10
"""Arrays as long as the repeated rows that a transform takes to learn from them."""


def check_matrix(rows: float, width: int, way_out: str) -> None:
    """Refuse a design matrix that is too large to hold or to solve. `way_out` is the advice."""
    # Chunks leave only a width by width summary in memory, so they help if that fits.
    way_to_hold = way_out
    if SOLVER_COPIES * width**2 <= MAX_CELLS:
        way_to_hold += " The rows can also come in chunks."
    matrix_cells = max(rows, NAME_CELLS) * float(width)
    check_size(matrix_cells, f"The formula's {rows:,.0f} rows by {width:,} columns", way_to_hold)

    solver_cells = SOLVER_COPIES * min(rows, width) * width
    check_size(solver_cells, f"Solving for {width:,} columns", way_out)


def check_repeated_rows(frequency: FloatArray, width: int) -> None:
    """Refuse to repeat each row of `width` columns `frequency` times, if that is too large."""
    check_size(
        REPEAT_COPIES * frequency.sum() * width,
        "Repeating the rows",
        "Compute center(), bs() and the like as columns before fitting.",
    )
