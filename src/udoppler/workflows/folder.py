"""The model folder: versioned JSON, safetensors weights and held-out predictions. It holds no code."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.card import Card, parse_card
from udoppler.core.errors import InputError
from udoppler.core.files import check_folder_is_ours, replacing
from udoppler.runtime.rows import decision_of
from udoppler.scoring.events import HeldOutEvents
from udoppler.scoring.summary import Predictions

CARD, WEIGHTS, HELD_OUT, TRAINED_ON = "model.json", "weights.safetensors", "held_out.json", "trained_on.npy"
CHECKSUMS, REPORT = "checksums.json", "report.html"


@dataclass(frozen=True)
class Contents:
    card: Card
    weights: bytes
    held_out: Predictions | None
    held_out_events: HeldOutEvents | None
    trained_on: Array  # the content hash of each recording that the model has seen
    report: str | None


def check_writable(folder: Path) -> None:
    check_folder_is_ours(folder, CHECKSUMS, [CARD, WEIGHTS, HELD_OUT, TRAINED_ON, REPORT])


def _held_out_json(rows: Predictions | None, events: HeldOutEvents | None) -> dict[str, Any] | None:
    if rows is None:
        return None
    return {
        "table": rows.table.to_dict("list"),
        "probabilities": rows.probabilities.tolist(),
        "presence": None if rows.presence is None else rows.presence.tolist(),
        "events": events and events.model_dump(),
    }


def _held_out(values: dict[str, Any] | None, card: Card) -> tuple[Predictions | None, HeldOutEvents | None]:
    if not values:
        return None, None
    table, probabilities = pd.DataFrame(values["table"], dtype="str"), np.array(values["probabilities"])
    presence = np.array(values["presence"]) if values.get("presence") else None
    events = HeldOutEvents.model_validate(values["events"]) if values.get("events") else None
    return Predictions(table, probabilities, card.classes, True, presence, decision_of(card, for_rows=True)), events


def write_folder(folder: Path, contents: Contents) -> None:
    check_writable(folder)
    hashes = io.BytesIO()
    np.save(hashes, contents.trained_on.astype("<u8"))
    files = {
        WEIGHTS: contents.weights,
        HELD_OUT: json.dumps(_held_out_json(contents.held_out, contents.held_out_events)).encode(),
        TRAINED_ON: hashes.getvalue(),
    }
    files[CHECKSUMS] = json.dumps({name: xxhash.xxh3_64_hexdigest(data) for name, data in files.items()}).encode()
    files[CARD] = contents.card.model_dump_json(indent=1).encode()  # with no checksum, so that it can be edited
    if contents.report:
        files[REPORT] = contents.report.encode()
    with replacing(folder) as draft:
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)


def _read(folder: Path, name: str) -> bytes:
    path = folder / name
    if not path.is_file():
        raise InputError(f"{folder} is not a whole model: it has no {name}. Give a folder that `train` wrote.")
    if path.resolve().parent != folder.resolve():
        raise InputError(f"{path} is a link to a file outside the model's folder. Put a copy in its place.")
    return path.read_bytes()


def read_folder(folder: Path) -> Contents:
    card = parse_card(_read(folder, CARD), folder / CARD)
    checksums, files = _read(folder, CHECKSUMS), {name: _read(folder, name) for name in (WEIGHTS, HELD_OUT, TRAINED_ON)}
    name = CHECKSUMS
    try:
        expected = dict(json.loads(checksums))
        for name, data in files.items():
            if expected[name] != xxhash.xxh3_64_hexdigest(data):
                raise ValueError(name)
        held_out, events = _held_out(json.loads(files[HELD_OUT]), card)
        trained_on = np.load(io.BytesIO(files[TRAINED_ON]), allow_pickle=False)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / name} is damaged. Restore the model from a copy, or train again.") from error
    report = _read(folder, REPORT).decode(errors="replace") if (folder / REPORT).exists() else None
    return Contents(card, files[WEIGHTS], held_out, events, trained_on, report)
