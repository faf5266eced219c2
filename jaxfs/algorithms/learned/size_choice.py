"""The choice of a path and a size from their errors on held-out parts.

The least mean error alone is too noisy a guide. So a size is as good as the best if it is within one
standard error of their differences over the parts, and within 4% of the error. If the score is R², that is 2%
of the RMSE.

With no limit, the smallest such size is taken. Of many sizes one is lucky, so it must also be within 4% of
all columns' error after adding one standard error. With a limit, the largest is taken, on the path that is
best over the larger half of the sizes: on new rows, a feature too few costs more than one too many.
"""

import numpy as np
from jaxtyping import Float

Errors = Float[np.ndarray, "parts paths sizes"]

_MOST_LOSS = 0.04
_UNDEFINED = 1e30  # in place of an error that is not finite


def choose(errors: Errors, has_limit: bool, leniency: float = 1) -> tuple[int, int]:
    """Positions among the paths and the sizes. `leniency` counts standard errors towards smaller subsets."""
    errors = errors[np.isfinite(errors).any(axis=(1, 2))]
    if not len(errors):
        return 0, errors.shape[2] - 1
    errors = np.where(np.isfinite(errors), errors, _UNDEFINED).astype(float)
    mean, margin = errors.mean(axis=0), leniency - 2 * has_limit
    if has_limit:
        larger = mean[:, mean.shape[1] // 2 :]
        is_shared = (errors[..., mean.shape[1] // 2 :] < _UNDEFINED).all(axis=(0, 1))
        path = larger[:, is_shared if is_shared.any() else slice(None)].mean(axis=1).argmin()
        mean[np.arange(len(mean)) != path] = np.inf
    path, size = np.unravel_index(mean.argmin(), mean.shape)
    noise = _standard_error(errors, errors[:, path, size], alone=_UNDEFINED)
    is_good = mean - mean.min() <= abs(margin) * np.minimum(noise, _MOST_LOSS * abs(mean.min()))
    if not has_limit:
        whole = errors[:, mean[:, -1].argmin(), -1]
        worst = mean - mean[:, -1].min() + _standard_error(errors, whole, alone=0)
        is_good[:, size:] = True
        is_good &= worst <= leniency * _MOST_LOSS * abs(whole.mean())
    chosen = np.flatnonzero(is_good.any(axis=0))[0 if margin > 0 or not has_limit else -1]
    return int(np.where(is_good, mean, np.inf)[:, chosen].argmin()), int(chosen)


def _standard_error(
    errors: Errors, reference: Float[np.ndarray, " parts"], alone: float
) -> np.ndarray | float:
    if len(errors) == 1:
        return alone
    return (errors - reference[:, None, None]).std(axis=0, ddof=1) / np.sqrt(len(errors))
