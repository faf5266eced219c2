"""What `assess` found."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import special

from jaxfs.data.aliases import Label
from jaxfs.driver import plots
from jaxfs.evidence.calibration import calibration
from jaxfs.evidence.intervals import Interval, Sampling, with_interval
from jaxfs.migrations import Stored
from jaxfs.objectives.predictions import risk_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Stored):
    """Scores follow scikit-learn: higher is better. The arrays have one entry for each outer fold.

    Under leave-one-out, predictions are pooled into a single score.

    Attributes
    ----------
    test_scores : float array
        Of the model on the chosen features, on each fold's test rows.
    all_features_scores : float array
        The same with no selection.
    boosting_scores : float array or None
        Under the default model, those of boosted trees alone with no selection, on up to 500 features.
    auroc_scores : float array or None
        If the score is balanced accuracy, the AUROC of the same models, which depends on no threshold.
    search_scores : float array or None
        What each fold's search scored on its own rows. None if the selector has no search.
    masks : bool[folds, D]
        What each fold chose.
    feature_names : tuple of str
        Of all the columns.
    scoring, search_scoring : str
        The names of the score on test rows, and of the search's.
    validation : str
        The outer splits, in words.
    model : str
        What was fitted on the chosen columns: "5-NN" unless the objective or `final_estimator` has another.
    fallback : str or None
        The algorithm that the searches ran in place of "auto".
    test_ratio : float or None
        Test rows over training rows, in the mean over the outer folds.
    warnings : tuple of str
        Every notice: what the safeguards did, and any reason to doubt the scores.
    predictions : DataFrame
        For each tested row, by its label: its `fold`, its `target`, and the `prediction` of the fold that
        held it out, with a `probability_...` for each class. Repeated splits list a row once for each.
    permutation_scores : float array or None
        The `test_score` with each shuffled target.
    pos_label : label or None
        The positive class, if the score is about one.
    naive_scores, naive_forecast : float array and str, or None
        Under `time`, the scores of the best naive forecast, and what it copies.
    size_curve, cost_curve, fold_times, n_trials, jackknife, is_searchs_model, tail_loss, overlap
        What `by_size`, `by_cost`, `by_fold`, the intervals and the summary are computed from.

    Examples
    --------
    >>> import jaxfs
    >>> from sklearn.feature_selection import SelectKBest
    >>> report = jaxfs.assess(SelectKBest(k=2), *jaxfs.read_table("iris"))
    >>> report.model, report.stability
    ('5-NN', 1.0)
    """

    test_scores: Float[np.ndarray, " scores"]
    all_features_scores: Float[np.ndarray, " scores"]
    search_scores: Float[np.ndarray, " folds"] | None
    masks: Bool[np.ndarray, "folds d"]
    feature_names: tuple[str, ...]
    scoring: str
    validation: str
    search_scoring: str | None = None
    model: str | None = None
    fallback: str | None = None
    test_ratio: float | None = None
    warnings: tuple[str, ...] = ()
    predictions: pd.DataFrame | None = None
    permutation_scores: Float[np.ndarray, " permutations"] | None = None
    size_curve: Callable[["Assessment"], pd.DataFrame] | None = None
    n_trials: float | None = None
    jackknife: Float[np.ndarray, "2 blocks"] | None = None  # of a single score, and that of all features
    is_searchs_model: bool = True  # whether the model that was scored is the one that guided the search
    pos_label: Label = None
    tail_loss: float = 0.0
    overlap: float = np.nan  # the share of its training rows that a fold has in common with another
    boosting_scores: Float[np.ndarray, " scores"] | None = None
    auroc_scores: Float[np.ndarray, " scores"] | None = None
    cost_curve: Callable[["Assessment"], pd.DataFrame | None] | None = None
    fold_times: pd.DataFrame | None = None
    naive_scores: Float[np.ndarray, " scores"] | None = None
    naive_forecast: str | None = None

    @property
    def test_score(self) -> float:
        """What to expect, on new rows, of a model on the features that this selector picks."""
        return float(self.test_scores.mean())

    @property
    def test_score_std(self) -> float:
        return _deviation(self.test_scores)

    @property
    def all_features_score(self) -> float:
        return float(self.all_features_scores.mean())

    @property
    def boosting_score(self) -> float | None:
        return None if self.boosting_scores is None else float(self.boosting_scores.mean())

    @property
    def all_features_score_std(self) -> float:
        return _deviation(self.all_features_scores)

    @property
    def interval(self) -> Interval:
        """The 95% interval of `test_score`. It allows for the training rows that folds share."""
        return self.sampling.interval(self.test_scores, self._replicates(1, 0))

    @property
    def gain_interval(self) -> Interval:
        """The same, of `test_score - all_features_score`."""
        gains = self.test_scores - self.all_features_scores
        return self.sampling.gain_interval(gains, self._replicates(1, -1), not self.masks.all())

    @cached_property
    def by_size(self) -> pd.DataFrame | None:
        """The `test_score` and its interval, `low` to `high`, if every fold keeps at most so many features.

        The last row is all features. The score of a size that you pick from this table is too high. The
        models are fitted on first use, or on pickling, so the assessment holds on to the table.
        """
        return self.size_curve(self) if self.size_curve else None

    @cached_property
    def by_cost(self) -> pd.DataFrame | None:
        """With `feature_costs`, the same as `by_size` if every fold keeps its best subset within a cost."""
        return self.cost_curve(self) if self.cost_curve else None

    @property
    def by_fold(self) -> pd.DataFrame:
        """Each outer fold's scores. Under `time`, also when its rows begin and end, and the naive score."""
        scores = {
            "test_score": self.test_scores,
            "all_features": self.all_features_scores,
            "naive": self.naive_scores,
        }
        frame = pd.DataFrame({name: each for name, each in scores.items() if each is not None})
        return pd.concat([self.fold_times, frame], axis=1).rename_axis("fold")

    @property
    def naive_score(self) -> float | None:
        return None if self.naive_scores is None else float(self.naive_scores.mean())

    @property
    def p_value(self) -> float | None:
        """The chance of so good a score if the features said nothing of the target.

        It is at least 1 / (1 + n_permutations). A permutation whose score is undefined counts as better.
        """
        if self.permutation_scores is None:
            return None
        n_as_good = np.sum(~(self.permutation_scores < self.test_score - 1e-12 * abs(self.test_score)))
        return float((1 + n_as_good) / (1 + len(self.permutation_scores)))

    @property
    def search_score(self) -> float | None:
        """What the searches scored on the rows that guided them. It is no estimate of accuracy."""
        return None if self.search_scores is None else float(self.search_scores.mean())

    @property
    def selection_frequency(self) -> pd.Series:
        """The share of outer folds that chose each feature."""
        return pd.Series(self.masks.mean(axis=0), index=self.feature_names, name="selection_frequency")

    @property
    def stability(self) -> float:
        """The index of Nogueira, Sechidis and Brown (2018): 1 if all folds agree, 0 for random choices."""
        return stability_of(self.masks)

    @property
    def chance_stability(self) -> float:
        """What a ranking of the columns gets on pure noise, since folds share rows and with them their luck.

        A column is taken as chosen if a normal statistic is large. In two folds those correlate by `overlap`.
        """
        share = self.masks.mean()
        if len(self.masks) < 2 or not 0 < share < 1:
            return np.nan
        angle = np.arccos(np.clip(self.overlap, 0, 1)) / 2
        slopes = np.tan([angle, np.pi / 2 - angle])
        in_one_only = 4 * special.owens_t(special.ndtri(share / 2), slopes).sum() - share
        return float(1 - in_one_only / (share * (1 - share)))

    @property
    def verdict(self) -> str:
        """Whether selection helped, in a sentence. A gain is within the noise if its interval holds 0."""
        if self.naive_score is None or not self.naive_score > self.test_score:
            return self._against_all_features
        return (
            f"The model does worse than a naive forecast, {self.naive_forecast}. {self._against_all_features}"
        )

    @property
    def _against_all_features(self) -> str:
        gain, (low, high) = (self.test_scores - self.all_features_scores).mean(), self.gain_interval
        if np.isnan(self.all_features_scores).all():
            return "There is no score with all features to compare with."
        if np.isnan(gain):
            return "The score is undefined on some folds, so nothing can be said of the selection."
        if abs(gain) < 1e-12:
            return "Selection scores the same as all features."
        between = "folds" if len(self.test_scores) > 1 else "test rows"
        doubt = f", which is within the noise between {between}" if low < 0 < high else ""
        if np.isnan(low):
            doubt = ", but a single score cannot tell that from noise"
        return f"Selection scores {abs(gain):.2g} {'below' if gain < 0 else 'above'} all features{doubt}."

    def calibration(self, time: float) -> pd.DataFrame:
        """In survival: for groups of test rows of similar risk, the `predicted` risk and the `observed`.

        Parameters
        ----------
        time : float
            One of the `times` that `assess` was given.
        """
        if self.predictions is None or risk_column(time) not in self.predictions:
            raise ValueError(f"There are no risks at time {time:g}. Give it to assess among times.")
        ends, events, risks = (
            self.predictions[name].to_numpy() for name in ("target", "event", risk_column(time))
        )
        return calibration(ends, events, risks, time)

    def plot_frequency(self, ax: "Axes | None" = None) -> "Axes":
        """The share of outer folds that chose each feature.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure. They are returned.
        """
        return plots.frequency(self.selection_frequency, "outer folds", ax)

    def __getstate__(self) -> dict[str, object]:
        """Without the table."""
        return {
            "by_size": self.by_size,
            "by_cost": self.by_cost,
            **super().__getstate__(),
            "size_curve": None,
            "cost_curve": None,
        }

    def __repr__(self) -> str:
        lines = [f"  {label:<19}{value}" for label, value in self.facts().items()]
        if self.fold_times is not None:
            lines += [
                f"  {line}" for line in self.by_fold.to_string(index=False, float_format="%.3g").splitlines()
            ]
        doubts = [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join(
            [f"On unseen rows, {self.score_name} by {self.validation}:", *lines, self.verdict, *doubts]
        )

    @property
    def score_name(self) -> str:
        name = f"{self.scoring} of {self.model}" if self.model else self.scoring
        return name if self.pos_label is None else f"{name} (positive class {self.pos_label!r})"

    @property
    def p_value_text(self) -> str:
        assert self.permutation_scores is not None
        count = len(self.permutation_scores)
        source = (
            f"the least that {count} permutations can give"
            if self.p_value == 1 / (1 + count)
            else f"from {count} permutations"
        )
        return f"p = {self.p_value:.2g}, {source}"

    @property
    def all_features_interval(self) -> Interval:
        return self.sampling.interval(self.all_features_scores, self._replicates(0, 1))

    @property
    def sampling(self) -> Sampling:
        n_folds = len(self.test_scores) if self.jackknife is None else len(self.masks)
        ratio = self.test_ratio or 1 / max(1, n_folds - 1)
        return Sampling(1 + n_folds * ratio, self.scoring, self.n_trials, self.tail_loss)

    def _replicates(self, selected: int, everything: int) -> Float[np.ndarray, " blocks"] | None:
        if self.jackknife is None:
            return None
        weights = np.array([selected, everything])
        return weights[weights != 0] @ self.jackknife[weights != 0]

    def facts(self) -> dict[str, str]:
        """What `print` shows, by label."""
        facts = {
            "selected features": with_interval(self.test_score, self.interval),
            "all features": with_interval(self.all_features_score, self.all_features_interval),
            "gain": with_interval(self.test_score - self.all_features_score, self.gain_interval, "+"),
        }
        if np.isnan(self.all_features_scores).all():
            del facts["all features"], facts["gain"]
        if self.boosting_scores is not None:
            interval = self.sampling.interval(self.boosting_scores, None)
            facts["boosting on all"] = with_interval(self.boosting_scores.mean(), interval)
        if self.naive_score is not None:
            facts["naive forecast"] = f"{self.naive_score:.3g} ({self.naive_forecast})"
        if self.auroc_scores is not None:
            facts["AUROC"] = f"{self.auroc_scores.mean():.3f} (of the selected features, over all thresholds)"
        if self.permutation_scores is not None:
            chance = pd.Series(self.permutation_scores)
            facts["against chance"] = f"{self.p_value_text} (shuffled targets average {chance.mean():.3g})"
            if n_undefined := chance.isna().sum():
                facts["against chance"] += f"; {n_undefined} had no score, and count as better"
        facts["features kept"] = f"{self.masks.sum(axis=1).mean():.1f} of {len(self.feature_names)}"
        if n_empty := np.sum(~self.masks.any(axis=1)):
            facts["features kept"] += (
                f" (none in {n_empty} of {len(self.masks)} folds, which predict a constant)"
            )
        if len(self.masks) > 1 and self.masks.any():
            of_noise = (
                "" if np.isnan(self.chance_stability) else f"; noise: about {self.chance_stability:.2f}"
            )
            facts["stability"] = f"{self.stability:.2f} (1: every fold chose the same{of_noise})"
        if self.search_score is not None:
            is_comparable = self.is_searchs_model and self.search_scoring == self.scoring
            doubt = ", so too high" if is_comparable and self.search_score > self.test_score + 1e-6 else ""
            facts["search score"] = (
                f"{self.search_score:.4g} ({self.search_scoring} on rows that guided the search{doubt})"
            )
        if self.fallback:
            facts["search"] = f"{self.fallback}, in place of auto"
        return facts


def stability_of(masks: Bool[np.ndarray, "subsets d"]) -> float:
    if len(masks) < 2:
        return np.nan
    variance, share = masks.var(axis=0, ddof=1).mean(), masks.mean()
    return float(1 - variance / (share * (1 - share))) if variance else 1.0


def _deviation(scores: np.ndarray) -> float:
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan
