"""`FDRSelector`: the features that matter given the others, with a controlled false discovery rate."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import linalg, stats

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs._utils.text import warn
from jaxfs.core.checks import check_number, listing
from jaxfs.data.aliases import Rows, TableLike, TargetLike
from jaxfs.data.basis import Basis, most_categories
from jaxfs.data.dataset import Dataset
from jaxfs.data.names import Columns, nominal_mask
from jaxfs.data.safeguards import INTERPOLATED, OFF, Safeguards
from jaxfs.data.scaling import Scaling
from jaxfs.data.table import Table
from jaxfs.data.target import SURVIVAL, Target
from jaxfs.evidence.fdr.distillation import (
    Controls,
    ForwardSelection,
    Outputs,
    all_controls,
    residuals,
    unshrunk_residuals,
)
from jaxfs.evidence.fdr.randomisation import Residuals, p_values, standardised
from jaxfs.evidence.fdr.units import Units
from jaxfs.objectives.registry import OBJECTIVES
from jaxfs.selection.selector import Selector

_FEWEST_TESTED, _FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS = 100, 2000, 2_000_000
_PATIENCE = 10  # forward steps
_ALIKE = 0.8  # the share of a feature's variance that the others explain
_MOST_SPARSE_CELLS = 2**26  # each becomes several cells of the basis


@dataclass(eq=False, repr=False)
class FDRSelector(Selector):
    """Keep the features that matter given all the others, so that a set share of them is false on average.

    Each feature gets a p-value from the distilled conditional randomisation test (Liu, Katsevich, Janson and
    Ramdas, 2022), and the procedure of Benjamini and Hochberg (1995) chooses among them:

    1. Expand each feature into splines, or indicators of its categories.
    2. For feature j, pick controls among the other features' columns: those that explain the target, and
       those that explain j. Regress the target on its own, and j on both sets, after Belloni, Chernozhukov
       and Hansen (2014).
    3. Measure how far the two residuals agree, and compare that with random permutations of their rows.

    It departs from the paper in using forward selection for the lasso, and permuted residuals for draws from
    a known distribution of the features. So the rate is approximate rather than exact. It assumes that groups
    are independent, and that a sum of smooth effects of a few other features accounts either for the target
    or for feature j. Where that fails, more discoveries are false. It misses features that matter only
    together, as in an exclusive or, and near-copies, since neither adds anything to the other.

    Parameters
    ----------
    fdr : float, default=0.1
        The expected share of the chosen features that do not matter.
    task : {"auto", "classification", "regression", "survival"}, default="auto"
        By default, as the target's values suggest.
    nominal : names or positions, optional
        Columns of numbers that stand for categories. Text and categorical columns always do.
    safeguards : bool, default=True
        As for `FeatureSelector`: copies and a subject's rows become groups, rows that resemble their
        neighbours are a series, and IDs are left out. False takes the table as it is.
    random_state : int, optional
        Seeds the permutations.

    Attributes
    ----------
    support_ : bool array
        The chosen columns. There may be none, with a warning that says why.
    evidence_ : DataFrame
        For each feature: whether it is `selected`; its `statistic` and `p_value`; its `q_value`, which is
        the least `fdr` that selects it; and `explained_by_others`, the share of its variance that its
        controls account for. Beyond the best 100, features that show no promise get a p-value of 1 untested.
    scores_, pvalues_ : float arrays
        The statistics and the p-values, under scikit-learn's names.
    verdict_ : str
        The outcome, in words.

    Notes
    -----
    It is the distilled conditional randomisation test of Liu, Katsevich, Janson and Ramdas (2022), followed
    by the procedure of Benjamini and Hochberg (1995).

    1. Each number becomes a natural cubic spline of its normal scores, with its own value and whether it is
       missing. Each category gets an indicator; beyond 256, or a quarter of the rows, the rarest are pooled,
       with a warning.
    2. For each feature, forward selection picks controls among the other features: those that explain the
       target, and those that explain the feature. The target is regressed on its own, and the feature on both
       sets, after Belloni, Chernozhukov and Hansen (2014). A feature that explains both enters in full: with
       all its categories, or with steps at its quantiles.
    3. The agreement of the two residuals is compared with that under permutations of their rows, a batch of
       up to 1,024 at a time.

    In survival, the target's residuals are those of a Cox model on its controls. So a column that only sets
    how long a row is watched is not taken for a risk.

    The paper draws from a known distribution of the features, and distils by the lasso. With permuted
    residuals the rate is approximate, but no Gaussian model of skewed or nominal columns is needed, as it
    would be for knockoffs. Nor is there their floor of 1 / `fdr` discoveries.

    With rows that are not independent:

    - In groups, such as copies or a subject's visits: Each group counts as one row, of its means. What varies
      only within groups is not seen.
    - A series: The changes that a cubic trend and the earlier rows do not explain. A feature that only drifts
      with the target is not chosen, and nor is the trend itself.
    - Fewer than 50 times with several rows each, or a panel: How rows differ from the others of their time. A
      column that is the same for all of them is not seen.

    Groups that were found, and a series' model, may be a little off, so there the test is slightly stricter.

    Where one of these fails, more discoveries are false than `fdr` says.

    - Rows or groups are independent, apart from what you pass and what the safeguards find.
    - A sum of smooth effects of a few other features accounts either for the target or for the feature under
      test. Each forward selection stops at a quarter of the rows, or 256.
    - The p-values are independent or positively dependent, for Benjamini and Hochberg's bound.

    A sparse table may have up to 67 million cells. Beyond the best 100, features that show no promise are not
    tested, and have a p-value of 1. The least p-value is about the smaller of `fdr` / (2 x features) and 1 /
    2,000.

    Examples
    --------
    >>> import jaxfs
    >>> X, y = jaxfs.read_table("diabetes")
    >>> evidence = jaxfs.FDRSelector(fdr=0.1, random_state=0).fit(X, y).evidence_
    >>> evidence.selected[["age", "bmi", "bp"]].tolist()
    [False, True, True]
    """

    fdr: float = 0.1
    _: KW_ONLY
    task: str = "auto"
    nominal: Columns | None = None
    safeguards: bool = True
    random_state: Seed = None

    def fit(self, X: TableLike, y: TargetLike, groups: TargetLike = None, time: TargetLike = None) -> Self:
        """Test each feature.

        Parameters
        ----------
        X : array, sparse matrix or frame of shape (n_rows, D)
            The features. Text, categories, dates and missing values are welcome.
        y : array of shape (n_rows,) or (n_rows, n_targets)
            Class labels, one or several regression targets, or scikit-survival's structured array.
        groups : array of shape (n_rows,), optional
            Rows that share a value, such as a patient's visits, are not independent. So each group counts as
            one row, of their means, and what varies only within groups is not seen.
        time : array of shape (n_rows,), optional
            Numbers or dates. What the rows owe to a trend and to earlier rows is then taken off, so that
            drifting with the target is no evidence.
        """
        if (fdr := check_number("fdr", self.fdr, 0, 1)) in {0, 1}:
            raise ValueError(f"fdr must lie between 0 and 1, not {self.fdr}.")
        seed = resolve_seed(self.random_state)
        with self._fitting(X):
            dataset = self._checked(Dataset.of(X, y, groups, time=time, task=self.task, nominal=self.nominal))
            table = dataset.table(Scaling("standard"))
            warn([*dataset.notices, *_pooled_categories(table)])
            evidence = _evidence(dataset, table, fdr, seed)
        self.scores_, self.pvalues_, self._explained = evidence
        self._names, self.support_ = table.names, stats.false_discovery_control(self.pvalues_) <= fdr
        self.verdict_ = _verdict(self.evidence_, table, dataset.groups, fdr)
        warn([] if self.support_.any() else [self.verdict_])
        return self

    @property
    def evidence_(self) -> pd.DataFrame:
        """Made on use, so that a pickle holds no frame, which another version of pandas might not open."""
        columns = {
            "selected": self.support_,
            "statistic": self.scores_,
            "p_value": self.pvalues_,
            "q_value": stats.false_discovery_control(self.pvalues_),
            "explained_by_others": self._explained,
        }
        return pd.DataFrame(columns, pd.Index(self._names, name="feature"))

    def _checked(self, dataset: Dataset) -> Dataset:
        if dataset.n_rows * (width := int(dataset.is_sparse.sum())) > _MOST_SPARSE_CELLS:
            raise ValueError(
                f"X is sparse, with {dataset.n_rows:,} rows and {width:,} columns. FDRSelector needs it "
                f"dense, and takes up to {_MOST_SPARSE_CELLS:,} cells. Drop the rarest columns, take a "
                "sample of the rows, or use FeatureSelector."
            )
        named = np.flatnonzero(nominal_mask(self.nominal, dataset.names)).tolist()
        dataset = Safeguards(self.safeguards, self.task, named=named).applied(dataset)
        if self.safeguards and dataset.findings.is_interpolated:
            raise ValueError(f"{INTERPOLATED} To go on all the same, set {OFF}.")
        return dataset


def _pooled_categories(table: Table) -> Iterator[str]:
    most = most_categories(len(table.values))
    if names := [table.names[j] for j in np.flatnonzero(table.nominal & (table.values.max(axis=0) > most))]:
        yield (
            f"Only the {most} commonest categories of {listing(names)} are told apart. If the others affect "
            "the target, features that vary with them may be false discoveries. Merge rare categories, or "
            "pass the column as groups."
        )


def _outputs(target: Target) -> Outputs:
    """Indicators of all classes but one, the targets, or the martingale residuals of survival times."""
    values = (target if target.events is None else target.single).values
    values = values[:, None] == np.unique(values)[1:] if target.classes else values.reshape(len(values), -1)
    values = values - values.mean(axis=0)
    return linalg.orth(values / np.maximum(abs(values).max(axis=0), 1e-300)).T


def _cox_residuals(target: Target, controls: Float[np.ndarray, "c n"]) -> Outputs:
    """Each row's event less the events that a Cox model expects in its time, with Breslow's baseline.

    What least squares leaves of the events depends on how long a row was watched, and so on its censoring.
    """
    risk = np.exp(OBJECTIVES["linear"](1.0).learner(SURVIVAL).fit(controls.T, target.y).predict(controls.T))
    time = np.unique(target.values, return_inverse=True)[1]
    hazard = np.bincount(time, target.events) / np.bincount(time, risk)[::-1].cumsum()[::-1]
    return _outputs(Target(target.events - risk * hazard.cumsum()[time], ()))


def _evidence(dataset: Dataset, table: Table, fdr: float, seed: int) -> Float[np.ndarray, "3 d"]:
    """Each feature's statistic, its p-value and the share of it that its controls explain."""
    of_rows, outputs = Basis.of(table), _outputs(table.target)
    units = Units.of(dataset, of_rows, outputs)
    basis, outputs = units.reduced(of_rows, outputs)

    def unexplained(controls: Controls) -> tuple[Outputs, Float[np.ndarray, " n"]]:
        is_cox = table.target.events is not None and len(controls)
        values = units(_cox_residuals(table.target, of_rows.columns[controls])) if is_cox else outputs
        return unshrunk_residuals(values, basis.columns[controls])

    statistic, explained = np.zeros(basis.n_features), np.full(basis.n_features, np.nan)
    p_value, in_order = np.ones(basis.n_features), dataset.findings.acts or dataset.time is not None
    if len(basis.feature):
        forward, tests = ForwardSelection(basis), []
        of_target = forward.controls(outputs, patience=_PATIENCE)
        # The feature's controls would change no product, but would spread a rare class over other rows.
        shared = unexplained(of_target)
        tested = _promising(basis, np.multiply(*shared), of_target, fdr)
        for j in tested:
            own, controls, (noise, shrinkage) = basis.of_feature(j), of_target, shared
            if j in basis.feature[of_target]:
                controls = forward.controls(outputs, j, _PATIENCE)
                noise, shrinkage = unexplained(controls)
            left = residuals(own, all_controls(basis, table.nominal, controls, forward.controls(own, j)))
            tests.append(Residuals.of(left, noise, table.nominal[j]))
            statistic[j] = tests[-1].statistic(shrinkage * units.shrinkage, in_order)
            explained[j] = 1 - (left[0] ** 2).sum()
        # Enough for one feature alone to be chosen.
        most = int(np.clip(2 * basis.n_features / fdr, _FEWEST_PERMUTATIONS, _MOST_PERMUTATIONS))
        p_value[tested] = p_values(tests, statistic[tested], most, seed)
    return np.array([statistic, p_value, explained.clip(0)])


def _promising(basis: Basis, left: Float[np.ndarray, "k n"], controls: Controls, fdr: float) -> Rows:
    """The target's controls, and the features that agree most with what those leave of it."""
    agreement = standardised(left) @ basis.columns.T
    squares: Float[np.ndarray, " d"] = basis.per_feature((agreement**2).sum(axis=0))
    rough = stats.chi2.sf(squares, np.maximum(1, basis.widths) * len(left))
    rough[basis.feature[controls]] = 0
    passes = stats.false_discovery_control(rough) <= min(0.5, 3 * fdr)
    return np.flatnonzero(
        (passes | (stats.rankdata(rough, "ordinal") <= _FEWEST_TESTED)) & (basis.widths > 0)
    )


def _verdict(evidence: pd.DataFrame, table: Table, groups: Rows | None, fdr: float) -> str:
    chosen, rate = evidence.selected.to_numpy(), f"at a false discovery rate of {fdr:g}"
    n_classes, n_rows = len(table.target.classes), len(table.values)
    alone = stats.chi2.sf(n_rows * table.correlations(), max(1, n_classes)) < fdr / len(evidence)
    masked = evidence.index[~chosen & alone & (evidence.explained_by_others > _ALIKE)]
    copies = (
        f" Some predict the target alone, but are nearly a function of other columns, so they add little: "
        f"{listing(masked.tolist())}. Keep one of each set of near-copies, or use FeatureSelector."
    ) * bool(len(masked))
    if chosen.any():
        return f"{chosen.sum()} of {len(chosen)} features matter given the others, {rate}.{copies}"
    outcome = f"No feature can be shown to matter given the others, {rate}."
    if evidence.explained_by_others.isna().all():
        return f"{outcome} Every feature is constant."
    if evidence.q_value.min() < 1:
        best = evidence.sort_values(["q_value", "p_value"]).iloc[0]
        outcome += f" The nearest, {best.name!r}, needs fdr={best.q_value:.2g}."
    size = f"{n_rows} rows" if groups is None else f"{groups.max() + 1} groups"
    weak = f" Any effects are too weak for {size}, or act only together."
    return outcome + (copies or weak)
