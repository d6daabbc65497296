"""Knowledge-SR: as `belief`, with the blamed evidence and the question's own in the beliefs' place."""

from . import Method, belief

METHOD = Method(belief.rows, beliefs="evidence")
