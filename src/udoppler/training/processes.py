"""The processes of one training: one, or those that `torchrun` started."""

import atexit
import gc
import os
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import distributed, nn

from udoppler.training.hardware import Device, choose_device


def _leave() -> None:
    """The group's threads must end before Python does, or the process can abort after its work is done."""
    if distributed.is_initialized():
        distributed.destroy_process_group()
        gc.collect()  # a finished network's wrapper still holds the group


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    @staticmethod
    def join(name: Device = None) -> Processes:
        device = choose_device(name)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return Processes(device)
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            import_module("torch.distributed.nn")  # imported later, its default arguments would keep the group alive
            distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
            atexit.register(_leave)
        return Processes(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def agree(self, value: float) -> float:
        """The first process's value, so that all of them take the same path whatever their clocks say."""
        if self.count == 1:
            return value
        shared = torch.tensor(float(value), dtype=torch.float64)
        distributed.broadcast(shared, 0)
        return float(shared)

    def gather[Item](self, items: list[Item]) -> list[Item]:
        """Every process's items, in each of them."""
        if self.count == 1:
            return items
        everyones: list[Any] = [None] * self.count
        distributed.all_gather_object(everyones, items)
        return [item for own in everyones for item in own]

    def sharing_gradients(self, network: nn.Module) -> nn.Module:
        return network if self.count == 1 else nn.parallel.DistributedDataParallel(network)
