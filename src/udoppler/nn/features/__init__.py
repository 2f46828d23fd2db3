"""Features: from a window's samples to the image that a network sees."""

from udoppler.nn.features.base import Feature
from udoppler.nn.features.contrast import Contrast
from udoppler.nn.features.scalogram import Scalogram
from udoppler.nn.features.spectrogram import Spectrogram

FEATURES: dict[str, type[Feature]] = {
    "contrast": Contrast,
    "scalogram": Scalogram,
    "spectrogram": Spectrogram,
}
