"""The manual's Python examples, run as they are written."""

import re
import shutil
from pathlib import Path

import pytest

from udoppler.core.recipe import Recipe, load_recipe
from udoppler.core.settings import Settings

DOCS = Path(__file__).parent.parent / "docs"


def run_page(name):
    """A TOML block is saved under the name in its first line. Returns how many blocks there were."""
    blocks, names = re.findall(r"```(python|toml)\n(.*?)```", (DOCS / name).read_text("utf-8"), re.S), {}
    for language, code in blocks:
        if language == "toml":
            path = Path(code.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(exist_ok=True)
            path.write_text(code)
        else:
            exec(code, names)
    return len(blocks)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["formats.md", "python.md", "deployment.md"])
def test_page_runs(name, exported):
    shutil.copy(exported, "model.onnx")
    assert run_page(name) > 1


def test_the_example_recipe_loads():
    run_page("recipes.md")
    assert load_recipe("mine.toml").network == load_recipe("default").network | {"width": 24}


@pytest.mark.parametrize(("name", "record"), [("recipes.md", Recipe), ("formats.md", Settings)])
def test_every_setting_is_documented(name, record):
    text = (DOCS / name).read_text("utf-8")
    assert [key for key in record.model_fields if f"`{key}" not in text and key != "name"] == []
