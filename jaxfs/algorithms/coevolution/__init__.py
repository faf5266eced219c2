"""Cooperative co-evolution, as in PyCCEA: one cycle, and seven ways to group the features.

`population_size` is each group's, so a cycle of s groups costs s N evaluations. A search ends at
`max_generations` or `max_evaluations`, or after 100 cycles if neither is set; each gives the `stop_reason`
`max_evaluations`. `patience` stops it on stagnation. The defaults are PyCCEA's. On a wide table its mutation
rate holds subsets near half of the features, so lower it.

Your own groups replace the decomposition: `cceafs(subcomponents=[["age", "sex"], ["gene1", "gene2"]])`. A
column that is in none is never chosen, and a warning says so. No decomposition splits a feature group or
drops a kept column. Empty groups are left out. A decomposition sees all the rows that the search does, and
`max_time` does not shorten it. On 100,000 columns, those of `ccilfg` and `ccpstfg` are slow.

The settings of `ccpstfg`, with their defaults:

- `n_components`, `max_components`: Tuned, 29. PLS components: the knee of the model's validation score.
- `drop`, `max_removal_quantile`, `removal_quantile_step`: True, 0.95, 0.05. The quantiles of importance that
  are tried.
- `grouping`: `"ward"`. Or `"k_means"`; or the ranking, cut (`"elitist"`) or dealt (`"distributed"`). Ward's
  tree is grown on at most 10,000 features, and the rest join their nearest.
- `n_subcomponents`, `max_subcomponents`: Tuned, 9. Clusters: the best silhouette. A ranking needs a number.
- `allocate`: True. Share the individuals among the groups by importance.

The settings that all share:

- `subpopulation_sizes`: One for each group, or one for all.
- `partner`: `"best"`. Or `"random"`, or `"elite"`: one of the `partner_pool` (3) fittest.
- `optimizer`: `"ga"`. Generational. `"steady_state"` replaces the two worst. `"de"` has a gene for each
  feature, and `"de_angle"` four for each group. DE scores target and trial with the same partners, so a cycle
  costs twice as much.
- `elite_size`, `tournament_size`, `crossover_rate`, `mutation_rate`: 1, 1, 1.0, 0.05. For the GA.
- `scaling`, `crossover_probability`: 0.8, 0.9. DE's F and CR.

On a CPU, the k-NN evaluator measures each distinct part of a cycle's masks once, over its own group's
columns, and adds the parts up. It does so from 64 columns a group on; on a narrower table the search for
neighbours is most of the cost. That rounds differently, so the best subsets are scored again by the evaluator
itself, but `history` and the rest of the front are not.
"""
