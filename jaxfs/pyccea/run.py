"""`run_pyccea`: two TOML files and a table in, a subset and its score on the test rows out."""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.data.aliases import Rows
from jaxfs.data.safeguards import Safeguards
from jaxfs.driver.result import Result
from jaxfs.driver.search import search
from jaxfs.migrations import Stored
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.pyccea.config import ALGORITHM_KEYS, DATA_KEYS, Config, Source
from jaxfs.pyccea.method import in_the_files_terms, make_method
from jaxfs.pyccea.rows import Data, TableSource, load


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PyCCEAResult(Stored):
    """What `run_pyccea` found. As in PyCCEA, fitness is maximised, and a loss is positive.

    Attributes
    ----------
    selected : list of str
        The names of the chosen features.
    mask : ndarray of bool, shape (n_features,)
        The same choice, in the table's own order.
    fitness : float
        PyCCEA's fitness of that subset.
    convergence_curve : ndarray of float
        The best fitness so far, from the first population on.
    scoring : str
        The file's `evaluation.eval_function`, which the three scores measure.
    search_score : float
        The subset's score on the rows that guided the search, which is optimistic.
    test_score : float
        Its score on the test rows.
    all_features_score : float
        The score of all features on the test rows.
    train_rows : ndarray of int
        The training rows' positions in the table, once incomplete rows are dropped.
    test_rows : ndarray of int
        Those of the test rows.
    split_seed : int
        The seed of the test rows and the folds.
    ignored_keys : list of str
        The files' keys that had no effect.
    search : Result
        The search itself, in jaxfs's terms: its fitness is minimised.

    Examples
    --------
    >>> import jaxfs
    >>> data = {"general": {"splitter_type": "leave_one_out"}, "splitter": {"test_ratio": 0.2}}
    >>> settings = {
    ...     "coevolution": dict(n_subcomps=2, subpop_sizes=[4], max_gen=2, max_gen_without_improvement=2),
    ...     "wrapper": dict(task="classification", model_type="k_nearest_neighbors"),
    ...     "evaluation": dict(eval_function="accuracy", weights=[0.9, 0.1]),
    ...     "optimizer": dict(method="DE", scaling_factor=0.5, crossover_probability=0.7),
    ... }
    >>> result = jaxfs.run_pyccea(data, settings, "cceafs", "iris", random_state=0, verbose=False)
    >>> len(result.train_rows), len(result.test_rows), result.mask.shape
    (120, 30, (4,))
    """

    fitness: float
    convergence_curve: Float[np.ndarray, " steps"]
    scoring: str
    search_score: float
    test_score: float
    all_features_score: float
    train_rows: Rows
    test_rows: Rows
    split_seed: int
    ignored_keys: list[str]
    search: Result

    @property
    def mask(self) -> Bool[np.ndarray, " d"]:
        """Over the table's features, in its own order."""
        return self.search.mask

    @property
    def selected(self) -> list[str]:
        return self.search.selected

    def __repr__(self) -> str:
        return (
            f"{self.search.algorithm} chose {self.mask.sum()} of {len(self.mask)} features, "
            f"with fitness {self.fitness:.6f}\n"
            f"{self.scoring} on {len(self.test_rows)} test rows that the search never saw:\n"
            f"  selected features  {self.test_score:.4f}\n"
            f"  all features       {self.all_features_score:.4f}\n"
            f"Search score, which is optimistic: {self.search_score:.4f}"
        )


def run_pyccea(
    data_config: Source,
    algorithm_config: Source,
    algorithm: str,
    table: TableSource,
    *,
    target: str | None = None,
    random_state: Seed = None,
    verbose: bool | None = None,
) -> PyCCEAResult:
    """Run a PyCCEA experiment. Keys that have no effect are named in a warning.

    Parameters
    ----------
    data_config : str, path or dict
        PyCCEA's TOML file on how to split and scale the table, or its contents.
    algorithm_config : str, path or dict
        Its TOML file on how to search, or its contents.
    algorithm : {"cceafs", "ccfsrfg1", "ccfsrfg2", "ccsufg", "ccfc", "ccilfg", "ccpstfg"}
        The co-evolutionary algorithm.
    table : str, path or DataFrame
        Columns named `subset` and `fold` are never features. A bare name is one of scikit-learn's bundled
        tables, or one of PyCCEA's if that is installed.
    target : str, optional
        By default the column named label, target or class, else the last.
    random_state : int, RandomState or Generator, optional
        Stands in for a `seed` that a file lacks.
    verbose : bool, optional
        Show a progress bar. By default, as `general.verbose` says.

    Returns
    -------
    PyCCEAResult
        The subset, its fitness, and its score on the test rows.

    Raises
    ------
    ValueError
        If a key is missing, misspelt or has a wrong value. The message names the key and its file.

    Notes
    -----
    A wrong or misspelt key is an error that names it and its file. A key without effect is named in a
    warning, and in `ignored_keys`. These never have one: `cache_size`, `use_subprocess`, `memory_profile`,
    `memory_log_every` and `max_best_context_vectors`. `result.search.front` has the best subset of each size.

    - `collaboration.method`: Is read: `best`, `random` or `elite`, with `sample_size`. PyCCEA gives CCFSRFG-2
      random partners whatever it says, so set `random` to match it.
    - `decomposition.binned`: Is new: `false` gives CCSUFG the raw values, as in PyCCEA.
    - `decomposition.max_n_clusters`, `max_n_pls_components`: Exclude their own value, as in PyCCEA;
      `ccpstfg`'s settings include it.
    - `optimizer.method`: Is read: `GA` or `DE`, with `encoding` = `heaviside` or `angle_modulation`.
    - `evaluation.fitness_function`: Is read: `penalty` or `distance`.
    - `general.splitter_type`: May be `hold_out`, which holds out `test_ratio`, or 20%, of the training rows.
      It overrides `eval_mode`.
    - `wrapper.model_type`: May be `k_nearest_neighbors` in regression too.
    - `evaluation.n_workers`: Processes for scikit-learn's models. k-NN always uses every core, and float32.
    - `[preprocessing]`, `elite_size`: May be left out.

    What differs from PyCCEA 1.1.0:

    - The result has your column names in your order, and a score on the test rows. Your table is left as it
      was.
    - `max_gen` cycles are run, not one more, and the curve includes the last.
    - Scores are not rounded to four decimals. The empty subset never wins. Leave-one-out pools its
      predictions, and for k-NN scales once, on all training rows.
    - Text is nominal, labels may be of any type, and without `drop_na` a missing value takes the median. Of
      two classes the positive one is 1, or if neither is 1, the larger.
    - The distance fitness uses the subset's own columns, on all training rows.
    - A tournament's winner is the parent even among equals. A DE trial must match its target to replace it,
      and angle modulation's genes run from -1 to 1.
    - CCFSRFG-2's bits follow their features when the groups are redrawn.
    - CCSUFG puts numbers in ten bins first, so its filter may drop more. CCILFG always has three groups, less
      any that are empty.
    - CCPSTFG takes a regression target as one column, and gives every group enough individuals to breed.

    Examples
    --------
    >>> import jaxfs
    >>> data = {"general": {"splitter_type": "leave_one_out"}, "splitter": {"test_ratio": 0.2}}
    >>> settings = {
    ...     "coevolution": dict(n_subcomps=2, subpop_sizes=[4], max_gen=2, max_gen_without_improvement=2),
    ...     "wrapper": dict(task="classification", model_type="k_nearest_neighbors"),
    ...     "evaluation": dict(eval_function="accuracy", weights=[0.9, 0.1]),
    ...     "optimizer": dict(method="DE", scaling_factor=0.5, crossover_probability=0.7),
    ... }
    >>> result = jaxfs.run_pyccea(data, settings, "cceafs", "iris", random_state=0, verbose=False)
    >>> result.scoring, result.ignored_keys, result.test_score > 0.5
    ('accuracy', [], True)
    """
    return Experiment(data_config, algorithm_config, algorithm, table, target, random_state, verbose).run()


class Experiment:
    """The files and the table, read and checked."""

    def __init__(
        self,
        data_source: Source,
        algorithm_source: Source,
        algorithm: str,
        table: TableSource,
        target: str | None = None,
        random_state: Seed = None,
        verbose: bool | None = None,
        encoding: str = "utf-8-sig",
    ) -> None:
        from jaxfs.pyccea.objective import make_goal  # which imports all the models

        data_config = Config(data_source, "data", DATA_KEYS)
        self._config = config = Config(algorithm_source, "algorithm", ALGORITHM_KEYS)
        self.method, seed = make_method(algorithm, config), resolve_seed(random_state)
        self.split_seed = data_config("general.seed", seed)
        verbose_in_file = data_config("general.verbose", True)
        self.options = {
            "patience": config("coevolution.max_gen_without_improvement"),
            "random_state": config("coevolution.seed", seed),
            "verbose": verbose_in_file if verbose is None else verbose,
        }
        self.data: Data = load(table, target, encoding, data_config, config("wrapper.task"), self.split_seed)
        self.goal = make_goal(self.data, data_config, config)
        self.ignored_keys = data_config.without_effect() + config.without_effect()
        for each in (data_config, config):
            if keys := ", ".join(each.without_effect()):
                warnings.warn(f"{each.name}: these keys have no effect here: {keys}.", stacklevel=3)

    def run(self) -> PyCCEAResult:
        goal, (X, y, train, test, _) = self.goal, self.data
        test_scorer = ModelScorer(
            goal.objective.dataset(X, y, None, None, None, Safeguards(acts=False)),
            goal.objective,
            goal.objective.scoring,
            goal.objective.pos_label,
        )
        evaluator = goal.prepare(self.data, self.split_seed)
        try:
            result = search(evaluator, self.method, **self.options)
        except ValueError as error:
            raise in_the_files_terms(error, self._config) from None
        del evaluator  # a wide table's copies would otherwise stand beside the test model's
        masks = result.mask, np.ones_like(result.mask)
        scores = goal.score_unit * np.concatenate(
            [test_scorer.fold_scores([(train, test)], mask, False) for mask in masks]
        )
        assert result.search_score is not None
        return PyCCEAResult(
            fitness=goal.fitness(result.fitness),
            convergence_curve=goal.fitness(result.history),
            scoring=self._config("evaluation.eval_function"),
            search_score=goal.score_unit * result.search_score,
            test_score=float(scores[0]),
            all_features_score=float(scores[1]),
            train_rows=train,
            test_rows=test,
            split_seed=self.split_seed,
            ignored_keys=self.ignored_keys,
            search=result,
        )
