"""Turning a document of an older format into one of the present format, with the same fit in it.

An upgrade goes from JSON to JSON, before the fit is built. It spells out the tags and fields of
both formats itself, so that it stays right however the classes change.
"""

from bayesfit._storage.upgrade.version_1 import from_version_1

__all__ = ["from_version_1"]
