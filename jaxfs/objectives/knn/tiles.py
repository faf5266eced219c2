"""How the work is cut up: to fit a CPU's cache, or to fill a GPU."""

from typing import NamedTuple

from jaxfs._utils.devices import DEFAULT_BUDGET, has_bfloat16_cores
from jaxfs._utils.sizes import ceil_div, padded_size, padded_width, power_of_two_from, round_up
from jaxfs.objectives.knn.distances import CHUNK
from jaxfs.objectives.knn.nearest import GROUP, MAX_ROWS, even_part

# A CPU's tile fits in a core's second-level cache. XLA would share a larger product among the busy cores.
_MOST_PAIRS, _MOST_SQUARES = 2048, 68_000
_MOST_COLUMNS = 512  # in one product: more would leave too few pairs to repay the packing of the masks
_FEW_CELLS = 2**13  # of the queries: a call then costs more than the room for more masks in it
_WIDE = 1024
_LISTED_SHARE = 16  # a listed column costs about this many in a product
_LISTED_PAIRS = 2048
_PART_REFERENCES, _PART_QUERIES = 64, 16
_TENSOR_WIDTH = 8  # tensor cores take multiples of this
_TENSOR_COLUMNS = 1024  # tensor cores truncate as they add, which over more columns might reach the margin


class Tiles(NamedTuple):
    """A tile is `queries` x `references` pairs of rows, multiplied with one block of masks at a time.

    The sizes depend on the table, and on a GPU on the search's population. XLA rounds a product differently
    at different widths, so a size that followed each batch would let other masks decide a mask's ties.
    """

    queries: int
    references: int
    columns: int  # in one product
    width: int  # masks in a block
    blocks: int  # the most blocks that share a tile's squared differences
    k: int  # neighbours of a query
    longest_list: int = 0  # masks of up to this many columns are listed rather than multiplied
    most_blocks: int = 1  # that the budget has room for
    tensor_cores: bool = False
    on_cpu: bool = True
    with_distances: bool = False  # whether the neighbours' squared distances are wanted too

    def for_lists(self) -> "Tiles":
        """More queries, which share the looking up of the references' columns."""
        return self._replace(queries=_power_of_two(max(1, _LISTED_PAIRS // self.references)))

    def for_shortcuts(self, n_blocks: int) -> "Tiles":
        return self._replace(blocks=min(n_blocks, self.most_blocks))

    def for_parts(self, n_blocks: int, n_queries: int) -> "Tiles":
        """Nearly square, so that looking up the rows' columns costs little beside pairing them."""
        references = even_part(self.references, max(_PART_REFERENCES, 2 * self.k), GROUP)
        queries = _power_of_two(min(_PART_QUERIES, ceil_div(n_queries, 2)))
        return self.for_shortcuts(n_blocks)._replace(queries=queries, references=references)


def plan_tiles(
    platform: str,
    n_queries: int,
    n_references: int,
    n_columns: int,
    k: int,
    budget: int | None,
    batch_size: int | None,
) -> Tiles:
    """Give half of the budget to a tile, and half to the masks and their neighbours."""
    on_cpu = platform == "cpu"
    half = (budget or DEFAULT_BUDGET[platform]) // 2
    # On a small table a GPU would spend longer launching a narrow block's kernels than running them.
    width = 32 if on_cpu else 1024 if n_queries * n_references * n_columns <= 2**22 else 256
    if batch_size and not on_cpu:
        width = even_part(batch_size, width, _TENSOR_WIDTH)
    most_blocks = max(1, half // block_bytes(width, n_queries, n_columns, k))
    blocks = min(16 if on_cpu and n_queries * n_columns <= _FEW_CELLS else 8, most_blocks)
    max_pairs = max(1, half // (4 * (2 * n_columns + 2 * width)))
    columns = n_columns // power_of_two_from(ceil_div(n_columns, _MOST_COLUMNS)) if on_cpu else n_columns
    if on_cpu:
        max_pairs = min(max_pairs, _MOST_PAIRS, _MOST_SQUARES // columns)
    references = even_part(n_references, max(min(max_pairs, MAX_ROWS), 2 * k), GROUP)
    queries = even_part(n_queries, max(1, max_pairs // references))
    if not on_cpu:
        tensor_cores = n_columns <= _TENSOR_COLUMNS and has_bfloat16_cores()
        return Tiles(queries, references, columns, width, blocks, k, tensor_cores=tensor_cores, on_cpu=False)
    # On a narrower table, lists would save less than they take to compile.
    longest_list = round_up(n_columns // _LISTED_SHARE, CHUNK) if n_columns >= _WIDE else 0
    return Tiles(
        _power_of_two(queries), references, columns, width, blocks, k, longest_list, min(64, most_blocks)
    )


def block_bytes(width: int, n_queries: int, n_columns: int, k: int) -> int:
    """Of a block of masks, its neighbours and their scoring."""
    return 4 * width * (2 * n_columns + (3 * k + 8) * n_queries)


def n_columns_for(n_features: int) -> int:
    """A table whose masks may be listed has a spare column."""
    return padded_size(n_features) if padded_size(n_features) < _WIDE else padded_width(n_features)


def _power_of_two(limit: int) -> int:
    """As a tile's queries, it divides the padded queries, and so shares them evenly among cores."""
    return 2 ** (limit.bit_length() - 1)
