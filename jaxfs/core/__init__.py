"""The algorithm and evaluator protocols, and the step functions. Pure JAX: no clock, file, frame or print."""
