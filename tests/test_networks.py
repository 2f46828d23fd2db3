import copy

import pytest
import safetensors.torch
import torch
from helpers import tone_folder
from torch import nn
from torch.nn import functional

import udoppler
from udoppler.nn.layers import describe_layers, parameter_count
from udoppler.nn.networks import NETWORKS
from udoppler.nn.networks.alexnet import AdaptivePool, GreyConv2d
from udoppler.nn.networks.base import Dropout
from udoppler.nn.networks.tcn import CausalConv2d, Tcn

SEGMENT = (1, 126, 32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("name", "count"), [("base-cnn", 746_369), ("small-alexnet", 36_505_793), ("alexnet", 57_007_937), ("tcn", 257_362)]
)
def test_published_parameter_counts(name, count):
    network = NETWORKS[name](SEGMENT, 1)
    assert parameter_count(network) == count
    assert describe_layers(network, SEGMENT).endswith(f"{count:,}")


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("shape", "outputs"), [(SEGMENT, 1), ((3, 24, 45), 6)])
def test_contract(name, shape, outputs):
    network, images = NETWORKS[name](shape, outputs), torch.randn(3, *shape)
    network(images).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    assert next(network.parameters()).grad.any()
    with torch.no_grad():
        logits = network.eval()(images)
        assert logits.shape == (3, outputs)
        torch.testing.assert_close(network(images[1:2]), logits[1:2], atol=1e-5, rtol=1e-3)
        for rows in (slice(3), slice(1)):
            torch.testing.assert_close(network.for_inference()(images[rows]), logits[rows], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("time", [0, 7, 16, 30])
def test_tcn_features_do_not_depend_on_later_input(time):
    network, images = Tcn(SEGMENT, 1).eval(), torch.randn(1, *SEGMENT)
    changed = images.clone()
    changed[..., time + 1 :] += 1
    before, after = network.blocks(images), network.blocks(changed)
    assert torch.equal(before[..., : time + 1], after[..., : time + 1])
    assert not torch.equal(before[..., time + 1], after[..., time + 1])
    assert "receptive field 121" in describe_layers(network, SEGMENT)


@pytest.mark.parametrize("dilation", [1, 4, 8, 16])
def test_causal_convolution_equals_padding_both_sides_and_cutting(dilation):
    layer, maps = CausalConv2d(3, 4, 5, dilation), torch.randn(2, 3, 9, 32)
    nn.init.normal_(layer.gain)
    weight = torch._weight_norm(layer.direction, layer.gain, 0)
    expected = functional.conv2d(maps, weight, layer.bias, 1, (2, 4 * dilation), (1, dilation))[..., :32]
    torch.testing.assert_close(layer(maps), expected)


def test_base_cnn_equals_bias_and_relu_before_the_pool():
    layers, images = NETWORKS["base-cnn"](SEGMENT, 1).convolutions, torch.randn(2, *SEGMENT)
    maps = images
    for convolution, activation in zip(layers[::3], layers[2::3], strict=True):
        bias = nn.init.normal_(activation.bias)
        maps = functional.max_pool2d(functional.conv2d(maps, convolution.weight, bias).relu(), 2)
    torch.testing.assert_close(layers(images), maps)


def test_alexnet_shortcuts_equal_the_plain_layers():
    grey, images = GreyConv2d(3, 4, 3), torch.randn(2, 1, 8, 8)
    plain = copy.deepcopy(grey)
    grey(images).square().sum().backward()
    nn.Conv2d.forward(plain, images.repeat(1, 3, 1, 1)).square().sum().backward()
    torch.testing.assert_close(grey.weight.grad, plain.weight.grad, atol=1e-4, rtol=1e-4)
    maps = torch.randn(2, 5, 4, 1)
    torch.testing.assert_close(AdaptivePool(4, 1)(maps), functional.adaptive_avg_pool2d(maps, 6).flatten(1))


def test_dropout_drops_its_share_and_keeps_the_mean():
    dropped = Dropout(0.2)(torch.ones(7, 11, 61, 63).to(memory_format=torch.channels_last))
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.004)
    assert dropped.max() == 1.25


def test_the_pretrained_recipe_starts_from_its_folder_and_does_not_need_it_again(tmp_path):
    source = NETWORKS["resnet18"]((3, 96, 96), 1000)
    assert parameter_count(source) == 11_689_512  # as published
    safetensors.torch.save_file(source.state_dict(), tmp_path / "model.safetensors")
    data, settings = tone_folder(tmp_path / "data", count=2), {"network.weights": str(tmp_path), "batch_size": 4}
    udoppler.train(data, "pretrained", steps=1, split="none", settings=settings).save(tmp_path / "model")
    (tmp_path / "model.safetensors").unlink()
    tuned = udoppler.load(tmp_path / "model").predictor.module.network
    torch.testing.assert_close(tuned.layer3[1].conv2.weight, source.layer3[1].conv2.weight, atol=2e-4, rtol=0)
    torch.testing.assert_close(tuned.conv1.weight.sum(1), source.conv1.weight.sum(1), atol=4e-4, rtol=0)
    with pytest.raises(udoppler.InputError, match=r"network\.weights"):
        udoppler.train(data, "pretrained", steps=1, settings=settings)
