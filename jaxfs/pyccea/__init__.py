"""Running the TOML files of PyCCEA 1.1.0."""

NAMES = ("cceafs", "ccfsrfg1", "ccfsrfg2", "ccsufg", "ccfc", "ccilfg", "ccpstfg")
