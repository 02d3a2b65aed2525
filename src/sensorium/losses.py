"""Losses, as pure functions from tensors of [batch] to a scalar."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


def policy_gradient(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """−mean(A · log π(a))."""
    return -(log_probs * advantages).mean()


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−mean(min(r·A, clamp(r, 1 − ε, 1 + ε)·A)), where r = π(a) / π_old(a)."""
    settled, costs = log_ratios.detach(), -advantages
    ratios = settled.exp()
    free = ratios * costs
    terms = free.maximum(ratios.clamp_(1 - clip, 1 + clip).mul_(costs))
    # A term's slope in log r is the term itself, or 0 where it is clipped. Giving it saves most of the backward pass.
    return terms.addcmul(log_ratios - settled, free.where(free == terms, 0)).mean()


def half_squared_error(predictions: Tensor, targets: Tensor) -> Tensor:
    """mean((prediction − target)²) / 2."""
    errors = predictions - targets
    return errors.dot(errors) / (2 * len(errors))


def weighted_huber(errors: Tensor, weights: Tensor | None, limit: float | None) -> Tensor:
    """mean(w · h(δ)), where h is δ²/2 up to |δ| = limit and goes on straight from there. Of any shape."""
    # Taken as constant, the slope gives the same gradient with far fewer steps in the backward pass.
    settled = errors.detach()
    slopes = settled if limit is None else settled.clamp(-limit, limit)
    return ((errors - slopes / 2) * (slopes if weights is None else slopes * weights)).mean()
