"""The gallery. Each function takes data and priors, has defaults for both, and returns a model."""

from collections.abc import Callable

import pymc as pm

from .elementary import bivariate_gaussian, coin, gaussian, gaussian_mean, mixture
from .hierarchical import eight_schools, random_slopes
from .regression import polynomial, separation

GALLERY: dict[str, Callable[..., pm.Model]] = {
    "coin": coin,
    "gaussian_mean": gaussian_mean,
    "gaussian": gaussian,
    "bivariate_gaussian": bivariate_gaussian,
    "polynomial": polynomial,
    "eight_schools": eight_schools,
    "separation": separation,
    "random_slopes": random_slopes,
    "mixture": mixture,
}

__all__ = [
    "GALLERY",
    "bivariate_gaussian",
    "coin",
    "eight_schools",
    "gaussian",
    "gaussian_mean",
    "mixture",
    "polynomial",
    "random_slopes",
    "separation",
]
