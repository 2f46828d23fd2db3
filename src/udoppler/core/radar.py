"""What is known of a radar."""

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
    def coherent_pulses(self) -> float:
        """How many pulses a body accelerating at 1 m/s² stays within one Doppler bin for."""
        duration_s = math.sqrt(self.wavelength_m / 2) if self.wavelength_m else 0.1
        return duration_s * self.pulse_rate_hz if self.pulse_rate_hz else 128

    @property
    def natural_burst(self) -> int:
        """Samples in a burst, unless a recipe or the length of the motion asks for another number."""
        if self.kind == "spectrogram":
            return 1
        return self.burst_pulses or int(min(max(2 ** round(math.log2(self.coherent_pulses)), 32), 1024))

    def speed_in_words(self, share: float) -> str:
        """A Doppler shift that is given as a share of the highest one."""
        if span_m_s := self.velocity_span_m_s:
            return f"{share * span_m_s / 2:.3g} m/s ({3.6 * share * span_m_s / 2:.3g} km/h)"
        return f"{share * self.pulse_rate_hz / 2:.4g} Hz" if self.pulse_rate_hz else f"{share:.0%} of the Doppler axis"

    def __str__(self) -> str:
        samples = "real signal" if self.directionless else "I/Q"
        return ", ".join([
            f"spectrogram of {self.doppler_bins} bins" if self.kind == "spectrogram" else samples,
            *([f"{self.gates} range gates"] if self.gates > 1 else []),
            *([f"{self.channels} channels"] if self.channels > 1 else []),
            f"pulse rate {self.pulse_rate_hz:g} Hz" if self.pulse_rate_hz else "pulse rate unknown",
            f"carrier {self.carrier_hz / 1e9:g} GHz" if self.carrier_hz else "carrier unknown",
        ])  # fmt: skip
