"""Rows of a file as --skip-rows spells them: 3 for the first three, or ranges such as 2-2,9-10."""

import re
from collections.abc import Iterable
from itertools import groupby


def parse_rows(text: str) -> int | list[int]:
    if text.isdecimal():
        return int(text)
    found = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part.strip()) for part in text.split(",")]
    ranges = [range(int(each[1]), int(each[2] or each[1]) + 1) if each else () for each in found]
    if not all(0 < len(each) < 10**7 for each in ranges):
        raise ValueError(f"--skip-rows takes a count, or ranges such as 2-2 or 1-3,5-5, not {text!r}.")
    return [row for each in ranges for row in each]


def format_rows(numbers: Iterable[int]) -> str:
    ordered = enumerate(sorted(set(numbers)))
    runs = [[number for _, number in run] for _, run in groupby(ordered, lambda pair: pair[1] - pair[0])]
    if len(runs) == 1 and runs[0][0] == 1:
        return str(runs[0][-1])
    return ",".join(f"{run[0]}-{run[-1]}" for run in runs)
