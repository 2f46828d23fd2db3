"""What a network is given to train on."""

from dataclasses import dataclass

from accelerate import Accelerator

from udoppler.core.arrays import Array
from udoppler.core.recipe import Recipe
from udoppler.data.sampling import Sampler
from udoppler.data.windows import Windows
from udoppler.training.checkpoint import Checkpoints
from udoppler.training.images import ImageSource
from udoppler.training.validation import HeldOut


@dataclass(frozen=True)
class Draws:
    """A sampler over some rows of the image source's track set. `rows` says which."""

    sampler: Sampler
    rows: Array

    def batch(self, step: int, size: int) -> Windows:
        windows = self.sampler.batch(step, size)
        return Windows(self.rows[windows.row], windows.shift, windows.flips)


@dataclass(frozen=True)
class Job:
    """What stays the same for every member of a run."""

    recipe: Recipe
    source: ImageSource
    labels: Array  # the class number of each of the source's rows, or -1 for background
    held_out: HeldOut | None
    noise_windows: int
    pull_back: float | None  # when adapting: the share of its change that each weight gives up after a stage
    accelerator: Accelerator
    checkpoints: Checkpoints | None
