"""The host side of a search: options, loops, time limits, the score cache, checkpoints and `Result`."""
