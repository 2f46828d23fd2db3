"""Audio files: WAV through our own reader, and every other container through soundfile."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.core.settings import Settings
from udoppler.formats.recording import CHUNK_SAMPLES, Recording
from udoppler.formats.stream import Source
from udoppler.formats.wav import Compressed, audio_recording, channel_pairs, is_wav, wav_stream

WAV_SUFFIXES = (".wav", ".wave", ".wavex", ".rf64", ".bwf")
SUFFIXES = (
    *WAV_SUFFIXES, ".flac", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf", ".w64", ".ogg", ".oga", ".opus", ".mp3",
    ".voc", ".sph", ".nist", ".sf", ".ircam", ".paf", ".pvf", ".htk", ".avr", ".sds", ".sd2", ".svx", ".8svx", ".iff",
    ".wve", ".xi", ".mpc2k", ".mat4", ".mat5",
)  # fmt: skip
LOSSY = ("VORBIS", "OPUS", "MPEG", "GSM")
# libsndfile reads a short file without complaint, and mentions it only in its log.
SHORT = re.compile(r"^ *(?:data|SSND|Data Size|riff) *: (\d+) \(should be (\d+)", re.M)
OPEN_ENDED_BYTES = 0x7F000000


def read_audio(path: Path, settings: Settings) -> Recording:
    source = Source(path)
    if is_wav(source.peek(12)):
        with suppress(Compressed):
            return wav_stream(source, settings, is_whole=True)
    import soundfile

    info = soundfile.info(path)
    truncated = InputError("it is truncated: its header claims more samples than it holds. Copy or record it again.")
    if any(int(held) + 1 < int(claimed) < OPEN_ENDED_BYTES for claimed, held in SHORT.findall(info.extra_info)):
        raise truncated

    def chunks() -> Iterator[Array]:
        count = 0
        with soundfile.SoundFile(path) as file:
            while len(frames := file.read(CHUNK_SAMPLES // info.channels, dtype="float32", always_2d=True)):
                count += len(frames)
                yield channel_pairs(frames)
        if info.format == "FLAC" and count < info.frames < OPEN_ENDED_BYTES:
            raise truncated

    recording = audio_recording(chunks(), info.channels, info.samplerate, f"{info.format} {info.subtype}", settings)
    if info.subtype.startswith(LOSSY):
        recording.notices.append(
            "Lossy audio drops faint echoes and blurs direction. Record as WAV or FLAC if you can."
        )
    return recording
