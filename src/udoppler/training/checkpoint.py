"""Checkpoints of a run, kept in the cache under the name of the model that it will write."""

import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
import xxhash
from torch import Tensor

from udoppler.core.cache_folder import CHECKPOINTS, cache_folder
from udoppler.core.console import log
from udoppler.core.files import replacing

MOST_TIME_SHARE = 1 / 40  # a large network is saved less often, so that saving never takes more than this


def flat_copies(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Tensors as safetensors takes them: on the CPU, contiguous, and sharing no memory."""
    return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in tensors.items()}


@dataclass
class Checkpoints:
    """Of one run, or with no `out` none at all. `identity` names what must be unchanged for it to be resumed."""

    out: Path | None = None
    identity: dict[str, str] = field(default_factory=dict)
    every_s: float = 10.0
    writes: bool = True
    last_saved: float = field(default_factory=time.monotonic)

    @property
    def folder(self) -> Path | None:
        return self.out and cache_folder() / CHECKPOINTS / xxhash.xxh3_64_hexdigest(os.fsencode(self.out.resolve()))

    def discard(self) -> None:
        if self.folder and self.writes:
            shutil.rmtree(self.folder, ignore_errors=True)


@dataclass(frozen=True)
class Checkpoint:
    """Of one of a run's trainings. `is_last` if no other follows, so that its result need not be kept."""

    run: Checkpoints
    name: str
    is_last: bool = False

    @property
    def path(self) -> Path | None:
        return self.run.folder and self.run.folder / f"{self.name}.safetensors"

    @property
    def is_due(self) -> bool:
        return bool(self.run.out) and self.run.writes and time.monotonic() >= self.run.last_saved + self.run.every_s

    def discard_all(self) -> None:
        self.run.discard()

    def save(self, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        if not (self.path and self.run.writes):
            return
        started, tensors = time.monotonic(), flat_copies(tensors)
        facts = {"identity": json.dumps(self.run.identity), "state": json.dumps(state), "checksum": _checksum(tensors)}
        with replacing(self.path) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, facts))
        self.run.last_saved = time.monotonic()
        self.run.last_saved += max((self.run.last_saved - started) / MOST_TIME_SHARE - self.run.every_s, 0)

    def save_result(self, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        if not self.is_last:
            self.save({name: value for name, value in tensors.items() if name.startswith("weights/")}, state)

    @torch.no_grad()
    def restore(self, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        """Fills `tensors` and returns the state that was saved with them, or nothing."""
        if not (self.path and self.path.is_file()):
            return {}
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                facts, saved = file.metadata(), {name: file.get_tensor(name) for name in sorted(file.keys())}
            identity, state = json.loads(facts["identity"]), dict(json.loads(facts["state"]))
            changed = [what for what, value in self.run.identity.items() if identity.get(what) != value]
            obstacle = f"was made with other settings ({', '.join(changed)})" if changed else None
            obstacle = obstacle if facts["checksum"] == _checksum(saved) else "is damaged"
        except safetensors.SafetensorError, ValueError, KeyError:
            obstacle = "is damaged"
        if obstacle:
            log.warning("Not resuming: the checkpoint of an earlier run %s. Starting afresh.", obstacle)
            self.run.discard()
            return {}
        log.info("Resuming from the checkpoint at step %d.", state["steps"])
        for name, value in saved.items():
            tensors[name].copy_(value)
        return state


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = xxhash.xxh3_64()
    for name in sorted(tensors):
        digest.update(tensors[name].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
