"""dataset.toml: what the files cannot say about themselves."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from udoppler.core.errors import InputError, invalid
from udoppler.core.radar import Positive, Record
from udoppler.core.recipe import read_toml

FILE_NAME = "dataset.toml"
LOWEST_CARRIER_HZ = 1e6  # a lower one was typed in GHz or MHz
ABOUT_LABELS = {"symmetric", "background", "folders"}  # these keys change no sample
SAY_ONE_THING = [{"range_gates", "range_m"}, {"duration_s", "column_rate_hz"}, {"max_speed_m_s", "decimation"}]

Count = Annotated[int, Field(ge=1, le=1 << 20)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Axis = Literal["time", "doppler", "range", "iq", "channel", "burst", "pulse", "frame", "chirp", "rx", "tx", "sample"]


class Settings(Record):
    """docs/formats.md describes each key.

    A value is either stated for the data, and then a file must agree with it, or a fallback, which yields to the file.
    """

    kind: Literal["iq", "spectrogram", "fmcw"] | None = None
    format: Literal["cf32", "ci16", "ci8", "cu8", "s16", "dca1000", "glasgow"] | None = None
    pulse_rate_hz: Positive | None = None
    carrier_hz: Positive | None = None
    tuned_hz: Positive | None = None
    symmetric: bool = False
    background: str | None = None
    folders: tuple[str, ...] | None = None
    variable: str | None = None
    axes: tuple[Axis, ...] | None = None
    columns: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] | None = None
    channel: int | None = Field(default=None, ge=0)
    swap_iq: bool | None = None
    real: bool | None = None
    max_speed_m_s: Positive | None = None
    decimation: Count | None = None
    scale: Literal["db", "linear", "power"] | None = None
    zero_doppler: Literal["first", "centre"] | None = None
    colours: str | None = None
    duration_s: Positive | None = None
    column_rate_hz: Positive | None = None
    lanes: Literal[2, 4] | None = None
    adc_bits: Literal[12, 14, 16] | None = None
    samples_per_chirp: Count | None = None
    receivers: Count | None = None
    transmitters: Count | None = None
    chirps_per_frame: Count | None = None
    frame_period_s: Positive | None = None
    bandwidth_hz: Positive | None = None
    range_m: tuple[Finite, Finite] | None = None
    range_gates: tuple[int, int] | None = None
    sum_gates: bool | None = None

    @field_validator("kind", "format", "scale", "zero_doppler", "axes", "colours", "folders", mode="before")
    @classmethod
    def _as_people_type_it(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._as_people_type_it(item) for item in value]
        if not isinstance(value, str):
            return value
        word = value.strip().lower()
        return "centre" if word.startswith("cent") else "ci8" if word == "cs8" else word

    @field_validator("carrier_hz", "tuned_hz")
    @classmethod
    def _in_hertz(cls, value: float | None) -> float | None:
        if value and value < LOWEST_CARRIER_HZ:
            raise ValueError("give it in Hz, as in 24e9")
        return value

    @classmethod
    def of(cls, values: Mapping[str, Any], source: object) -> Settings:
        """Validated, with an error that names `source`."""
        try:
            return cls.model_validate({key.lower(): value for key, value in values.items()})
        except ValidationError as error:
            raise invalid(source, error, cls.model_fields) from error

    @property
    def given(self) -> dict[str, Any]:
        """The keys that have a value, stated or not."""
        return {key: value for key, value in self.__dict__.items() if value is not None}

    @property
    def fallbacks(self) -> dict[str, Any]:
        return {key: value for key, value in self.given.items() if key not in self.model_fields_set | ABOUT_LABELS}

    def stated(self, key: str) -> Any:
        """The key's value, or None if that is only a fallback."""
        return getattr(self, key) if key in self.model_fields_set else None

    def without_fallbacks(self, *keys: str) -> Settings:
        kept = {key: value for key, value in self.given.items() if key in self.model_fields_set or key not in keys}
        return Settings.model_construct(self.model_fields_set, **kept)

    def with_fallbacks(self, defaults: Settings | None) -> Settings:
        """Completed, key by key, with values that yield to whatever a file says of itself."""
        if defaults is None:
            return self
        taken = set(ABOUT_LABELS).union(*(group for group in SAY_ONE_THING if group & set(self.given)))
        if self.pulse_rate_hz and not math.isclose(self.pulse_rate_hz, defaults.pulse_rate_hz or 0):
            taken.add("decimation")  # a factor suits only the rate that it was chosen for
        if self.kind and defaults.kind not in (None, self.kind):
            taken.add("axes")
        if self.axes and self.axes != defaults.axes:
            taken.add("kind")
        filled = {key: value for key, value in defaults.given.items() if key not in taken}
        return Settings.model_construct(self.model_fields_set & set(self.given), **(filled | self.given))

    def overridden(self, nearer: Settings) -> Settings:
        """With the keys that `nearer` states in place of these, and its fallbacks behind them."""
        stated = {key: value for key, value in nearer.given.items() if key in nearer.model_fields_set}
        replaced = set().union(*(group for group in SAY_ONE_THING if group & set(stated)))
        kept = {key: value for key, value in self.given.items() if key not in replaced}
        keys = self.model_fields_set - replaced | set(stated)
        return Settings.model_construct(keys, **(kept | stated)).with_fallbacks(nearer)

    def require(self, **examples: str) -> None:
        """Refuse unless all these keys are set, printing an example line for each that is not."""
        lines = [f"{key} = {example}" for key, example in examples.items() if getattr(self, key) is None]
        if lines:
            raise InputError(f"it does not say how to read it. Add the true values to {FILE_NAME}:" + _indent(lines))


def _indent(lines: list[str]) -> str:
    return "".join(f"\n    {line}" for line in lines)


def ambiguous(cause: str, choices: list[str]) -> InputError:
    return InputError(f"{cause}. Add one of these lines to {FILE_NAME}:" + _indent(choices))


def find_settings(*folders: Path) -> Settings:
    """The settings in the first of `folders` that has any, with those in the others as fallbacks."""
    found = [Settings.of(read_toml(path), path) for folder in folders if (path := folder / FILE_NAME).is_file()]
    settings = found[0] if found else Settings()
    for farther in found[1:]:
        settings = settings.with_fallbacks(farther)
    return settings
