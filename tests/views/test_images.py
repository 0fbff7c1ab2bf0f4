import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import offdiag as od
from offdiag.core.rows import Rows
from offdiag.io.images import Images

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


def shades(ids, images, **rows):
    """The grey of each row's thumbnail, where the image at position i is all 10 * (i + 1)."""
    found = Images(images, Rows((0, 1), np.zeros(len(ids), np.uint8), ids=np.array(ids), **rows))
    positions = rows.get("origin", range(len(ids)))
    return [found.thumbnail(row, 8).getpixel((0, 0)) for row in positions]


@pytest.fixture
def stack(tmp_path):
    images = np.array([np.full((4, 4), grey, np.uint8) for grey in (10, 20, 30)])
    np.save(tmp_path / "x.npy", images)
    return images, str(tmp_path / "x.npy")


@pytest.mark.parametrize("ids", [[2, 0, 1], [3, 1, 2], [11.0, 9.0, 10.0], ["a11", "a9", "a10"]])
def test_rows_out_of_the_order_of_their_ids_need_to_be_told_the_images_order(stack, ids):
    images, file = stack
    for given, way_out in ((images, "dict from id to image"), (file, "x.npy@id")):
        with pytest.raises(od.InputError, match=way_out):
            shades(ids, given)
    assert shades(ids, f"{file}@id") == [30, 10, 20]
    assert shades(ids, f"{file}@row") == [10, 20, 30]
    assert shades(ids, dict(zip([ids[1], ids[2], ids[0]], images, strict=True))) == [30, 10, 20]


def test_images_go_by_row_where_ids_suggest_no_other_order(stack):
    images, file = stack
    assert shades([4, 7, 9], file) == shades(["b", "c", "a"], file) == [10, 20, 30]
    assert shades([70, 5, 31], images) == [10, 20, 30]  # As X[test] does, with ids=test.
    assert shades([2, 1, 0], file, origin=np.array([2, 1, 0])) == [30, 20, 10]


def test_ids_find_their_images_when_rows_were_left_out(stack):
    assert shades([3, 1], f"{stack[1]}@id", origin=np.array([0, 2]), input_length=3) == [30, 10]
    with pytest.raises(od.InputError, match="Cannot tell which of the 3 images"):
        shades([2, 1], f"{stack[1]}@id")
    with pytest.raises(od.InputError, match="no image for the id 2"):
        shades([2, 1], {1: stack[0][0]})


def test_only_the_images_of_an_archive_are_unpacked_and_only_within_the_limit(tmp_path):
    np.savez(path := tmp_path / "x.npz", small=GREY)
    with zipfile.ZipFile(path, "a") as archive, archive.open("vast.npy", "w") as member:
        header = {"descr": "|u1", "fortran_order": False, "shape": (3, 1 << 20, 1 << 20)}
        np.lib.format.write_array_header_1_0(member, header)
    assert pixels(str(path)) == GREY[1].tolist()
    with pytest.raises(od.InputError, match=r"limit of 2 GiB\. Save it as \.npy"):
        pixels(f"{path}:vast")


def test_a_gallery_never_replaces_an_image_that_it_shows(tmp_path):
    Image.fromarray(COLOUR[0]).save(path := tmp_path / "a.png")
    with pytest.raises(od.InputError, match="would be overwritten"):
        od.evaluate([0, 1], [1, 1]).save(path, images=[path, None])
    assert np.array_equal(Image.open(path), COLOUR[0])
