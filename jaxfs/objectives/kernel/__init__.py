"""The objective of ridge regression with a Gaussian kernel.

Each fold's training rows are encoded on the host, as for the fitted model. A mask weighs the columns, so its
squared distances are one matrix product. On a short table the kernel is factored whole, and the diagonal of
its inverse gives every row's leave-one-out residual. On a long one, the rows become Nyström features a tile
at a time, and the leverages of a ridge on those give the same. A column of ones is fitted beside the targets,
which makes the centring exact for each row that is left out. Groups and time get real folds.

A GPU fits a block of masks at once. On a CPU each core takes masks in turn, since batched LAPACK calls in
several threads may hang JAX.

`auto`'s elimination (`objectives/kernel/elimination.py`) and the averaged model (`ensemble.py`) run on the
host, on any platform. The number of columns shrinks at each step, so compiled programs would cost more than
they save.
"""

from jaxfs.objectives.kernel.objective import Kernel

__all__ = ["Kernel"]
