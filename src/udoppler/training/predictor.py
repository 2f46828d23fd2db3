"""A torch module as a `Predictor`, and its weights as bytes."""

import safetensors
import safetensors.torch
import torch
from torch import nn

from udoppler.core.arrays import Array
from udoppler.core.card import Card
from udoppler.core.errors import InputError
from udoppler.nn.classifier import build_module, for_inference
from udoppler.nn.own import OwnNetworks
from udoppler.training.checkpoint import flat_copies
from udoppler.training.hardware import Device, choose_device


class TorchPredictor:
    def __init__(self, module: nn.Module, device: Device = None) -> None:
        self.device = choose_device(device)
        self.module = module.to(self.device)
        self.fast = for_inference(self.module)

    @classmethod
    def from_bytes(cls, weights: bytes, card: Card, own: OwnNetworks, source: object, device: Device) -> TorchPredictor:
        with torch.random.fork_rng([]):
            module = build_module(card.blueprint, card.front_end, len(card.classes), own)
        try:
            module.load_state_dict(safetensors.torch.load(weights))
        except (RuntimeError, safetensors.SafetensorError) as error:
            cure = (
                "Pass the network that it was trained with, or a list for an ensemble."
                if own
                else "Restore it, or train again."
            )
            raise InputError(f"{source} does not fit the model's network. {cure}") from error
        return cls(module.eval(), device)

    def to_bytes(self) -> bytes:
        return safetensors.torch.save(flat_copies(self.module.state_dict()))

    @torch.inference_mode()
    def __call__(self, samples: Array, body_bins: Array) -> tuple[Array, Array]:
        outputs = self.fast(
            torch.as_tensor(samples, device=self.device), torch.as_tensor(body_bins, device=self.device)
        )
        return outputs[0].cpu().numpy(), outputs[1].cpu().numpy()
