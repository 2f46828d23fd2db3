"""`demo`: simulate, train, score at unseen sites, write the report."""

from pathlib import Path
from typing import Any

from udoppler.core.console import log
from udoppler.core.errors import InputError
from udoppler.core.files import check_folder_is_ours
from udoppler.simulation.dataset import simulate
from udoppler.workflows.evaluate import evaluate
from udoppler.workflows.train import train

TRAINING, TEST, MODEL, REPORT = "simulated-training", "simulated-test", "model", "report.html"


def demo(out: Path, minutes: float) -> dict[str, Any]:
    check_folder_is_ours(out, TRAINING, [TEST, MODEL, REPORT])
    if not 0 < minutes < float("inf"):
        raise InputError("`minutes` must be above zero.")
    log.info("Simulating people, animals and empty scenes: six sites to train at, and four others to test at.")
    training = simulate(out / TRAINING, sites=6, recordings=30)
    test = simulate(out / TEST, sites=4, recordings=30, seconds=2.56, seed=1)
    model = train(training, minutes=minutes, out=out / MODEL)
    return evaluate(model, test, report=out / REPORT)
