"""The front end: the fitted, stored record of how recordings become the images that a network sees."""

import math
from typing import Any, Self

from pydantic import Field, model_validator

from udoppler.core.radar import Radar, Record
from udoppler.core.settings import Settings

MAX_BURST_SAMPLES, MIN_WINDOW_BURSTS, MAX_WINDOW_BURSTS = 4096, 8, 2048
MAX_WINDOW_VALUES = 1 << 28  # 1 GiB as float32
BATCH_VALUES, BATCH_WINDOWS = 1 << 24, 64

ImageOptions = dict[str, Any]  # a feature's `name`, and its options


class Framing(Record):
    """A window is `window_bursts` bursts end to end. A burst is `burst_samples` pulses, or columns to average."""

    burst_samples: int = Field(ge=1, le=MAX_BURST_SAMPLES)
    window_bursts: int = Field(ge=MIN_WINDOW_BURSTS, le=MAX_WINDOW_BURSTS)
    centres_short_rows: bool = True  # amid their recording. Otherwise they are continued by their reflection
    blanks_dropouts: bool = True  # in files too, as in a stream

    @property
    def window_samples(self) -> int:
        return self.burst_samples * self.window_bursts

    def burst_s(self, radar: Radar) -> float | None:
        return self.burst_samples / radar.samples_per_s if radar.samples_per_s else None

    def input_shape(self, radar: Radar) -> tuple[int, ...]:
        """One window as a predictor takes it. A gate or channel axis is there only where there are several."""
        signals = [size for size in (radar.gates, radar.channels) if size > 1]
        if radar.kind == "iq":
            return self.window_bursts, self.burst_samples, *signals, 2
        return self.window_samples, *signals, radar.doppler_bins or 0

    def batch_windows(self, radar: Radar) -> int:
        """How many windows to score at once, in bounded memory."""
        return min(max(BATCH_VALUES // math.prod(self.input_shape(radar)), 1), BATCH_WINDOWS)

    def describe(self, radar: Radar) -> str:
        parts = f"{self.window_bursts} bursts of {self.burst_samples} pulses"
        if radar.kind == "spectrogram":
            parts = f"{self.window_samples} columns"
        burst_s = self.burst_s(radar)
        return parts + (f" ({burst_s * self.window_bursts:.3g} s)" if burst_s else "")


class FrontEnd(Record):
    """`radar` has the axes that samples are brought to. `images` has one entry for each unlike network."""

    reading: Settings = Field(default_factory=Settings)
    radar: Radar
    sharp_filter: bool = True  # of the resampler
    band_share: float = Field(default=1.0, gt=0, le=1)  # of the highest Doppler shift: as far as the motion reached
    framing: Framing
    images: tuple[ImageOptions, ...] = ()
    reasons: dict[str, str] = Field(default={})  # the measurement behind `speeds`, `window` and `image`

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if not 0 < math.prod(self.framing.input_shape(self.radar)) <= MAX_WINDOW_VALUES:
            raise ValueError(f"a window must hold from 1 to {MAX_WINDOW_VALUES:,} values")
        return self

    @property
    def burst_s(self) -> float | None:
        return self.framing.burst_s(self.radar)

    def facts(self) -> dict[str, str]:
        """What the network sees and why, in plain words."""
        radar = self.radar
        ways = "with no direction" if radar.directionless else "both ways"
        speeds = f"up to {radar.speed_in_words(self.band_share)}, {ways}"
        if self.band_share < 1:
            speeds += f", and coarsely up to {radar.speed_in_words(1)}"
        facts = {"speeds": speeds, "channels": self._channels_in_words(), "window": self.framing.describe(radar)}
        if self.images:
            facts["image"] = "; ".join(dict.fromkeys(map(image_in_words, self.images)))
        return {key: text + (f": {self.reasons[key]}" if key in self.reasons else "") for key, text in facts.items()}

    def _channels_in_words(self) -> str:
        radar, parts = self.radar, []
        if radar.gates > 1:
            parts.append(f"{radar.gates} range gates, as their power and where in range it lies")
        if radar.channels > 1:
            are = "receivers, as their power and the phases between them" if radar.kind == "iq" else "maps"
            parts.append(f"{radar.channels} {are}")
        return "; ".join(parts) or "one"


def image_in_words(image: ImageOptions) -> str:
    if image["name"] != "contrast":
        return f"the published {image['name']}"
    if image.get("follow_body"):
        return "power over the clutter, centred on the body"
    level = "over the noise" if image.get("level") is None else "at its absolute level, so keep the receiver's gain"
    return f"power {level}, centred on zero Doppler"
