"""What is known of a radar, and how its samples are cut into windows."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

LIGHT_SPEED_M_S = 299_792_458.0
MAX_SIGNALS = 1024  # gates times channels
MAX_DOPPLER_BINS = 4096
SILENCE_DB = -300.0  # a spectrogram's value where it holds no power at all

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Record(BaseModel):
    """An immutable, validated record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Radar(Record):
    """The axes of a set of samples. `None` means unknown.

    A sample is complex64 (gate, channel) for `iq`, and float32 dB (gate, channel, Doppler), zero Doppler first,
    for `spectrogram`. A gate is a range; a channel is a receiver, or one of several maps.
    """

    kind: Literal["iq", "spectrogram"] = "iq"
    pulse_rate_hz: Positive | None = None
    carrier_hz: Positive | None = None
    directionless: bool = False  # one real channel: approaching and receding look alike
    gates: int = Field(default=1, ge=1, le=MAX_SIGNALS)
    channels: int = Field(default=1, ge=1, le=MAX_SIGNALS)
    gates_add_up: bool = False  # neighbouring gates share a target's phase, as those of an FMCW cube do
    doppler_bins: int | None = Field(default=None, ge=1, le=MAX_DOPPLER_BINS)  # spectrograms only
    burst_pulses: int | None = Field(default=None, ge=1)  # set where pulses are coherent only within a burst
    burst_period_s: Positive | None = None  # from one column, or one such burst, to the next
    segment_bursts: int | None = None  # set where the data comes cut into segments that are scored one by one

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return (self.gates, self.channels, *([self.doppler_bins or 0] if self.kind == "spectrogram" else []))

    @property
    def wavelength_m(self) -> float | None:
        return LIGHT_SPEED_M_S / self.carrier_hz if self.carrier_hz else None

    @property
    def velocity_span_m_s(self) -> float | None:
        """The width of the whole Doppler axis."""
        return self.wavelength_m * self.pulse_rate_hz / 2 if self.wavelength_m and self.pulse_rate_hz else None

    @property
    def samples_per_s(self) -> float | None:
        """Stored samples for each second of the recording, gaps included."""
        if self.burst_period_s:
            return (self.burst_pulses or 1) / self.burst_period_s
        return self.pulse_rate_hz if self.kind == "iq" else None

    @property
    def natural_burst(self) -> int:
        """Samples in a burst: about as long as a body accelerating at 1 m/s² stays within one Doppler bin."""
        if self.kind == "spectrogram":
            return 1
        if self.burst_pulses or not self.pulse_rate_hz:
            return self.burst_pulses or 128
        duration_s = math.sqrt(self.wavelength_m / 2) if self.wavelength_m else 0.1
        return int(min(max(2 ** round(math.log2(duration_s * self.pulse_rate_hz)), 32), 512))

    def __str__(self) -> str:
        samples = "real signal" if self.directionless else "I/Q"
        return ", ".join([
            f"spectrogram of {self.doppler_bins} bins" if self.kind == "spectrogram" else samples,
            *([f"{self.gates} range gates"] if self.gates > 1 else []),
            *([f"{self.channels} channels"] if self.channels > 1 else []),
            f"pulse rate {self.pulse_rate_hz:g} Hz" if self.pulse_rate_hz else "pulse rate unknown",
            f"carrier {self.carrier_hz / 1e9:g} GHz" if self.carrier_hz else "carrier unknown",
        ])  # fmt: skip


class Framing(Record):
    """A window is `window_bursts` bursts, end to end, of `burst_samples` each (1 for spectrograms)."""

    burst_samples: int = Field(ge=1, le=4096)
    window_bursts: int = Field(ge=8, le=2048)

    @property
    def window_samples(self) -> int:
        return self.burst_samples * self.window_bursts

    def burst_s(self, radar: Radar) -> float | None:
        return self.burst_samples / radar.samples_per_s if radar.samples_per_s else None

    def describe(self, radar: Radar) -> str:
        unit = "columns" if radar.kind == "spectrogram" else f"bursts of {self.burst_samples} pulses"
        burst_s = self.burst_s(radar)
        return f"{self.window_bursts} {unit}" + (f" ({burst_s * self.window_bursts:.3g} s)" if burst_s else "")
