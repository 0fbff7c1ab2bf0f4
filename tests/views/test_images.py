import io

import numpy as np
import pytest
from PIL import Image

import offdiag as od
from offdiag.sources.images import Images
from offdiag.tally.rows import Rows

ROWS = Rows((0, 1), np.zeros(2, np.uint8))
COLOUR = np.random.default_rng(0).integers(256, size=(2, 6, 5, 3), dtype=np.uint8)
COLOUR[:, 0, 0] = 0, 255, 0
GREY = COLOUR[:, :5, :, 1].copy()
GREY[:, 1, 1] = 0


def pixels(given, source=None):
    image = Images(given, ROWS, source).thumbnail(1, 64)
    return image and np.asarray(image).tolist()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (COLOUR, COLOUR),
        (COLOUR.transpose(0, 3, 1, 2), COLOUR),
        (COLOUR / 255, COLOUR),
        (COLOUR / 127.5 - 1, COLOUR),
        (list(COLOUR), COLOUR),
        ([Image.fromarray(each) for each in COLOUR], COLOUR),
        ([(each, "its label") for each in COLOUR], COLOUR),
        (GREY[..., None], GREY),
        (GREY.reshape(2, 25), GREY),
    ],
)
def test_layouts_and_scales(given, expected):
    assert pixels(given) == expected[1].tolist()


def test_paths_are_found_beside_the_predictions(tmp_path):
    Image.fromarray(COLOUR[1]).save(tmp_path / "b.png")
    assert pixels(["a.png", "b.png"], str(tmp_path / "p.csv")) == COLOUR[1].tolist()


def test_what_is_not_an_image_is_missing(tmp_path):
    (tmp_path / "secret.png").write_text("a password")
    Image.fromarray(COLOUR[1]).save(whole := tmp_path / "whole.png")
    others = tmp_path / "secret.png", tmp_path / "absent.png", tmp_path, whole.read_bytes()[:70]
    for item in (*others, None, float("nan"), "", "\0", "x" * 5000):
        assert pixels([None, item]) is None


def test_a_thumbnail_is_small_upright_and_without_metadata():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x013B] = 6, "the photographer"  # Turned by a quarter; the artist.
    Image.new("RGB", (800, 400)).save(file, "jpeg", exif=exif, comment="private")
    image = Images([None, file.getvalue()], ROWS).thumbnail(1, 64)
    assert (image.size, image.info) == ((32, 64), {})


def test_numpy_files(tmp_path):
    np.save(tmp_path / "one.npy", GREY)
    np.savez(tmp_path / "set.npz", x_train=np.zeros((9, 5, 5)), x_test=GREY, y_test=[0, 1])
    np.savez(tmp_path / "two.npz", a=GREY * 0, b=GREY)
    for name in ("one.npy", "set.npz", "two.npz:b"):
        assert pixels(str(tmp_path / name)) == GREY[1].tolist()
    for name in ("two.npz", "two.npz:c"):
        with pytest.raises(od.InputError, match=r"holds a and b\. Say which .*two\.npz:a"):
            pixels(str(tmp_path / name))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (GREY[:1], "1 images for 2 rows"),
        (np.zeros((2, 7)), "does not hold images"),
        ("absent.npy", "Cannot read absent.npy"),
        ("path", "no columns"),
        (5, "takes an array"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(od.InputError, match=message):
        Images(given, ROWS)
