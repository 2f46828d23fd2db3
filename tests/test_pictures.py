import matplotlib
import numpy as np
import pytest
from helpers import noise, write_wav
from matplotlib.figure import Figure
from PIL import Image
from recorders import described, refusal, scene

import udoppler
from udoppler.core.settings import Settings
from udoppler.formats import picture

TRACE = np.exp(-np.square((np.arange(64)[:, None] - 20 - 9 * np.sin(np.arange(96) / 9)) / 3))
LEVELS = 0.1 + 0.85 * TRACE + 0.02 * noise((64, 96)).real  # as drawn: the top row first


def draw(path, levels=LEVELS, name="viridis", **options):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(matplotlib.colormaps[name](levels, bytes=True)[..., :3]).save(path, **options)
    return path


def as_drawn(dataset, row=0):
    return np.fft.fftshift(dataset.samples(row), -1).T[::-1] / 60


@pytest.mark.parametrize("name", ["gray", "gray_r", "viridis", "viridis_r", "jet", "turbo", "hot", "inferno", "magma"])
@pytest.mark.parametrize(("suffix", "error"), [(".png", 0.003), (".bmp", 0.003), (".tif", 0.003), (".jpg", 0.03)])
def test_a_colour_map_is_inverted(tmp_path, name, suffix, error):
    assert abs(as_drawn(udoppler.read(draw(tmp_path / f"a{suffix}", name=name))) - LEVELS).mean() < error


def test_parula_by_its_published_colours(tmp_path):
    colours = np.array(
        [[0.2422, 0.1504, 0.6603], [0.1540, 0.5902, 0.9218], [0.5044, 0.7993, 0.348], [0.9769, 0.9839, 0.0805]]
    )
    thirds = np.digitize(LEVELS, [0.25, 0.5, 0.75])
    Image.fromarray((255 * colours[thirds]).astype(np.uint8)).save(tmp_path / "a.png")
    np.testing.assert_allclose(as_drawn(udoppler.read(tmp_path)), thirds / 3, atol=0.01)


def test_the_top_is_approach_and_a_tall_picture_is_averaged_in_its_own_time(tmp_path, caplog):
    draw(described(tmp_path, duration_s=4) / "a.png", np.kron(LEVELS, np.ones((8, 8))))
    with caplog.at_level("INFO", "udoppler"):
        dataset = udoppler.read(tmp_path)
    assert (dataset.samples(0).shape, dataset.radar.samples_per_s) == ((384, 256), 96) and "by 2" in caplog.text
    assert dataset.samples(0)[0].argmax() // 4 == 11
    assert (dataset.reading.duration_s, dataset.reading.colours) == (4, "viridis")


def test_sixteen_bit_grey_and_a_stated_scale(tmp_path):
    Image.fromarray((LEVELS * 65535).astype(np.uint16)).save(described(tmp_path, scale="linear") / "a.png")
    np.testing.assert_allclose(60 * as_drawn(udoppler.read(tmp_path)), 60 + 20 * np.log10(LEVELS), atol=0.01)


def test_colours_can_be_channels_and_otherwise_fit_no_map(tmp_path):
    maps = np.stack([TRACE, TRACE[::-1], TRACE[:, ::-1]], -1)
    Image.fromarray((255 * maps).astype(np.uint8)).save(tmp_path / "a.png")
    assert 'colours = "channels"' in refusal(tmp_path)
    assert "do not fit" in refusal(described(tmp_path, colours="jet"))
    np.testing.assert_allclose(
        as_drawn(udoppler.read(described(tmp_path, colours="channels"))), maps.swapaxes(1, 2), atol=0.005
    )


@pytest.mark.parametrize(
    ("name", "suffix", "plots"), [("jet", "png", 1), ("gray_r", "png", 1), ("hot", "jpg", 1), ("jet", "png", 2)]
)
def test_a_figure_is_trimmed_to_its_plot_or_refused(tmp_path, name, suffix, plots):
    figure = Figure((4, 3))
    for axes in np.ravel(figure.subplots(1, plots)):
        image = axes.imshow(LEVELS, name, aspect="auto", vmin=0, vmax=1)
        axes.set(title="walk", xlabel="time")
    figure.colorbar(image)
    figure.savefig(tmp_path / f"a.{suffix}")
    if plots > 1:
        assert "several plots" in refusal(tmp_path)
    else:
        levels = Image.fromarray(as_drawn(udoppler.read(tmp_path)).copy()).resize((96, 64), Image.Resampling.BOX)
        assert abs(levels - LEVELS).mean() < 0.025 and abs(levels - LEVELS).max() < 0.35


def test_dark_pictures_take_the_map_of_their_folder(tmp_path):
    draw(tmp_path / "bright.png", name="magma")
    for seed in range(7):
        draw(tmp_path / f"dark{seed}.png", 0.003 * abs(noise((64, 96), seed)), "magma")
    assert udoppler.read(tmp_path / "dark0.png").reading.colours != "magma"
    assert udoppler.read(tmp_path).reading.colours == "magma"


def test_noise_at_its_own_scale_and_a_notch_are_not_taken_for_reversed(tmp_path):
    decibels = np.log(abs(noise((128, 300))))
    levels = (decibels - decibels.min()) / np.ptp(decibels)
    levels[60:68], levels[:, 100:120] = 0, 0
    assert udoppler.read(draw(tmp_path / "a.png", levels)).reading.colours == "viridis"


@pytest.mark.parametrize("remembered", ["channels", "viridis", "jet_r"])
def test_remembered_colours_yield_to_a_picture_in_another_map(tmp_path, remembered):
    path = draw(tmp_path / "a.png", LEVELS - 0.07, "jet")
    assert udoppler.read(path, defaults=Settings(colours=remembered)).reading.colours == "jet"


def test_too_large_a_picture_is_refused_with_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "MAX_PIXELS", 6000)
    assert "6,000 pixels" in refusal(draw(tmp_path / "a.png"))


def test_stray_pictures_are_no_recordings(tmp_path):
    for folder in ("sounds", "pictures"):
        (tmp_path / folder).mkdir()
        for name in ("summary.png", "walk/a.png", "walk/b.png"):
            draw(tmp_path / folder / name)
    write_wav(tmp_path / "sounds/walk/a.wav", scene())
    assert udoppler.read(tmp_path / "sounds").table["path"].tolist() == ["walk/a.wav"]
    assert udoppler.read(tmp_path / "pictures").table["label"].tolist() == ["walk", "walk"]


def test_pictures_read_on_threads_keep_their_order(tmp_path):
    for number in range(6):
        draw(tmp_path / f"{number}.bmp", np.tile(LEVELS, (1, 9 - number)))
    layout = udoppler.read(tmp_path).layout
    assert layout["offset"].tolist() == [0, *np.cumsum(96 * np.arange(9, 4, -1))]
