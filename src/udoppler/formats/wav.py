"""WAV and RF64, of any depth: I in the left channel and Q in the right, or one real channel."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import CHUNK_SAMPLES, Recording, iq_radar

# libsndfile reads a short file without complaint, and mentions it only in its log.
TRUNCATED = re.compile(r"^data : \d+ \(should be|frame count \d+ does not match value from 'ds64' chunk of [1-9]", re.M)


def channel_pairs(frames: Array) -> Array:
    """(frame, audio channel) to complex64 (sample, 1, pair). A last channel with no partner is real."""
    frames = np.pad(frames, [(0, 0), (0, 1)]) if frames.shape[1] % 2 else frames
    return frames.view(np.complex64)[:, None]


def read_wav(path: Path, settings: Settings) -> Recording:
    info = soundfile.info(path)
    if TRUNCATED.search(info.extra_info):
        raise InputError("it is truncated: its header claims more samples than it holds. Copy or record it again.")

    def chunks() -> Iterator[Array]:
        with soundfile.SoundFile(path) as file:
            while len(frames := file.read(CHUNK_SAMPLES, dtype="float32", always_2d=True)):
                yield channel_pairs(frames)

    radar = iq_radar(settings, info.samplerate, directionless=info.channels == 1, channels=(info.channels + 1) // 2)
    return Recording(radar, chunks(), f"{info.format} {info.subtype}")
