"""Checkpoints of a run, kept in the cache under the name of the model that it will write."""

import json
import os
import shutil
import time
from collections.abc import Mapping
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


def flat_copies(tensors: Mapping[str, Tensor], prefix: str = "") -> dict[str, Tensor]:
    """Tensors as safetensors takes them: on the CPU, contiguous, and sharing no memory."""
    return {prefix + k: v.detach().to("cpu", copy=True).contiguous() for k, v in tensors.items()}


def section(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


def optimizer_tensors(optimizers: list[torch.optim.Optimizer]) -> dict[str, Tensor]:
    return {
        f"{number}/{place}/{name}": value
        for number, optimizer in enumerate(optimizers)
        for place, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def restore_optimizers(optimizers: list[torch.optim.Optimizer], tensors: Mapping[str, Tensor]) -> None:
    for key, value in tensors.items():
        number, place, name = key.split("/")
        optimizer = optimizers[int(number)]
        parameter = [p for group in optimizer.param_groups for p in group["params"]][int(place)]
        # The fused step walks a parameter and its state together, so they must have the same layout.
        like = torch.empty_like(parameter) if name != "step" else torch.empty((), device=parameter.device)
        optimizer.state[parameter][name] = like.copy_(value)


class Checkpoints:
    """`identity` names what must be unchanged for a run to be resumed, such as its data and its recipe."""

    def __init__(self, out: Path, identity: Mapping[str, str], every_s: float, writes: bool) -> None:
        self.folder = cache_folder() / CHECKPOINTS / xxhash.xxh3_64_hexdigest(os.fsencode(out.resolve()))
        self.identity, self.every_s, self.writes = dict(identity), every_s, writes
        self.next_save = time.monotonic() + every_s

    def also_require(self, what: str, value: str) -> None:
        self.identity[what] = value

    @property
    def is_due(self) -> bool:
        return self.writes and time.monotonic() >= self.next_save

    def save(self, member: int, tensors: Mapping[str, Tensor], state: Mapping[str, Any]) -> None:
        started, tensors = time.monotonic(), flat_copies(tensors)
        metadata = {"identity": json.dumps(self.identity), "state": json.dumps(state), "checksum": _checksum(tensors)}
        with replacing(self.folder / f"{member}.safetensors") as draft:
            draft.write_bytes(safetensors.torch.save(tensors, metadata))
        self.next_save = time.monotonic() + max(self.every_s, (time.monotonic() - started) / MOST_TIME_SHARE)

    def load(self, member: int) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
        path = self.folder / f"{member}.safetensors"
        if not path.is_file():
            return None
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata, tensors = file.metadata(), {key: file.get_tensor(key) for key in sorted(file.keys())}
            identity, state = json.loads(metadata["identity"]), json.loads(metadata["state"])
            changed = [what for what, value in self.identity.items() if identity.get(what) != value]
            obstacle = f"was made with other settings ({', '.join(changed)})" if changed else None
            obstacle = obstacle if metadata["checksum"] == _checksum(tensors) else "is damaged"
        except (safetensors.SafetensorError, ValueError, KeyError):
            obstacle = "is damaged"
        if obstacle:
            log.warning("Not resuming: the checkpoint of an earlier run %s. Starting afresh.", obstacle)
            return None
        log.info("Resuming from the checkpoint at step %d.", state["step"])
        return tensors, state

    def discard(self) -> None:
        if self.writes:
            shutil.rmtree(self.folder, ignore_errors=True)


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    digest = xxhash.xxh3_64()
    for key in sorted(tensors):
        digest.update(tensors[key].reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
