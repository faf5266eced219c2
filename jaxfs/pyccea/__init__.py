"""Running the TOML files of PyCCEA 1.1.0."""
