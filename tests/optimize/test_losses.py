"""What a loss declares about itself, and losses of the user's own."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bayesfit import losses

LOSSES = [
    losses.Squared(),
    losses.Absolute(),
    losses.Huber(0.7),
    losses.EpsilonInsensitive(0),
    losses.EpsilonInsensitive(0.4),
    losses.Logistic(cost=2),
    losses.CrossEntropy(),
    losses.Exponential(),
    losses.Hinge(),
    losses.SquaredHinge(),
    losses.HuberisedSquaredHinge(),
    losses.Misclassification(),
]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_loss_has_a_floor_if_many_predictions_share_its_least_value(loss):
    predictions = np.linspace(-20, 20, 401)
    values, _, _ = loss.terms(np.ones(401), predictions)
    has_ties = bool((values == values.min()).sum() > 1)
    assert loss.has_floor is has_ties


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_a_subclass_of_a_loss_behaves_as_its_parent(loss):
    class Own(type(loss)):
        pass

    own = Own(**vars(loss))
    y, f = [1, -1, 1], [0.2, 0.9, 0.6]
    assert_array_equal(own(y, f), loss(y, f))
    assert_array_equal(own.gradient(y, f), loss.gradient(y, f))
    assert (own.has_floor, own.hinges) == (loss.has_floor, loss.hinges)


def test_calling_a_loss_uses_an_overridden_value():
    class Doubled(losses.Squared):
        def value(self, y, f):
            return 2 * super().value(y, f)

    assert Doubled()(0, 3) == 18
