"""A rule for choosing among the subsets that a search saw, which holds for any other rows too."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from jaxfs.core.checks import check_count, check_number
from jaxfs.driver.result import Result

Rule = str | int | Mapping[str, float]


def check_rule(rule: Rule | None) -> None:
    match rule:
        case Integral():
            check_count("The size of the subset", rule)
        case {"size": size}:
            check_count("The size of the subset", size)
        case {"cost": cost}:
            check_number("The cost of the subset", cost, 0)
        case _ if rule is not None and not (isinstance(rule, str) and rule == "knee"):
            raise ValueError(f"choice takes 'knee', a size, {{'size': n}} or {{'cost': c}}, not {rule!r}.")


def chosen(result: Result, rule: Any) -> Result:
    check_rule(rule)
    match rule:
        case None:
            return result
        case "knee":
            return result.with_subset(result.pareto_front.knee())
        case {"cost": cost}:
            return result.with_subset(result.pareto_front.within(cost))
        case {"size": size}:
            result.front.best(size)  # which says so if there is none as small
            return result.with_subset(result.front[max(each for each in result.front if each <= size)])
    return result.with_subset(rule)


def rule_of(result: Result) -> Rule:
    """One that gives this result's subset."""
    if np.array_equal(result.mask, result.pareto_front.knee().mask):
        return "knee"
    is_on_front = any(np.array_equal(result.mask, each.mask) for each in result.pareto_front)
    return (
        {"cost": result.cost} if result.cost is not None and is_on_front else {"size": len(result.selected)}
    )
