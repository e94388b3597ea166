"""Entropy, cross-entropy and Kullback-Leibler divergence, in bits."""

from pointpost.numerics.information import cross_entropy, entropy, kl_divergence

__all__ = ["cross_entropy", "entropy", "kl_divergence"]
