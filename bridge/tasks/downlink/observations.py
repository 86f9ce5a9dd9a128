"""What a station observes: F features of each of its choices, so that one small network can score them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from v2xlab.bridge.contracts import Floats, Singles
from v2xlab.bridge.tasks.downlink.model import EPISODE_SLOTS, DownlinkView


def nothing(view: DownlinkView) -> Singles:
    """(W, A, 1) zeros, for agents that read the view."""
    return np.zeros((*view.present.shape[:2], 1), np.float32)


class Observer(ABC):
    """Builds (W, A, X, V + 1, F), with silence as each block's choice 0, or (W, A, V, X, F) for `per_vehicle`."""

    features: ClassVar[tuple[str, ...]]

    def __call__(self, view: DownlinkView) -> Singles:
        obs = self.by_block(view)
        return obs if view.settings.allocation == "per_rb" else np.ascontiguousarray(obs[:, :, :, 1:].swapaxes(2, 3))

    def prior_weights(self, view: DownlinkView) -> Floats:
        """(F,) what each feature adds to the logit of its choice, where exploration starts."""
        return np.zeros(len(self.features))

    @abstractmethod
    def by_block(self, view: DownlinkView) -> Singles: ...


class Paper(Observer):
    """The paper's Eq. 8."""

    features: ClassVar[tuple[str, ...]] = (
        "silence",
        "time_left",
        "last_chosen",
        "left",
        "unfinished",
        "interference",
        "mean_interference",
    )

    def by_block(self, view: DownlinkView) -> Singles:
        worlds, stations, vehicles, blocks = view.blocks.shape
        obs = np.zeros((worlds, stations, blocks, vehicles + 1, len(self.features)), np.float32)
        silence, links = obs[:, :, :, 0], obs[:, :, :, 1:].swapaxes(2, 3)
        obs[..., 1] = 1 - view.episode_slot / EPISODE_SLOTS
        silence[..., 0], silence[..., 2] = 1, ~view.blocks.any(axis=2)
        interference = np.log10((view.interference_mw / view.band.noise_mw).astype(np.float32)) / 2 - 1
        links[..., 2] = view.blocks
        links[..., 3] = view.left_bits[..., None] / view.settings.payload_bits
        links[..., 4] = view.unfinished[..., None]
        links[..., 5] = interference
        links[..., 6] = np.einsum("wavx->wav", interference)[..., None] / blocks
        return obs


class Gain(Paper):
    """The paper's, and each vehicle's mean SNR."""

    features = (*Paper.features, "mean_snr")

    def by_block(self, view: DownlinkView) -> Singles:
        obs = super().by_block(view)
        obs[:, :, :, 1:, -1] = ((np.log10(view.mean_snr.clip(1e-3)) / 2 - 2.2) * view.present)[:, :, None]
        return obs


def prior_weights(observer: Callable[[DownlinkView], Singles], view: DownlinkView, by_choice: bool) -> Floats | None:
    """(F,) for any observation that describes each choice. A user's has no prior."""
    if isinstance(observer, Observer):
        return observer.prior_weights(view)
    return np.zeros(observer(view).shape[-1]) if by_choice else None
