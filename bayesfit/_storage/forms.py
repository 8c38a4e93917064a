"""The kinds of entry in the table of tags. Each takes a value apart and puts it together again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import labelled
from bayesfit._distributions.labels import Labels
from bayesfit.priors._proper import ProperPrior

SET_BY_PYTHON = frozenset(
    {
        "__abstractmethods__",
        "__annotate_func__",
        "__annotations__",
        "__annotations_cache__",
        "__dict__",
        "__doc__",
        "__firstlineno__",
        "__module__",
        "__orig_bases__",
        "__parameters__",
        "__slotnames__",
        "__static_attributes__",
        "__weakref__",
        "_abc_impl",
    }
)
"""What Python, `abc`, `copy` and `typing` may put into a class whose body is only a docstring."""


class Form(ABC):
    """How the values of one tag are stored."""

    classes: tuple[type, ...]
    """The classes whose instances it stores."""
    fields: tuple[str, ...]
    """The names of a value's parts in a file."""
    defaults: Mapping[str, str | None] = MappingProxyType({})
    """The fields that a file leaves out if their part has this value."""

    def with_defaults(self, **defaults: str | None) -> "Form":
        self.defaults = defaults
        return self

    @abstractmethod
    def holds(self, value: Any) -> bool:
        """Whether this instance of one of the `classes` would come back unharmed."""

    @abstractmethod
    def take_apart(self, value: Any) -> Sequence[Any]:
        """The value's parts, in the order of the `fields`."""

    @abstractmethod
    def put_together(self, parts: Sequence[Any]) -> Any:
        """The value whose parts these are."""


class Value(Form):
    """A type of Python, NumPy, SciPy or pandas, with a function for each direction.

    `to_parts(value)` gives the parts and `from_parts(*parts)` the value. If there is an `only_if`,
    values for which it is false are refused.
    """

    def __init__(
        self,
        classes: type | tuple[type, ...],
        fields: Sequence[str],
        to_parts: Callable[[Any], Sequence[Any]],
        from_parts: Callable[..., Any],
        only_if: Callable[[Any], bool] | None = None,
    ) -> None:
        self.classes = classes if isinstance(classes, tuple) else (classes,)
        self.fields = tuple(fields)
        self._to_parts = to_parts
        self._from_parts = from_parts
        self._only_if = only_if

    def holds(self, value: Any) -> bool:
        return self._only_if is None or self._only_if(value)

    def take_apart(self, value: Any) -> Sequence[Any]:
        return self._to_parts(value)

    def put_together(self, parts: Sequence[Any]) -> Any:
        return self._from_parts(*parts)


class Record(Form):
    """A class that takes its parts by keyword, and shows them as attributes of the same names.

    In `Record(Huber, "delta")` the field has the attribute's name. In
    `Record(Counts, max_log_likelihood="peak")` the field `max_log_likelihood` holds `counts.peak`.
    """

    def __init__(self, kind: type, /, *same_names: str, **attribute_by_field: str) -> None:
        self.kind = kind
        self.classes = (kind,)
        self.fields = (*same_names, *attribute_by_field)
        self.attributes = (*same_names, *attribute_by_field.values())

    def holds(self, value: Any) -> bool:
        return adds_nothing(type(value), self.kind)

    def take_apart(self, value: Any) -> Sequence[Any]:
        return [getattr(value, attribute) for attribute in self.attributes]

    def put_together(self, parts: Sequence[Any]) -> Any:
        return self.kind(**dict(zip(self.attributes, parts, strict=True)))


class PriorRecord(Form):
    """A proper prior: the arrays of its distribution, then the labels `groups` and `parameters`.

    The fields are given as for a `Record` of the distribution. The prior's own constructor is not
    used, since a posterior can be a prior and can have values for every group and every parameter,
    which no constructor takes.
    """

    def __init__(
        self,
        kind: type[ProperPrior],
        distribution: type[ArrayDistribution],
        /,
        *same_names: str,
        **attribute_by_field: str,
    ) -> None:
        self.kind = kind
        self.arrays = Record(distribution, *same_names, **attribute_by_field)
        self.classes = (kind,)
        self.fields = (*self.arrays.fields, "groups", "parameters")

    def holds(self, value: ProperPrior) -> bool:
        return adds_nothing(type(value), self.kind) and type(value.unlabelled) is self.arrays.kind

    def take_apart(self, value: ProperPrior) -> Sequence[Any]:
        arrays = self.arrays.take_apart(value.unlabelled)
        return [*arrays, value.labels.groups, value.labels.names]

    def put_together(self, parts: Sequence[Any]) -> Any:
        *arrays, groups, parameters = parts
        prior = labelled(
            self.arrays.put_together(arrays), Labels(groups, parameters), is_prior=True
        )
        assert isinstance(prior, self.kind)
        prior.check_values()
        return prior


class DirichletRecord(PriorRecord):
    """A Dirichlet also says whether its values go to the categories `by_position` or by label."""

    def __init__(self, distribution: type[ArrayDistribution], /, *same_names: str) -> None:
        super().__init__(priors.Dirichlet, distribution, *same_names)
        self.fields = (*self.fields, "by_position")

    def take_apart(self, value: Any) -> Sequence[Any]:
        return [*super().take_apart(value), value.by_position]

    def put_together(self, parts: Sequence[Any]) -> Any:
        *others, by_position = parts
        prior = super().put_together(others)
        prior.by_position = bool(by_position)
        return prior


def adds_nothing(subclass: type, parent: type) -> bool:
    """Whether a class is `parent`, or a subclass with no methods or attributes of its own.

    Only then can the parent stand in for it. Classes between the two count, and so do mixins.
    """
    if subclass is parent:
        return True
    added = set(subclass.__mro__) - set(parent.__mro__)
    return all(vars(kind).keys() <= SET_BY_PYTHON for kind in added)
