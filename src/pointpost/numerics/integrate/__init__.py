"""Integrate continuous latent variables, and sum discrete ones, out of a density."""


class Intractable(Exception):
    """The latent variables cannot be removed. The message says why."""
