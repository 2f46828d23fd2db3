"""A DCA1000 capture's settings, from the mmWave SDK's .cfg or the mmWave Studio log that lies beside it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from udoppler.core.errors import InputError, listing
from udoppler.core.settings import FILE_NAME, Settings

LOG_ENDING = "_logfile.txt"
PART_NUMBER = re.compile(r"(_Raw)?(_\d+)?$", re.I)
MAX_BYTES = 1 << 24
ADC_BITS = {0: 12, 1: 14, 2: 16}

Commands = list[tuple[str, list[float]]]


@dataclass(frozen=True)
class _Units:
    """What one count of each field is worth."""

    start_hz: float
    slope_hz_s: float
    chirp_s: float
    frame_s: float


def is_config(path: Path) -> bool:
    return path.name.lower().endswith((".cfg", LOG_ENDING))


def config_files(capture: Path) -> list[Path]:
    """Those named after the capture, or else all in the nearest folder that has any."""
    stems = {capture.stem.lower(), PART_NUMBER.sub("", capture.stem).lower()}
    for folder in capture.absolute().parents[:3]:
        files = sorted(file for pattern in ("*.[cC][fF][gG]", "*_[lL]og[fF]ile.txt") for file in folder.glob(pattern))
        own = [file for file in files if file.name.lower().removesuffix(".cfg").removesuffix(LOG_ENDING) in stems]
        if found := [file for file in own or files if re.search(r"profileCfg|API:ProfileConfig", _text(file))]:
            return found
    return []


def _text(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(MAX_BYTES)


def _commands(text: str, pattern: str) -> Commands:
    found = re.findall(pattern, text, re.M)
    return [(name, [float(number) for number in re.findall(r"-?\d+\.?\d*", numbers)]) for name, numbers in found]


def _timing(commands: Commands, names: tuple[str, str, str], loops_at: int, units: _Units) -> dict[str, Any]:
    """From the last profile, chirps and frame, whose fields come in the same order in both kinds of file."""
    profile_name, chirp_name, frame_name = names
    profiles = {fields[0]: fields for name, fields in commands if name == profile_name}
    frame, chirp_rows = dict(commands)[frame_name], [fields for name, fields in commands if name == chirp_name]
    loop = [
        next(row for row in reversed(chirp_rows) if row[0] <= number <= row[1])
        for number in range(int(frame[0]), min(int(frame[1]), 511) + 1)
    ]
    if len({row[2] for row in loop}) != 1:
        raise InputError("its frames mix several chirp profiles, which udoppler cannot read. Record with one.")
    _, start, idle, adc_start, ramp, _, _, slope, _, samples, kilosamples_s = profiles[loop[0][2]][:11]
    masks = [row[7] for row in loop]
    turns = next(count for count in range(1, len(masks) + 1) if masks == masks[:count] * (len(masks) // count))
    sampled_s, slope_hz_s = samples / (1000 * kilosamples_s), slope * units.slope_hz_s
    return {
        "samples_per_chirp": int(samples),
        "transmitters": turns,
        "chirps_per_frame": int(frame[loops_at]) * len(masks) // turns,
        "pulse_rate_hz": 1 / ((idle + ramp) * units.chirp_s * turns),
        "frame_period_s": frame[4] * units.frame_s,
        "carrier_hz": start * units.start_hz + slope_hz_s * (adc_start * units.chirp_s + sampled_s / 2),
        "bandwidth_hz": abs(slope_hz_s) * sampled_s,
    }


def _from_cfg(text: str) -> dict[str, Any]:
    commands = _commands(text, r"^[ \t]*([a-zA-Z]\w*)[ \t]+([^%\n]*)")
    last = dict(commands)
    if last.get("dfeDataOutputMode", [1])[0] != 1:
        raise InputError("it uses advanced frames or continuous mode, which udoppler cannot read. Record plain frames.")
    _, has_headers, content = last.get("lvdsStreamCfg", [0, 0, 1])[:3]
    if has_headers or content > 1:
        raise InputError("its lvdsStreamCfg mixes headers or monitor data in. Record with `lvdsStreamCfg -1 0 1 0`.")
    bits, output = last.get("adcCfg", [2, 1])[:2]
    is_real, is_q_first, is_apart, _ = last.get("adcbufCfg", [0, 0, 1, 1])[-4:]
    has_four_lanes = not is_apart or re.search(r"Platform:\s*\wWR1[24]", text)
    return _timing(commands, ("profileCfg", "chirpCfg", "frameCfg"), 2, _Units(1e9, 1e12, 1e-6, 1e-3)) | {
        "lanes": 4 if has_four_lanes else 2,
        "receivers": int(last["channelCfg"][0]).bit_count(),
        "adc_bits": ADC_BITS[int(bits)],
        "real": bool(is_real or not output),
        "swap_iq": bool(is_q_first),
    }


def _from_log(text: str) -> dict[str, Any]:
    text = text.rpartition("API:SensorStart")[0] or text  # what was set after that was not recorded
    commands = _commands(text, r"API:(\w+),(.*)")
    last, chip = dict(commands), "".join(re.findall(r"select_chip_version,(\w+)", text)[-1:])
    step_hz = (2.7e9 if re.search(r"6[48]\d\d", chip) else 3.6e9) / 2**26  # the synthesiser's, at 60 GHz and at 77
    receivers, bits, output, is_q_first, is_apart = last["DataFmtConfig"][:5]
    lanes = int(last["LaneConfig"][0]).bit_count() if "LaneConfig" in last else 2 if is_apart else 4
    units = _Units(step_hz, 900e6 * step_hz, 10e-9, 5e-9)
    return _timing(commands, ("ProfileConfig", "ChirpConfig", "FrameConfig"), 3, units) | {
        "lanes": 4 if lanes > 2 or not is_apart else 2,
        "receivers": int(last["ChannelConfig"][1] if "ChannelConfig" in last else receivers).bit_count(),
        "adc_bits": ADC_BITS[int(bits)],
        "real": not output,
        "swap_iq": bool(is_q_first),
    }


def read_config(files: list[Path]) -> Settings:
    """What `files` agree on."""
    found = []
    for file in files:
        try:
            values = (_from_cfg if file.suffix.lower() == ".cfg" else _from_log)(_text(file))
        except InputError as error:
            raise InputError(f"by {file.name}, {error}") from error
        except (LookupError, StopIteration, ValueError, ArithmeticError) as error:
            raise InputError(
                f"{file.name} lacks a whole channel, profile, chirp or frame setting. Put the complete file beside it, "
                f"or state the layout in {FILE_NAME}."
            ) from error
        found.append(Settings.of(values, file.name))
    if any(differing_keys(found[0], other) for other in found[1:]):
        raise InputError(
            f"several files with different settings lie near it: {listing(file.name for file in files)}. "
            "Give the right one the capture's name, or remove the others."
        )
    return found[0]


def differing_keys(config: Settings, other: Settings) -> list[str]:
    """The keys that both state, with other values."""
    pairs = {key: (config.stated(key), other.stated(key)) for key in config.given}
    return [
        key for key, (ours, theirs) in pairs.items() if None not in (ours, theirs) and abs(ours - theirs) > ours / 1000
    ]
