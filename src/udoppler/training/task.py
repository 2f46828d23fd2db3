"""What all the networks of one training share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from udoppler.core.arrays import Array
from udoppler.core.card import Single
from udoppler.core.dataset import Dataset
from udoppler.core.front_end import FrontEnd
from udoppler.core.recipe import Recipe
from udoppler.core.text import class_numbers
from udoppler.data.splits import Fold, Split
from udoppler.data.windows import Framed
from udoppler.frontend.lessons import Lessons
from udoppler.nn.classifier import Classifier, build_feature
from udoppler.nn.networks.base import Network
from udoppler.nn.own import OwnNetwork
from udoppler.training.adapt import Origin
from udoppler.training.budget import Budget
from udoppler.training.checkpoint import Checkpoints
from udoppler.training.images import ImageSource
from udoppler.training.loop import seed_generators
from udoppler.training.processes import Processes

MOST_CACHING_SHARE = 0.2  # of the time: a shorter run would not use most of the columns


@dataclass(frozen=True)
class Task:
    """A row number is always one of `split.dataset`, and a lesson number one of `lessons.rows`."""

    split: Split
    lessons: Lessons
    front_end: FrontEnd
    recipe: Recipe
    classes: list[str]
    budget: Budget
    seed: int
    processes: Processes
    checkpoints: Checkpoints
    own: OwnNetwork | None = None
    origin: Origin | None = None
    sources: dict[str, ImageSource] = field(default_factory=dict)

    @property
    def dataset(self) -> Dataset:
        return self.split.dataset

    @cached_property
    def row_classes(self) -> Array:
        return np.where(self.dataset.is_background, -1, class_numbers(self.dataset.table["label"], self.classes))

    @cached_property
    def lesson_classes(self) -> Array:
        return np.where(self.lessons.rows.is_background, -1, self.row_classes[self.lessons.source_row])

    @cached_property
    def framed_lessons(self) -> Framed:
        return Framed(self.lessons.rows, self.front_end.framing)

    def lessons_of(self, fold: Fold) -> Array:
        """Whether each lesson is on the training side."""
        return np.asarray(fold.training[self.lessons.source_row])

    def new_classifier(self, single: Single, member: int) -> Classifier:
        seed_generators(self.processes.device, self.seed, member)
        classifier = Classifier(single, self.front_end, len(self.classes), self.own)
        if self.origin:
            self.origin.initialise(classifier, member, self.classes)
            return classifier
        if isinstance(classifier.network, Network):
            classifier.network.load_starting_weights()
        if classifier.detector:
            classifier.detector.measure_noise()
        return classifier

    def source(self, single: Single) -> ImageSource:
        """Its columns are computed once. Only the latest image's are kept."""
        image = self.front_end.images[single.image]
        if repr(image) not in self.sources:
            self.sources.clear()
            feature = build_feature(self.front_end, image)
            source = ImageSource(self.framed_lessons, feature, self.processes.device, self.recipe.augment)
            is_mirrored = bool({*single.flips, *single.labelled_flips} - {"time"})
            source.cache_columns(is_mirrored, most_s=MOST_CACHING_SHARE * self.budget.left_s)
            self.sources[repr(image)] = source
        return self.sources[repr(image)]
