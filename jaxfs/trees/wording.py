"""Tests and leaves in the words of the user's table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxfs.data.aliases import Label
from jaxfs.data.features import Schema
from jaxfs.trees.nodes import AT_MOST, EQUALS, Test


class Wording(NamedTuple):
    schema: Schema
    classes: Sequence[Label]

    def condition(self, test: Test, branch: int) -> str:
        name = self.schema.names[test.feature]
        if test.kind == AT_MOST:
            return f"{name} {'>' if branch else '<='} {test.value:.12g}"
        categories = self.schema.categories[test.feature]
        if test.kind == EQUALS:
            return f"{name} {'!=' if branch else '='} {categories[int(test.value)]}"
        return f"{name} = {categories[branch]}"

    def label(self, counts: Float[np.ndarray, " classes"]) -> str:
        return str(self.classes[int(counts.argmax())])

    def leaf(self, counts: Float[np.ndarray, " classes"]) -> str:
        """The class, then (weight) or (weight/errors)."""
        weight, errors = round(counts.sum(), 2), round(counts.sum() - counts.max(), 2)
        return f"{self.label(counts)} ({weight:.12g}{f'/{errors:.12g}' if errors else ''})"
