"""Writing predictions: a CSV, or a challenge submission."""

import zipfile
from pathlib import Path

from udoppler.core.errors import InputError, listing
from udoppler.core.files import check_replaceable, replacing
from udoppler.core.text import class_numbers, to_csv
from udoppler.workflows.model import Model

SUBMISSION = "submission.csv"
SUBMITTED_CLASS = "human"


def write_predictions(model: Model, data: Path, out: Path) -> int:
    """Returns the number of rows written."""
    is_zip = out.suffix.lower() == ".zip"
    if not is_zip and out.suffix.lower() != ".csv":
        raise InputError(f"{out} ends in neither .csv nor .zip. Give a name such as predictions.csv.")
    dataset = model.read(data, "ignored")
    is_submission = dataset.id_column != "path"
    submitted = class_numbers([SUBMITTED_CLASS], model.classes)[0]
    if is_zip and not is_submission:
        raise InputError(f"{out}: a submission is made from a MAFAT set, and {data} is not one. Write a .csv.")
    if is_submission and submitted < 0:
        raise InputError(
            f"A MAFAT prediction is the probability of human, and this model knows {listing(model.classes)}."
        )
    check_replaceable(out, [data])
    table = model.predict(dataset)
    if is_submission:
        table = table[[dataset.id_column]].assign(prediction=table[f"p_{model.classes[submitted]}"])
    with replacing(out) as draft:
        if is_zip:
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(SUBMISSION, to_csv(table))
        else:
            draft.write_text(to_csv(table), encoding="utf-8")
    return len(table)
