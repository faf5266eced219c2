"""The objective of ridge regression with a Gaussian kernel."""

from jaxfs.objectives.kernel.objective import Kernel

__all__ = ["Kernel"]
