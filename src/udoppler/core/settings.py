"""dataset.toml: what the files cannot say about themselves."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from udoppler.core.errors import InputError, invalid
from udoppler.core.radar import Positive, Record
from udoppler.core.recipe import read_toml

FILE_NAME = "dataset.toml"

Count = Annotated[int, Field(ge=1, le=1 << 20)]
Axis = Literal["time", "doppler", "iq", "channel", "burst", "pulse", "frame", "chirp", "rx", "tx", "sample"]


class Settings(Record):
    """docs/formats.md describes each key."""

    kind: Literal["iq", "spectrogram", "fmcw"] | None = None
    format: Literal["cf32", "ci16", "cu8", "s16", "dca1000", "glasgow"] | None = None
    pulse_rate_hz: Positive | None = None
    carrier_hz: Positive | None = None
    symmetric: bool = False
    background: str | None = None
    variable: str | None = None
    axes: tuple[Axis, ...] | None = None
    channel: int | None = Field(default=None, ge=0)
    swap_iq: bool | None = None
    max_speed_m_s: Positive = 10.0
    decimation: Count | None = None
    scale: Literal["db", "linear", "power"] | None = None
    zero_doppler: Literal["first", "centre"] | None = None
    duration_s: Positive | None = None
    column_rate_hz: Positive | None = None
    lanes: Literal[2, 4] | None = None
    samples_per_chirp: Count | None = None
    receivers: Count | None = None
    transmitters: Count = 1
    chirps_per_frame: Count | None = None
    frame_period_s: Positive | None = None
    bandwidth_hz: Positive | None = None
    range_m: tuple[float, float] | None = None
    range_gates: tuple[int, int] | None = None

    @field_validator("kind", "format", "scale", "zero_doppler", "axes", mode="before")
    @classmethod
    def _as_people_type_it(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [cls._as_people_type_it(item) for item in value]
        if not isinstance(value, str):
            return value
        word = value.strip().lower()
        return "centre" if word.startswith("cent") else word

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
    """The settings in the first of `folders` that has any."""
    for path in (folder / FILE_NAME for folder in folders):
        if path.is_file():
            try:
                return Settings.model_validate({key.lower(): value for key, value in read_toml(path).items()})
            except ValidationError as error:
                raise invalid(path, error, Settings.model_fields) from error
    return Settings()
