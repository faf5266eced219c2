"""`run_pyccea`: two TOML files and a table in, a subset and its score on the test rows out."""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from jaxfs._utils.seeds import Seed, resolve_seed
from jaxfs.data.splits import Rows
from jaxfs.driver.result import Result
from jaxfs.driver.search import search
from jaxfs.objectives.model_scorer import ModelScorer
from jaxfs.pyccea.config import ALGORITHM_KEYS, DATA_KEYS, Config, Source
from jaxfs.pyccea.method import in_the_files_terms, make_method
from jaxfs.pyccea.rows import Data, TableSource, load


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PyCCEAResult:
    """Fitness and scores are in PyCCEA's form: fitness is maximised, and a loss is positive."""

    fitness: float
    convergence_curve: Float[np.ndarray, " steps"]  # the best fitness so far, from the first population on
    scoring: str
    search_score: float  # on the rows that guided the search, so it flatters the subset
    test_score: float
    all_features_score: float  # on the test rows too
    train_rows: Rows  # positions in the table, once incomplete rows are dropped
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
    data_config, algorithm_config : path or dict
        PyCCEA's two TOML files, or their contents.
    algorithm : str
        "cceafs", "ccfsrfg1", "ccfsrfg2", "ccsufg", "ccfc", "ccilfg" or "ccpstfg".
    table : path, name or DataFrame
        Columns named `subset` and `fold` are never features. A name is one of scikit-learn's bundled
        tables, or one of PyCCEA's if that is installed.
    target : str, optional
        By default the column named label, target or class, else the last.
    random_state : int, optional
        Stands in for a `seed` that a file lacks.
    verbose : bool, optional
        Show a progress bar. By default, as `general.verbose` says.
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
            if keys := each.without_effect():
                warnings.warn(
                    f"{each.name}: these keys have no effect here: {', '.join(keys)}.", stacklevel=3
                )

    def run(self) -> PyCCEAResult:
        goal, (X, y, train, test, _) = self.goal, self.data
        test_scorer = ModelScorer(goal.objective, X, y)
        evaluator = goal.prepare(self.data, self.split_seed)
        try:
            result = search(evaluator, self.method, **self.options)
        except ValueError as error:
            raise in_the_files_terms(error, self._config) from None
        del evaluator  # a wide table's copies would otherwise stand beside the test model's
        masks = result.mask, np.ones_like(result.mask)
        scores = goal.score_unit * test_scorer.scores([(train, test)] * 2, masks, False)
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
