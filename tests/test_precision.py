"""Mixed precision. A processor without bfloat16 emulates it, so these run anywhere."""

import pytest
import torch
from helpers import tone_folder
from torch import nn

import udoppler
from udoppler.core.front_end import Framing, FrontEnd
from udoppler.core.radar import Radar
from udoppler.core.recipe import load_recipe
from udoppler.nn.networks import NETWORKS
from udoppler.training import step
from udoppler.training.processes import Processes
from udoppler.workflows.layers import untrained


def gradient(network, precision):
    torch.manual_seed(0)
    recipe = load_recipe("base-cnn", {"network": network, "precision": precision})
    classifier = untrained(recipe, 2, FrontEnd(radar=Radar(), framing=Framing(burst_samples=32, window_bursts=16)))
    stepper = step.Stepper(classifier.eval(), Processes(torch.device("cpu")))
    stepper.backward(torch.randn(4, *classifier.image_shape), torch.ones(4, dtype=torch.long))
    return torch.cat([parameter.grad.flatten() for parameter in classifier.network.parameters()])


@pytest.mark.parametrize("network", NETWORKS)
def test_bfloat16_only_rounds_the_gradient(monkeypatch, network):
    monkeypatch.setattr(step, "has_bf16", lambda device: True)
    exact, rounded = gradient(network, "fp32"), gradient(network, "auto")
    assert 0 < (rounded - exact).norm() / exact.norm() < 0.08


@pytest.mark.parametrize(
    ("precision", "is_native", "expected"),
    [("auto", True, torch.float32), ("bf16", True, torch.bfloat16), ("bf16", False, torch.float32)],
)
def test_own_network_gets_bfloat16_only_on_request(monkeypatch, tmp_path, precision, is_native, expected):
    monkeypatch.setattr(step, "has_bf16", lambda device: is_native)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")  # another library's switch is not ours
    seen = set()

    def network(shape, outputs):
        layers = nn.Sequential(nn.Flatten(), nn.LazyLinear(outputs))
        layers.register_forward_hook(lambda module, _, logits: seen.add(logits.dtype) if module.training else None)
        return layers

    settings = {"precision": precision}
    udoppler.train(tone_folder(tmp_path), "base-cnn", network=network, steps=2, split="none", settings=settings)
    assert seen == {expected}
