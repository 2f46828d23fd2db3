"""WAV and RF64, of any depth: I in the left channel and Q in the right, or one real channel."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar, pairs_to_complex, pick_channel

# libsndfile reads a short file without complaint, and mentions it only in its log.
TRUNCATED = re.compile(r"^data : \d+ \(should be|frame count \d+ does not match value from 'ds64' chunk of [1-9]", re.M)


def channel_pair(frames: Array, pair: int) -> Array:
    """(frame, channel) to complex64. A last channel with no partner is real."""
    both = frames[:, 2 * pair : 2 * pair + 2]
    return pairs_to_complex(both) if both.shape[1] == 2 else both[:, 0].astype(np.complex64)


def read_wav(path: Path, settings: Settings) -> Recording:
    notices: list[str] = []
    with soundfile.SoundFile(path) as file:
        if TRUNCATED.search(file.extra_info):
            raise InputError("it is truncated: its header claims more samples than it holds. Copy or record it again.")
        pair, rate_hz = pick_channel((file.channels + 1) // 2, settings, notices), file.samplerate
        blocks = (channel_pair(block, pair) for block in file.blocks(1 << 12, dtype="float32", always_2d=True))
        real = file.channels == 2 * pair + 1 or all(np.array_equal(block.real, block.imag) for block in blocks)

    def chunks() -> Iterator[Array]:
        with soundfile.SoundFile(path) as file:
            while len(frames := file.read(CHUNK_SAMPLES, dtype="float32", always_2d=True)):
                samples = channel_pair(frames, pair)
                yield samples.real.astype(np.complex64) if real else samples

    return Recording(iq_radar(settings, rate_hz, directionless=real), chunks(), notices=notices)
