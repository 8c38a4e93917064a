"""The posterior moments of a new row that its mean and its sds are made of."""

from typing import NamedTuple


class Moment(NamedTuple):
    """The posterior mean of E[y^order | parameters]^power."""

    order: int
    power: int

    @property
    def tilt(self) -> int:
        """What multiplies the predictor in its exponent."""
        return self.order * self.power


MEAN = Moment(1, 1)
SQUARE = Moment(2, 1)
SQUARE_OF_EXPECTED = Moment(1, 2)
