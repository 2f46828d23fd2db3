"""`demo`: simulate, train, score at unseen sites, write the report, and detect events."""

from pathlib import Path
from typing import Any

from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.core.files import check_folder_is_ours
from udoppler.simulation.dataset import simulate
from udoppler.workflows.evaluate import evaluate
from udoppler.workflows.recordings import SpanOutput
from udoppler.workflows.train import train

TRAINING, TEST, SCENES = "simulated-training", "simulated-test", "simulated-scenes"
MODEL, REPORT, EVENTS = "model", "report.html", "events.csv"


def demo(out: Path, minutes: float, device: str | None = None) -> dict[str, Any]:
    check_folder_is_ours(out, TRAINING, [TEST, SCENES, MODEL, REPORT, EVENTS])
    if not 0 < minutes < float("inf"):
        raise InputError("`minutes` must be above zero.")
    log.info("Simulating people, animals and empty scenes: six sites to train at, and four others to test at.")
    training = simulate(out / TRAINING, sites=6, recordings=30)
    test = simulate(out / TEST, sites=4, recordings=30, seconds=2.56, seed=1)
    scenes = simulate(out / SCENES, sites=4, recordings=2, seed=1, continuous=True)
    model = train(training, minutes=minutes, out=out / MODEL, device=device)
    SpanOutput(scenes, out / EVENTS, "csv", None).write(model.detect(scenes))
    return evaluate(model, test, report=out / REPORT) | {"events": evaluate(model, scenes, events=True)}
