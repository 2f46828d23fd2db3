"""Opening what `watch` listens to: standard input, a file that may be growing, or any other recording."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from udoppler.core.arrays import Array
from udoppler.core.console import log
from udoppler.core.errors import InputError, unknown
from udoppler.core.settings import Settings
from udoppler.formats.audio import WAV_SUFFIXES
from udoppler.formats.condition import conditioned
from udoppler.formats.convert import prepared
from udoppler.formats.listing import list_recording
from udoppler.formats.narrow import narrowed
from udoppler.formats.raw import FORMAT_OF_SUFFIX, SAMPLE_TYPES, raw_stream, read_raw
from udoppler.formats.real import real_if_so
from udoppler.formats.recording import Recording, reading
from udoppler.formats.registry import BY_SUFFIX, find_adapter, open_recording, suffix_of
from udoppler.formats.stream import Restarted, Source
from udoppler.formats.wav import Compressed, is_wav, wav_stream

STANDARD_INPUT = "-"


def open_live(
    source: str,
    sample_format: str | None,
    rate_hz: float | None,
    carrier_hz: float | None,
    follow: bool,
    defaults: Settings,
) -> Recording:
    """Chunks as `read` would store them. A format, rate or carrier that is given overrules dataset.toml.

    It returns once the first samples have shown whether they are one real signal. Notices that arise after that are
    logged.
    """
    path = None if source == STANDARD_INPUT else Path(source)
    if path and not path.exists():
        raise InputError("there is no such file. Give a recording, or - for standard input.")
    if sample_format and sample_format != "wav" and f".{sample_format}" not in FORMAT_OF_SUFFIX:
        raise unknown("format", sample_format, ["wav", *SAMPLE_TYPES])
    sample_format = FORMAT_OF_SUFFIX.get(f".{sample_format}", sample_format)
    options = {key: value for key, value in (("pulse_rate_hz", rate_hz), ("carrier_hz", carrier_hz)) if value}
    settings = list_recording(path).settings if path else Settings()
    settings = settings.overridden(Settings.of(options, "--rate and --carrier")).with_fallbacks(defaults)
    if not path or _is_stream(path, sample_format, settings):
        try:
            return _logging_later_notices(_stream(path, sample_format, follow, settings))
        except Compressed:
            if follow or not (path and path.is_file()):
                raise
    if follow:
        raise InputError("only WAV and headerless files can be followed as they grow. Leave out --follow.")
    return _logging_later_notices(prepared(path, open_recording, settings))


def _is_stream(path: Path, sample_format: str | None, settings: Settings) -> bool:
    if path.is_dir():
        return False
    if suffix_of(path) in BY_SUFFIX:
        return suffix_of(path) in (*WAV_SUFFIXES, *FORMAT_OF_SUFFIX)
    with reading():
        adapter = find_adapter(path, settings) if path.is_file() and not sample_format else None
    return adapter in (None, read_raw, BY_SUFFIX[".wav"])


def _stream(path: Path | None, sample_format: str | None, follow: bool, settings: Settings) -> Recording:
    suffix = suffix_of(path) if path else ""
    named_format = sample_format or ("wav" if suffix in WAV_SUFFIXES else FORMAT_OF_SUFFIX.get(suffix))

    def opened(source: Source) -> Recording:
        while True:
            with suppress(Restarted):
                return narrowed(_parsed(source, named_format, settings), settings)

    with reading():
        source = Source(path, waits=True, follow=follow)
        recording = opened(source)
    recording = replace(recording, chunks=_through_restarts(recording, lambda: opened(source)))
    is_finished = path and source.is_file and not follow
    recording = real_if_so(recording, settings, (lambda: opened(Source(path)).chunks) if is_finished else None)
    # A remembered band is left to whoever brings the stream to the model's rate, so that it is filtered only once.
    keeps_band = "max_speed_m_s" in settings.fallbacks and not settings.decimation
    return conditioned(recording, settings.overridden(Settings(decimation=1)) if keeps_band else settings)


def _parsed(source: Source, named_format: str | None, settings: Settings) -> Recording:
    sample_format = named_format or settings.stated("format")
    if sample_format not in SAMPLE_TYPES:
        if is_wav(source.peek(12)):
            return wav_stream(source, settings)
        sample_format = sample_format or settings.format
    if sample_format not in SAMPLE_TYPES:
        # A file that is named as WAV may hold another container.
        fault = Compressed if named_format == "wav" and source.is_file and source.peek(12) else InputError
        raise fault("it does not start with a WAV header. For headerless samples, give --format and --rate.")
    if not settings.pulse_rate_hz:
        raise InputError("headerless samples do not state their rate. Give it, as in `--rate 48000`.")
    return raw_stream(source, sample_format, settings)


def _through_restarts(first: Recording, opened: Callable[[], Recording]) -> Iterator[Array]:
    recording = first
    with reading():
        while True:
            with suppress(Restarted):
                yield from (chunk for chunk in recording.chunks if len(chunk))
                return
            log.info("The file was rotated or rewritten. Following the new one from its start.")
            recording = opened()
            if recording.radar != first.radar:
                raise InputError(f"it began as {first.radar}, and is now {recording.radar}. Start watching it again.")


def _logging_later_notices(recording: Recording) -> Recording:
    told = list(recording.notices)

    def chunks() -> Iterator[Array]:
        count = len(told)
        for chunk in recording.chunks:
            for notice in recording.notices[count:]:
                log.info(notice)
            count = len(recording.notices)
            if len(chunk):
                yield chunk

    return replace(recording, chunks=chunks(), notices=told)
