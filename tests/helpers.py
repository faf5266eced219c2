"""Tables of one shape, so that tests share compiled programs, and independent references."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import minmax_scale

# The standard shapes. Any other needs programs of its own, so take one only where it is the point.
# Budgets, seeds and most settings need none.
N_ROWS, N_FEATURES = 120, 12  # of a table
N_FEW_ROWS = 48  # where a k-NN scores thousands of masks, each at the square of the rows
N_BITS = 50  # of a function's masks, as in `check_algorithm`. The population is the default.
HIDDEN = np.random.default_rng(0).permutation(N_BITS) < 15


def classes(n_classes=2, seed=0, n_rows=N_ROWS, n_features=N_FEATURES):
    """The first three columns tell the classes apart, and the rest are noise."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_features))
    X[:, :3] += 1.2 * np.array([[0, 0, 0], [1, 1, 1], [2, -1, 0]])[y]
    return X, y


def quantity(seed=0, n_features=N_FEATURES):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, n_features))
    return X, 40 + 5 * (X[:, 0] + X[:, 1] ** 2) + rng.normal(size=N_ROWS)


def some_masks(n_masks, n_features=N_FEATURES, seed=0):
    rng = np.random.default_rng(seed)
    masks = rng.random((n_masks, n_features)) < 0.5
    masks[np.arange(n_masks), rng.integers(n_features, size=n_masks)] = True
    return masks


def wrong_bits(masks):
    return (masks != jnp.asarray(HIDDEN)[None]).sum(axis=1)


def outcome(state):
    return state.best_mask.tolist(), state.best_fitness.tolist(), state.n_evaluations.tolist()


def ask_and_tell(optimizer, key, function):
    state = optimizer.init(key)
    while not state.done:
        masks, state = optimizer.ask(state)
        state = optimizer.tell(state, function(np.asarray(masks)))
    return state


class Recorder:
    """A fitness function on the host that keeps every mask it is given."""

    def __init__(self, function=lambda masks: (masks != HIDDEN).sum(axis=1)):
        self.function, self.batches = function, []

    def __call__(self, masks):
        self.batches.append(np.asarray(masks))
        return self.function(self.batches[-1])

    @property
    def masks(self):
        return np.concatenate(self.batches)


def sklearn_scores(model, X, y, masks, cv, scoring=None):
    scorer = get_scorer(scoring or ("accuracy" if is_classifier(model) else "r2"))
    X = minmax_scale(X)
    return [cross_val_score(model, X[:, mask], y, cv=cv, scoring=scorer).mean() for mask in masks]


def error_bounds(values, y, mask, train, test, k, nominal=None):
    """The least and greatest error rate of a float64 k-NN of two classes, if near ties may go either way."""
    squares = (values[test][:, None].astype(float) - values[train][None].astype(float)) ** 2
    if nominal is not None:
        squares[..., nominal] = squares[..., nominal] > 0
    distances = squares[..., mask].sum(axis=-1)
    distances[test[:, None] == train[None]] = np.inf
    kth = np.sort(distances, axis=1)[:, k - 1 : k]
    sure = distances < kth * (1 - 1e-4)
    tied = ~sure & (distances <= kth * (1 + 1e-4))
    ones, open_seats = y[train] == 1, k - sure.sum(axis=1)
    most = (sure & ones).sum(axis=1) + np.minimum(open_seats, (tied & ones).sum(axis=1))
    fewest = (sure & ones).sum(axis=1) + np.maximum(0, open_seats - (tied & ~ones).sum(axis=1))
    wrong = np.stack([(2 * votes > k) != y[test] for votes in (fewest, most)])
    return wrong.all(axis=0).mean(), wrong.any(axis=0).mean()


def write_job_tables(folder):
    """Made-up tables for the manual's three jobs."""
    rng = np.random.default_rng(0)
    for name, age in ("liver", 50), ("liver_elsewhere", 62):
        table = pd.DataFrame(rng.normal([age, 3.5, 0, 0], [10, 0.4, 1, 1], (240, 4)).round(2))
        table = table.set_axis(["age", "albumin", "bilirubin", "copper"], axis=1)
        table["oedema"] = rng.choice(["no", "yes"], 240)
        log_risk = table.eval("0.02 * age - 1.5 * albumin + 0.7 * bilirubin + 0.8 * (oedema == 'yes')")
        death, end = rng.exponential(60 * np.exp(-log_risk)), rng.uniform(500, 4000, 240)
        table.loc[table.index < 12 * (name == "liver"), "albumin"] = np.nan
        status = np.where(death < end, 2, rng.integers(2, size=240))
        table.assign(status=status, days=np.ceil(np.minimum(death, end))).to_csv(
            folder / f"{name}.csv", index=False
        )

    days, warmth = pd.date_range("2024-01-01", periods=300), rng.normal(15, 2, 300).round(1)
    table = pd.DataFrame(
        {"day": days, "temperature": warmth, "weekday": days.day_name(), "month": days.month}
    )
    table = table.assign(trend=np.arange(300), wind=rng.gamma(2, size=300).round(1))
    level = 100 + 0.3 * table.trend - warmth - 25 * (days.day_of_week > 4)
    table.assign(demand=(level + rng.normal(size=300)).round(1)).to_csv(folder / "demand.csv", index=False)

    names = ["shake_x", "shake_y", "shake_z", "heat", "sound", "camera"]
    table = pd.DataFrame(rng.normal(size=(240, 6)).round(2), columns=names)
    wear = table @ [1, 1, 0, 0.8, 0, 1.5] + rng.normal(0, 0.5, 240)
    table.assign(wear=wear.round(2)).to_csv(folder / "machines.csv", index=False)
    costs = {"feature": names, "cost": [40, 40, 40, 5, 30, 200], "sensor": ["accelerometer"] * 3 + [""] * 3}
    pd.DataFrame(costs).to_csv(folder / "sensors.csv", index=False)
