"""The base of any algorithm that trains stacked networks, and the rollout that it learns from."""

from coadapt.core.extras import require_extra

require_extra("torch", "torch")

from coadapt.training.networks.rollout import Rollout
from coadapt.training.networks.trainer import NetworkTrainer

__all__ = ["NetworkTrainer", "Rollout"]
