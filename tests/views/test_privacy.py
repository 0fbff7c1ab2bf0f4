"""What a report that is shared must not give away."""

import pytest

import offdiag as od

ROWS = "id,actual,predicted,p,text\nann@example.org,0,1,0.9,x\nbob@example.org,1,0,0.2,y\n"


@pytest.fixture(params=["frame", "file", "two files"])
def evaluate(request, tmp_path):
    import polars as pl

    (path := tmp_path / "p.csv").write_text(ROWS)
    pl.read_csv(path).select("id", "actual").reverse().write_csv(truth := tmp_path / "truth.csv")
    given = {"data": pl.read_csv(path) if request.param == "frame" else path}
    given |= {"truth": truth} if request.param == "two files" else {}
    return lambda **options: od.evaluate(**given, probabilities="p", **options)


def test_a_page_holds_ids_only_if_they_were_named_or_content_was_asked_for(evaluate):
    ev = evaluate()
    for page in (
        ev.to_html(),
        ev.to_html(examples=5),
        od.compare(ev, ev.at_threshold(0)).to_html(),
    ):
        assert "example.org" not in page
        assert "for ids, pass ids=" in page
    assert "ann@example.org" in ev.to_html(show="text")
    assert "ann@example.org" in evaluate(ids="id").to_html()
    assert "ann@example.org" in ev.errors().ids


@pytest.mark.parametrize(
    ("paths", "source"),
    [
        (["secret and client/x.csv"], "x.csv"),
        (["secret/cats and dogs.csv"], "cats and dogs.csv"),
        (["secret and client/x.csv", "secret and client/y.csv"], "x.csv and y.csv"),
        (["secret and a/x.csv", "secret and b/y.csv", "secret/z.csv"], "x.csv and 2 more"),
    ],
)
def test_a_report_names_files_without_their_folders(paths, source, tmp_path):
    for path in (paths := [tmp_path / path for path in paths]):
        path.parent.mkdir(exist_ok=True)
        path.write_text("actual,predicted\n0,1\n1,1\n")
    ev = od.evaluate(data=paths)
    assert ev.to_dict()["input"]["source"] == source
    assert "secret" not in ev.to_html() + ev.to_json() + str(ev)


def test_parts_in_several_folders_do_not_get_the_first_ones_images(tmp_path):
    from PIL import Image

    for part in "abc":
        (tmp_path / part).mkdir()
        (tmp_path / part / "p.csv").write_text("actual,predicted,picture\n0,1,1.png\n")
    Image.new("L", (4, 4)).save(tmp_path / "a" / "1.png")
    assert "data:image/png" in od.evaluate(data=tmp_path / "a" / "p.csv").to_html(images="picture")
    assert "data:image/png" not in od.evaluate(data=tmp_path / "?" / "p.csv").to_html(
        images="picture"
    )
