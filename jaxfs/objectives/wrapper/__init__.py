"""Any scikit-learn estimator as the objective."""

from jaxfs.objectives.wrapper.objective import Wrapper

__all__ = ["Wrapper"]
