"""Micro-Doppler radar classifiers that hold up at a new site, and say how well."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from udoppler.core.version import VERSION

if TYPE_CHECKING:
    from udoppler.core.dataset import Dataset as Dataset
    from udoppler.core.dataset import TrackSet as TrackSet
    from udoppler.core.errors import InputError as InputError
    from udoppler.formats.read import read as read
    from udoppler.runtime.events import EventTracker as EventTracker
    from udoppler.simulation.dataset import simulate as simulate
    from udoppler.training.loaders import OrderedBatches as OrderedBatches
    from udoppler.training.loaders import WindowDataset as WindowDataset
    from udoppler.training.loaders import WindowStream as WindowStream
    from udoppler.training.loaders import batches as batches
    from udoppler.workflows.compare import compare as compare
    from udoppler.workflows.detect import detect as detect
    from udoppler.workflows.ensemble import ensemble as ensemble
    from udoppler.workflows.evaluate import evaluate as evaluate
    from udoppler.workflows.inspect import inspect as inspect
    from udoppler.workflows.mark import mark as mark
    from udoppler.workflows.model import Model as Model
    from udoppler.workflows.model import load as load
    from udoppler.workflows.plot import plot as plot
    from udoppler.workflows.train import split as split
    from udoppler.workflows.train import train as train

__version__ = VERSION

# Each name is imported on first use, so that `import udoppler` costs nothing and torch loads only when needed.
_HOMES = {
    "core.errors": ["InputError"],
    "core.dataset": ["Dataset", "TrackSet"],
    "formats.read": ["read"],
    "runtime.events": ["EventTracker"],
    "simulation.dataset": ["simulate"],
    "training.loaders": ["OrderedBatches", "WindowDataset", "WindowStream", "batches"],
    "workflows.compare": ["compare"],
    "workflows.detect": ["detect"],
    "workflows.mark": ["mark"],
    "workflows.ensemble": ["ensemble"],
    "workflows.evaluate": ["evaluate"],
    "workflows.inspect": ["inspect"],
    "workflows.model": ["Model", "load"],
    "workflows.plot": ["plot"],
    "workflows.train": ["split", "train"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"udoppler.{home}"), name)
    raise AttributeError(f"module 'udoppler' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted(["__version__", *(name for names in _HOMES.values() for name in names)])
