import csv
import shutil

import numpy as np
import pytest
from helpers import mafat_rows, tone, write_mafat, write_toml, write_wav
from playwright.sync_api import sync_playwright

import udoppler
from udoppler.report.occlusion import occlusion_map
from udoppler.report.style import png_bytes
from udoppler.workflows.predictions import write_predictions

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
AWKWARD = ["$x^$", "<script>alert(1)</script>", "=1+1"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A model with awkward labels, and a test set labelled so that it makes mistakes."""
    folder = tmp_path_factory.mktemp("awkward")
    for name, turn in (("train", 0), ("test", 1)):
        rows = []
        for take in range(18):
            write_wav(folder / f"{name}{take}.wav", tone(4096, 0.1 + 0.1 * (take % 3), 100 * turn + take))
            label = "stranger" if turn and take == 17 else AWKWARD[(take + turn * (take < 6)) % 3]
            rows.append(f"{name}{take}.wav,{label},<b>{name}{take % 2}\n")
        (folder / f"{name}.csv").write_text("path,label,site\n" + "".join(rows))
    model = udoppler.train(folder / "train.csv", "base-cnn", steps=30)
    udoppler.evaluate(model, folder / "test.csv", folder / "report.html")
    return model, folder


@pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH, so the report was not driven in a browser")
def test_report_in_a_browser(awkward):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, trouble, address = browser.new_page(), [], (awkward[1] / "report.html").as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url.startswith(("data:", address)) or trouble.append(request.url))
        page.goto(address)
        shown = page.locator("#gallery figure:visible")
        assert shown.count() == 6
        page.select_option("#filter-label", AWKWARD[1])
        assert shown.count() == 2
        page.select_option("#filter-site", "<b>test0")
        assert shown.count() == 1
        assert shown.inner_text().startswith(AWKWARD[1])
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert trouble == []


def test_labels_stay_text_and_a_new_class_is_named(awkward, tmp_path):
    model, folder = awkward
    page = (folder / "report.html").read_text()
    assert "<script>alert" not in page + model._repr_html_() + udoppler.read(folder / "test.csv")._repr_html_()
    assert "never saw stranger" in page
    assert "measured at 2 sites unseen in training" in page
    write_predictions(model, folder / "train.csv", tmp_path / "p.csv")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert [row["predicted"] for row in rows[:3]] == [*AWKWARD[:2], "'=1+1"]
    assert png_bytes(udoppler.plot(folder / "train.csv", "train0", model=model))


def test_without_a_held_out_site_the_verdict_says_so(awkward, model_folder, tmp_path):
    udoppler.train(awkward[1] / "train.csv", "base-cnn", steps=2, split="recording", out=tmp_path / "m")
    assert "The score at a new site was not measured" in (tmp_path / "m/report.html").read_text()
    assert "At a new site, expect AUC" in (model_folder / "report.html").read_text()


def verdict(model, data, tmp_path):
    udoppler.evaluate(model, data, tmp_path / "verdict.html")
    return (tmp_path / "verdict.html").read_text()


def test_a_site_is_new_only_if_no_part_of_the_model_learnt_there(tmp_path):
    for site, seed in (("North", 0), ("East", 1), ("South", 2), ("West", 3), ("again/north", 4), ("again/east", 5)):
        for take in range(4):
            write_wav(tmp_path / site / "ab"[take % 2] / f"{take}.wav", tone(4096, 0.1 + take % 2 / 9, 9 * seed + take))
    dataset, again = udoppler.read(manifest(tmp_path, "North", "East")), udoppler.read(tmp_path / "again")
    others = udoppler.read(manifest(tmp_path, "South", "West"))
    first, second = (udoppler.train(data, "base-cnn", steps=2) for data in (dataset, others))
    adapted = udoppler.train(others, start_from=first, steps=2)
    fitted_there = udoppler.ensemble([second, second], "logistic", fit_on=dataset)
    assert "2 sites unseen in training" in verdict(second, again, tmp_path)
    for model in (first, adapted, udoppler.ensemble([second, first]), fitted_there):
        assert "unseen in training" not in verdict(model, again, tmp_path)
    assert adapted.validation["held_out_by"] == "site"
    assert udoppler.train(again, start_from=first, steps=2).validation["held_out_by"] == "recording"
    assert "shared_site" in {finding.kind for finding in udoppler.inspect(dataset, again).findings}
    nowhere = udoppler.train(tmp_path / "North", "base-cnn", steps=2)
    assert "was not measured" in verdict(nowhere, again, tmp_path)


def manifest(folder, *sites):
    rows = [f"{path},{path.parent.name},{site}\n" for site in sites for path in sorted(folder.glob(f"{site}/*/*.wav"))]
    (folder / f"{sites[0]}.csv").write_text("path,label,site\n" + "".join(rows))
    return folder / f"{sites[0]}.csv"


def test_occlusion_finds_what_a_predictor_listens_to():
    def listener(windows):
        level = np.abs(np.fft.fft(windows[..., 0, 0]))[:, :8, 20].mean(1)
        return np.stack([np.ones(len(level)), level], 1)

    bursts = tone(4096, 20 / 128).astype(np.complex64).reshape(32, 128, 1, 1)
    reliance = occlusion_map(listener, bursts, 1, np.arange(8, 32), both_ways=False)
    assert np.argwhere(reliance > 1).tolist() == [[burst, row] for burst in range(8) for row in range(20, 24)]


def test_plot_puts_a_target_at_its_speed_and_time(tmp_path):
    write_toml(tmp_path, "carrier_hz = 24e9")
    axes = udoppler.plot(write_wav(tmp_path / "a.wav", tone(8192, 250 / 1600), 1600)).axes[0]
    image, (_, end_s, low, high) = axes.images[0].get_array(), axes.images[0].get_extent()
    assert low + (high - low) * (image.mean(1).argmax() + 0.5) / len(image) == pytest.approx(1.561, abs=0.01)
    assert (end_s, axes.get_ylabel()) == (pytest.approx(5.12), "Approach speed (m/s)")


def test_plot_views_of_segments(tmp_path):
    path, _ = write_mafat(tmp_path, "Training Set V1", mafat_rows())
    axes = udoppler.plot(path, 1).axes[0]
    assert [text.get_text() for text in axes.texts] == ["3", "4", "5"]
    assert set(axes.lines[0].get_ydata()) == {20}
    assert udoppler.plot(path, segment=4, view="scalogram").axes[0].images[0].get_array().shape == (8, 32)
    panels = udoppler.plot(path, 1, "augmentations").axes
    assert [panel.lines[0].get_ydata()[0] for panel in panels] == [20, 20, 20, 20, -20, 20, -20]
    with pytest.raises(udoppler.InputError, match="Did you mean '23'"):
        udoppler.plot(path, 233)
