"""A network of your own, on simulated data: in udoppler's training loop, and then in yours.

python examples/own_network.py OUT_FOLDER
"""

import itertools
import sys
from pathlib import Path

import torch
from torch import nn

import udoppler


def tiny_network(image_shape, outputs):
    """`image_shape` is (channel, Doppler, time)."""
    layers = [nn.Conv2d(image_shape[0], 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, outputs))


out = Path(sys.argv[1])
tracks = udoppler.read(udoppler.simulate(out / "simulated", sites=4))

udoppler.train(tracks, network=tiny_network, steps=200).save(out / "model")
print(udoppler.load(out / "model", network=tiny_network))

training, validation = udoppler.split(tracks)
ordered = udoppler.OrderedBatches(validation, like=training)
torch.manual_seed(0)
network = tiny_network(next(iter(ordered))[0].shape[1:], len(training.classes))
optimizer = torch.optim.Adam(network.parameters(), 3e-3)
for images, labels in itertools.islice(udoppler.batches(training), 200):
    optimizer.zero_grad()
    nn.functional.cross_entropy(network(images), labels).backward()
    optimizer.step()
with torch.no_grad():
    probabilities = torch.cat([network(images).softmax(1) for images, _ in ordered])
print(f"Own loop, at a held-out simulated site: AUC {udoppler.evaluate(probabilities, ordered)['auc']:.3f}")
