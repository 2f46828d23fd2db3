"""Opening what `watch` listens to: standard input, a file that may be growing, or any other recording."""

import io
from pathlib import Path

from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.condition import conditioned
from udoppler.formats.listing import list_recording
from udoppler.formats.narrow import narrowed
from udoppler.formats.raw import raw_format, read_raw
from udoppler.formats.read import read
from udoppler.formats.recording import Recording, slices
from udoppler.formats.registry import find_adapter
from udoppler.formats.stream import Source, open_stream
from udoppler.formats.wav import read_wav

STANDARD_INPUT = "-"


def open_live(
    source: str,
    sample_format: str | None,
    rate_hz: float | None,
    carrier_hz: float | None,
    follow: bool,
    defaults: Settings,
) -> Recording:
    """A format, rate or carrier that is given takes the place of the one in dataset.toml."""
    path, is_piped = Path(source), source == STANDARD_INPUT
    if not is_piped and (not path.exists() or path.is_dir()):
        raise InputError("there is no such file. Give a recording, or - for standard input.")
    given = {key: value for key, value in (("pulse_rate_hz", rate_hz), ("carrier_hz", carrier_hz)) if value}
    settings = (Settings() if is_piped else list_recording(path).settings).model_copy(update=given)
    settings = settings.with_fallbacks(defaults)
    adapter = find_adapter(path, settings.model_copy(update={"format": sample_format or settings.format})) or read_wav
    if adapter not in (read_wav, read_raw):
        if follow:
            raise InputError("only WAV and headerless files can be followed as they grow.")
        return _whole_file(path, given, defaults)
    sample_format = sample_format or ("wav" if adapter is read_wav else raw_format(path, settings))
    if sample_format != "wav" and not settings.pulse_rate_hz:
        raise InputError("headerless samples do not state their rate. Give it, as in `--rate 48000`.")
    recording = open_stream(Source(io.FileIO(0 if is_piped else path), follow), sample_format, settings)
    return conditioned(narrowed(recording, settings), settings.without_fallbacks("max_speed_m_s"))


def _whole_file(path: Path, given: dict[str, float], defaults: Settings) -> Recording:
    """A format that cannot be read as it arrives goes through the cache."""
    dataset = read(path, labels="ignored", defaults=defaults)
    radar = dataset.radar.model_copy(update={k: v for k, v in given.items() if not getattr(dataset.radar, k)})
    samples = dataset.signals(0)
    return Recording(radar, (samples[part] for part in slices(len(samples))) if radar.kind == "iq" else [samples])
