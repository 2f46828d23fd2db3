"""The published system as one would first write it: NumPy a window at a time, and stock eager PyTorch."""

import numpy as np
import torch
from torch import nn

TAPER = np.hanning(128)[:, None]


class Windows(torch.utils.data.Dataset):
    """Every shift and flip of some consecutive segments, each transformed when it is asked for."""

    def __init__(self, iq, bins):
        self.iq, self.bins = iq, bins

    def __len__(self):
        return (len(self.iq) - 1) * 32 * 4

    def __getitem__(self, index):
        segment, shift, mirrored, backwards = np.unravel_index(index, (len(self.iq) - 1, 32, 2, 2))
        iq = np.hstack([self.iq[segment][:, shift:], self.iq[segment + 1][:, :shift]])
        bins = np.hstack([self.bins[segment][shift:], self.bins[segment + 1][:shift]]).astype(int)
        if mirrored:
            iq, bins = iq.conj(), (128 - bins) % 128
        if backwards:
            iq, bins = np.flip(iq).conj(), bins[::-1]
        image = np.log(np.abs(np.fft.fft((TAPER * iq)[1:-1], axis=0)))
        (marked,) = np.nonzero(bins < 126)
        image[bins[marked], marked] = image.max()
        return np.float32((image - image.mean()) / image.std())[None], 0


def scalogram(iq):
    import pywt

    return np.log(np.abs(pywt.cwt((TAPER * iq)[1:-1], np.arange(1, 9), "cgau1", axis=0)[0]))


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class TemporalBlock(nn.Module):
    def __init__(self, before, after, dilation):
        super().__init__()
        self.main = nn.Sequential()
        for width in (before, after):
            convolution = nn.Conv2d(width, after, 5, padding=(2, 4 * dilation), dilation=(1, dilation))
            chomp = Call(lambda maps: maps[..., : -4 * dilation].contiguous())
            self.main.extend([nn.utils.parametrizations.weight_norm(convolution), chomp, nn.ReLU(), nn.Dropout(0.2)])
        self.skip = nn.Identity() if before == after else nn.Conv2d(before, after, 1)

    def forward(self, maps):
        return (self.main(maps) + self.skip(maps)).relu()


def _alexnet(stages, *first):
    layers = nn.Sequential(*first)
    for *sizes, pooled in stages:
        layers.extend([nn.Conv2d(*sizes), nn.ReLU(), nn.MaxPool2d(3, 2, 1) if pooled else nn.Identity()])
    layers.extend([nn.AdaptiveAvgPool2d(6), nn.Flatten(), nn.Dropout(), nn.Linear(36 * sizes[1], 4096), nn.ReLU()])
    return layers.extend([nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU(), nn.Linear(4096, 1)])


def base_cnn():
    layers = [nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 32, 3), nn.ReLU(), nn.MaxPool2d(2)]
    dense = [nn.Linear(5760, 128), nn.ReLU(), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 1)]
    return nn.Sequential(*layers, nn.Flatten(), *dense)


def small_alexnet():
    sizes = [(1, 32, 7, 2), (32, 128, 5, 1), (128, 256, 3, 2), (256, 128, 3, 2), (128, 128, 3, 2)]
    return _alexnet([(*size, 2, True) for size in sizes])


def alexnet():
    stages = [(3, 64, 11, 4, 2, True), (64, 192, 5, 1, 2, True), (192, 384, 3, 1, 1, False)]
    stages += [(384, 256, 3, 1, 1, False), (256, 256, 3, 1, 1, True)]
    return _alexnet(stages, Call(lambda images: images.repeat(1, 3, 1, 1)))


def tcn():
    blocks = [TemporalBlock(*sizes) for sizes in [(1, 16, 1), (16, 32, 2), (32, 32, 4), (32, 64, 8)]]
    return nn.Sequential(*blocks, nn.Conv2d(64, 1, 1), nn.Dropout(0.2), nn.Flatten(), nn.Linear(126 * 32, 1))


NETWORKS = {"base-cnn": base_cnn, "small-alexnet": small_alexnet, "alexnet": alexnet, "tcn": tcn}
