"""Trains only on answers that were already right, which shows what the answer format alone gains."""

from . import Method

METHOD = Method(rows=None)
