"""A whole batched objective, as one would add it: the class with the nearest mean, or a line for a number."""

from dataclasses import dataclass

import jax.numpy as jnp

from jaxfs.objectives.array_model import ArrayModel
from jaxfs.objectives.batched_objective import BatchedObjective


@dataclass(eq=False, repr=False)
class Centroids(ArrayModel):
    sharpness: float = 10.0

    def train(self, x, y, weight):
        if self.task == "classification":
            members = y * weight[:, None]
            self.centres_ = members.T @ x / jnp.maximum(members.sum(axis=0), 1e-9)[:, None]
        else:
            self.centres_, self.level_ = weight @ x / weight.sum(), weight @ y / weight.sum()
            weighted = (x - self.centres_).T * weight
            gram = weighted @ (x - self.centres_) + jnp.eye(x.shape[1]) / self.sharpness
            self.slopes_ = jnp.linalg.solve(gram, weighted @ y)

    def outputs(self, x):
        if self.task == "classification":
            return -self.sharpness * ((x[:, None] - self.centres_) ** 2).sum(axis=2)
        return self.level_ + (x - self.centres_) @ self.slopes_


@dataclass(eq=False, repr=False)
class NearestCentroid(BatchedObjective):
    sharpness: float = 10.0
    cv: object = 5
    scoring: str | None = None

    def learner(self, task):
        return Centroids(task, self.sharpness)
