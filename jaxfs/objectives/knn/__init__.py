"""The batched k-nearest-neighbour objective.

Squared distance is linear in the mask. For a tile of row pairs, the distances under a block of masks are one
matrix product: squared differences times masks. No term is negative, so nothing cancels. The row's number is
held in each distance's low bits, so integer minima over groups of rows find the k neighbours of all masks at
once. Tiles fit the cache on a CPU, where each core takes a share of the rows, and are large on a GPU. The
score and its surrogate come from the same neighbours.

A CPU's tile holds all of up to 2,048 references, so no neighbours are merged. From about 500 of them, on a
table of under 40 columns, it is one query with the references along the fast axis (`one_query.py`).
Leave-one-out's symmetry is not used: it would save at most half of the product, and a row's distances would
then be spread over tiles that have left the cache.

On a CPU, a mask that holds at most a sixteenth of a table of about 1,000 columns or more sums its own columns
instead, except under `jax.jit`. Columns that a whole batch shares are not summed once for all, since a mask's
rounding, and so its ties, would then depend on its batch.

- A search fits the blocks of masks to its population times its runs, and `Optimizer` to its population.
  Otherwise a k-NN's block has 256 or 1,024 masks. For a loop or a `vmap` of your own, say how many a batch
  holds: `evaluator.for_batches_of(900)`. Another width may round otherwise, and so break a tie the other way.
  On a GPU a run may therefore change with `n_runs`.
- Up to about 1,000 columns, distances use tensor cores: each squared difference is split exactly into three
  bfloat16 terms. Wider tables use full float32, as do cards before Ampere, which have no such cores. TF32 is
  never used.
- No sum of floats depends on the order of a scatter-add, so a seed repeats within a process. XLA picks its
  kernels by timing them, so another process may round otherwise. `XLA_FLAGS=--xla_gpu_deterministic_ops=true`
  rules that out.
"""

from jaxfs.objectives.knn.objective import KNN

__all__ = ["KNN"]
