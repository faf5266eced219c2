"""Measurements. Each script runs from the checkout, and writes JSON with `--json FILE`."""
