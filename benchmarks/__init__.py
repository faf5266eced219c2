"""Measurements, run from the checkout as `python -m benchmarks NAME [flags]`.

A benchmark is a module in one of the folders that defines `run(arguments)`, which returns its tables by name.
The first line of its docstring is its purpose. It may also define `add_flags(parser)`.
"""
