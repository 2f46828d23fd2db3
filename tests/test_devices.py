"""The meta device holds no values, but like a GPU it refuses the CPU's tensors, and it cannot be read from."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import udoppler
from udoppler.core.recipe import load_recipe
from udoppler.data.windows import Framed
from udoppler.training.images import ImageSource
from udoppler.training.loop import Batches, Course
from udoppler.training.processes import Processes
from udoppler.training.step import Stepper
from udoppler.workflows.layers import untrained, whole_front_end

META = torch.device("meta")


class Crossings(TorchDispatchMode):
    """Counts the operations that take an array on the CPU and give one on the device."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        given, made = ([leaf for leaf in tree_leaves(part) if torch.is_tensor(leaf)] for part in (args, result))
        if any(tensor.is_cpu and tensor.ndim for tensor in given) and any(tensor.is_meta for tensor in made):
            self.counts[str(operation)] += 1
        return result


@pytest.mark.parametrize(
    ("recipe", "settings", "copies"),
    [("default", {}, 1), ("default", {"feature.follow_body": False}, 1), ("base-cnn", {}, 1), ("tcn", {}, 1),
     ("scalogram", {}, 2)],
)  # fmt: skip
def test_a_step_copies_to_the_device_once_and_never_waits_for_it(simulated, recipe, settings, copies):
    dataset, recipe = udoppler.read(simulated)[::8], load_recipe(recipe, settings | {"precision": "fp32"})
    front_end = whole_front_end(dataset, recipe)
    classifier, framed = untrained(recipe, 2, front_end), Framed(dataset, front_end.framing)
    stepper = Stepper(classifier, Processes(META))
    source = ImageSource(framed, classifier.feature, META, recipe.augment)
    source.cache_columns(mirrored=True)
    batches = Batches(Course(source, np.arange(20) % 2, np.ones(20), (0,)), classifier, Processes(META))
    batches.draw(0, 0)
    with Crossings() as crossings:
        stepper(*batches.draw(1, 0))
    assert crossings.counts.total() == copies, crossings.counts
    probabilities, _ = classifier.eval()(
        *(torch.tensor(part, device=META) for part in framed.gather(framed.covering()[:8]))
    )
    assert (probabilities.device, probabilities.shape) == (META, (8, 2))


@pytest.mark.parametrize(("name", "message"), [("gpu", "Choose from: cpu, cuda, mps"), ("cuda:99", "finds no device")])
def test_a_device_that_is_not_there_is_named(model_folder, name, message):
    with pytest.raises(udoppler.InputError, match=message):
        udoppler.load(model_folder, device=name)


def test_the_library_leaves_the_allocator_alone(model_folder, unseen):
    code = (
        "import sys, udoppler; model = udoppler.load(sys.argv[1]); model.predict(sys.argv[2]);"
        "udoppler.train(sys.argv[2], steps=1); print('udoppler.core.memory' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, model_folder, unseen], text=True) == "False\n"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_trains_repeats_and_agrees_with_the_cpu(simulated, unseen, tmp_path):
    state = torch.cuda.get_rng_state()
    model, again = (udoppler.train(simulated, steps=200) for _ in range(2))
    assert model.predictor.device.type == "cuda" and torch.equal(state, torch.cuda.get_rng_state())
    assert model.predictor.to_bytes() == again.predictor.to_bytes()
    model.export(tmp_path / "a.onnx")
    assert udoppler.evaluate(tmp_path / "a.onnx", unseen)["auc"] > 0.9
