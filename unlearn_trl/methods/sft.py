"""Plain fine-tuning on the right answer."""

from . import Method
from .row_maker import RowMaker

METHOD = Method(RowMaker.correction)
