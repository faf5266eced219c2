"""Columns as filters and trees read them: numbers unscaled, categories as codes, missing values as NaN."""

from collections.abc import Iterator

from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from jaxfs._utils.options import Options
from jaxfs.core.evaluator import Mask
from jaxfs.data.aliases import TableLike
from jaxfs.data.features import Numbers, Schema
from jaxfs.data.frames import as_frame, check_columns, names_and_length
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.table import frames_of


class UnscaledEstimator(Options):
    """A supervised estimator that takes text, categories and missing values as they are."""

    nominal: Columns | None
    _schema: Schema

    def _encode(self, X: TableLike) -> Numbers:
        check_is_fitted(self)
        frame = as_frame(X)
        check_columns(self, X)
        return self._schema.encode(frame)

    def _schema_of(self, X: TableLike) -> Schema:
        return Schema(X, nominal_mask(self.nominal, names_and_length(X)[0]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags


def encoded_blocks(X: TableLike, nominal: Columns | None) -> Iterator[tuple[Numbers, Mask]]:
    """A few columns at a time, and which of them are nominal."""
    names, _ = names_and_length(X)
    named = nominal_mask(nominal, names)
    for block, frame in frames_of(X, names):
        schema = Schema(frame, named[block])
        yield schema.encode(frame), schema.nominal
