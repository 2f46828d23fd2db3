"""A DCA1000 capture as one run of 16-bit words, however the recorder cut it into files and packets."""

import io
import re
import tempfile
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.errors import InputError
from udoppler.formats.clock import check_not_all_gaps
from udoppler.formats.recording import shrank

NUMBERED = re.compile(r"(?P<stem>.*?(?P<raw>_Raw)?)_(?P<number>\d+)(?P<suffix>\.bin)", re.I)
SPLIT_BYTES = range((1 << 30) - 4096, (1 << 30) + 4096)  # where the recorder starts a new file
PAYLOAD_BYTES = 1456
HSI_MARK = bytes.fromhex("dc0ada0c") * 2
MAX_PAYLOAD_BYTES = 1472


def _neighbour(path: Path, step: int) -> Path | None:
    """The file before or after, if the two are parts of one capture. Others may just be numbered recordings."""
    if not (match := NUMBERED.fullmatch(path.name)):
        return None
    other = path.with_name(f"{match['stem']}_{int(match['number']) + step}{match['suffix']}")
    earlier = path if step > 0 else other
    return other if other.is_file() and (match["raw"] or earlier.stat().st_size in SPLIT_BYTES) else None


def earlier_part(path: Path) -> Path | None:
    return _neighbour(path, -1)


def is_later_raw_part(path: Path) -> bool:
    return bool((match := NUMBERED.fullmatch(path.name)) and match["raw"] and int(match["number"]))


def parts(first: Path) -> list[Path]:
    found = [first]
    while following := _neighbour(found[-1], 1):
        found.append(following)
    return found


class Words:
    """Packets, where their headers were kept, are first put in order in a temporary file, with zeros for lost ones."""

    def __init__(self, first: Path) -> None:
        self.paths = parts(first)
        self.sizes = [path.stat().st_size for path in self.paths]
        start = self._bytes(0, min(sum(self.sizes), 4 * MAX_PAYLOAD_BYTES))
        self.header_bytes = next((size for size in (14, 10) if _starts_with_packets(start, size)), 0)
        if self.header_bytes:
            self.ordered = self._in_order()
            self.paths, self.sizes = (
                [Path(self.ordered.name) / "words"],
                [(Path(self.ordered.name) / "words").stat().st_size],
            )
        if HSI_MARK in self._bytes(0, min(sum(self.sizes), 64)):
            raise InputError("its chirps have HSI headers between them. Record with `lvdsStreamCfg -1 0 1 0`.")

    def __len__(self) -> int:
        return sum(self.sizes) // 2

    def read(self, start: int, end: int) -> Array:
        return np.frombuffer(self._bytes(2 * start, 2 * end), "<i2")

    def _bytes(self, start: int, end: int) -> bytes:
        pieces, origin = [], 0
        for path, size in zip(self.paths, self.sizes, strict=True):
            if (wanted := min(end, origin + size) - max(start, origin)) > 0:
                with path.open("rb") as file:
                    file.seek(max(start - origin, 0))
                    pieces.append(file.read(wanted))
            origin += size
        if sum(map(len, pieces)) < end - start:
            raise shrank()
        return b"".join(pieces)

    def _packets(self) -> Iterator[tuple[int, bytes]]:
        """Each payload, with its place in the capture."""
        pending, total = b"", sum(self.sizes)
        for start in takewhile(lambda start: start < total, count(0, 1 << 24)):
            is_last = start + (1 << 24) >= total
            block = io.BytesIO(data := pending + self._bytes(start, min(start + (1 << 24), total)))
            while len(data) - block.tell() > self.header_bytes + (0 if is_last else MAX_PAYLOAD_BYTES):
                _, size, place = _packet_header(block.read(self.header_bytes))
                if not 0 < size <= MAX_PAYLOAD_BYTES:
                    raise InputError("one of its packet headers is damaged. Copy or record it again.")
                yield place, block.read(size)
            pending = block.read()

    def _in_order(self) -> tempfile.TemporaryDirectory[str]:
        folder = tempfile.TemporaryDirectory()
        with (Path(folder.name) / "words").open("wb") as file:
            for place, payload in self._packets():
                check_not_all_gaps(place, sum(self.sizes))
                if place != file.tell():
                    file.seek(place)
                file.write(payload)
        return folder


def _packet_header(header: bytes) -> tuple[int, int, int]:
    """The packet's number, its payload's size, and its place. Only mmWave Studio's 14 bytes state the size."""
    size = int.from_bytes(header[4:8], "little") if len(header) == 14 else PAYLOAD_BYTES
    return int.from_bytes(header[:4], "little"), size, int.from_bytes(header[-6:], "little")


def _starts_with_packets(start: bytes, header_bytes: int) -> bool:
    number, size, place = _packet_header(start[:header_bytes])
    following = start[header_bytes + size :][:header_bytes]
    if len(following) < header_bytes or not 0 < size <= MAX_PAYLOAD_BYTES:
        return False
    next_number, _, next_place = _packet_header(following)
    return next_number != number and next_place - place == (next_number - number) * size
