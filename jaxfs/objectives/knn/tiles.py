"""How the work is cut up: to fit a CPU's cache, or to fill a GPU."""

from typing import NamedTuple

from jaxfs._sizes import ceil_div, round_up
from jaxfs.objectives.knn.nearest import GROUP, MAX_ROWS

DEFAULT_BUDGET = {"cpu": 256 * 2**20, "gpu": 2**30}
_CACHED_PAIRS = 1024  # their distances under 32 masks fit in a core's second-level cache
_WIDE = 1024


class Tiles(NamedTuple):
    """A tile is `queries` x `references` pairs of rows, multiplied with one block of masks at a time.

    The sizes depend on the table alone. XLA rounds a product differently at different widths, so a
    size that followed the batch would let other masks decide a mask's ties.
    """

    queries: int
    references: int
    width: int  # masks in a block
    blocks: int  # the most blocks that share a tile's squared differences


def plan_tiles(
    platform: str, n_queries: int, n_references: int, n_columns: int, k: int, budget: int | None
) -> Tiles:
    """Give half of the budget to a tile, and half to the masks and their neighbours."""
    on_cpu = platform == "cpu"
    half = (budget or DEFAULT_BUDGET[platform]) // 2
    width = 32 if on_cpu else 256
    blocks = min(8, max(1, half // (4 * width * (n_columns + 2 * k * n_queries))))
    max_pairs = max(1, half // (4 * (n_columns + 2 * width)))
    if on_cpu:
        max_pairs = min(max_pairs, _CACHED_PAIRS if n_columns < _WIDE else _CACHED_PAIRS // 4)
    references = even_part(n_references, max(min(max_pairs, MAX_ROWS), 2 * k), GROUP)
    queries = even_part(n_queries, max(1, max_pairs // references), 1)
    if on_cpu:
        queries = 2 ** (queries.bit_length() - 1)  # divides the padded queries, and so evenly among cores
    return Tiles(queries, references, width, blocks)


def even_part(total: int, limit: int, multiple: int) -> int:
    """The size of equal parts, each about `limit` or less, that cover `total`."""
    return round_up(ceil_div(total, ceil_div(total, limit)), multiple)
