"""What each of a network's outputs means."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from udoppler.core.arrays import Array
from udoppler.core.card import Single
from udoppler.data.windows import FLIP_BITS

NO_TARGET = -1


@dataclass(frozen=True)
class Outputs:
    """An answer is a class as recorded, or under one of the labelled flips. Each has a logit, flip by flip.

    Where there are only two answers they share one logit. Learnt presence takes one more, which comes last.
    """

    class_count: int
    labelled_flips: tuple[int, ...]  # their bits, after 0 for a window as recorded
    has_presence: bool

    @staticmethod
    def of(single: Single, class_count: int) -> Outputs:
        flips = (0, *(FLIP_BITS[flip] for flip in single.labelled_flips))
        return Outputs(class_count, flips, single.presence == "learnt")

    @property
    def answer_count(self) -> int:
        return len(self.labelled_flips) * self.class_count

    @property
    def count(self) -> int:
        return (1 if self.answer_count == 2 else self.answer_count) + self.has_presence

    def answers(self, classes: Array, flips: Array) -> Array:
        """The right answer for each class number under each flip. `NO_TARGET` stays."""
        block = (flips[:, None] == self.labelled_flips).argmax(1)
        return np.where(classes == NO_TARGET, NO_TARGET, classes + self.class_count * block)

    def answer_logits(self, outputs: Tensor) -> Tensor:
        """(window, answer)."""
        logits = outputs[:, :-1] if self.has_presence else outputs
        return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits

    def class_logits(self, outputs: Tensor, flip: int) -> Tensor:
        """(window, class), for windows that were shown under that flip."""
        first = self.class_count * self.labelled_flips.index(flip) if flip in self.labelled_flips else 0
        return self.answer_logits(outputs)[:, first : first + self.class_count]

    def presence_logit(self, outputs: Tensor) -> Tensor:
        return outputs[:, -1]
