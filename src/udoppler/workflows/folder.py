"""The model folder: versioned JSON, safetensors weights and held-out predictions. It holds no code."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from udoppler.core.arrays import Array
from udoppler.core.card import Card, parse_card
from udoppler.core.errors import InputError
from udoppler.core.files import check_folder_is_ours, replacing
from udoppler.scoring.summary import Predictions

CARD, WEIGHTS, HELD_OUT, TRAINED_ON = "model.json", "weights.safetensors", "held_out.json", "trained_on.npy"
CHECKSUMS, REPORT = "checksums.json", "report.html"


@dataclass(frozen=True)
class Contents:
    card: Card
    weights: bytes
    held_out: Predictions | None
    trained_on: Array  # the content hash of each recording that the model has seen
    report: str | None


def check_writable(folder: Path) -> None:
    check_folder_is_ours(folder, CHECKSUMS, [CARD, WEIGHTS, HELD_OUT, TRAINED_ON, REPORT])


def write_folder(folder: Path, contents: Contents) -> None:
    check_writable(folder)
    held_out, hashes = contents.held_out, io.BytesIO()
    np.save(hashes, contents.trained_on.astype("<u8"))
    rows = held_out and {"table": held_out.table.to_dict("list"), "probabilities": held_out.probabilities.tolist()}
    files = {
        CARD: contents.card.model_dump_json(indent=1).encode(),
        WEIGHTS: contents.weights,
        HELD_OUT: json.dumps(rows).encode(),
        TRAINED_ON: hashes.getvalue(),
    }
    # The card is left out, so that a threshold can be edited by hand.
    files[CHECKSUMS] = json.dumps(
        {n: xxhash.xxh3_64_hexdigest(data) for n, data in files.items() if n != CARD}
    ).encode()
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
        rows, trained_on = json.loads(files[HELD_OUT]), np.load(io.BytesIO(files[TRAINED_ON]), allow_pickle=False)
        held_out = rows and Predictions(
            pd.DataFrame(rows["table"], dtype="str"), np.array(rows["probabilities"]), card.classes, balanced=True
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / name} is damaged. Restore the model from a copy, or train again.") from error
    report = _read(folder, REPORT).decode(errors="replace") if (folder / REPORT).exists() else None
    return Contents(card, files[WEIGHTS], held_out, trained_on, report)
