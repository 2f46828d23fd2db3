"""Trains a small network with no dropout or batch statistics, alone or under torchrun."""

import sys

from torch import nn

import udoppler

data, out, batch_size = sys.argv[1:]


def network(shape, outputs):
    return nn.Sequential(nn.Conv2d(1, 2, 5, 4), nn.Tanh(), nn.Flatten(), nn.LazyLinear(outputs))


if __name__ == "__main__":
    udoppler.train(
        data,
        "alexnet",
        network=network,
        steps=3,
        settings={"batch_size": int(batch_size), "precision": "fp32"},
        out=out,
    )
