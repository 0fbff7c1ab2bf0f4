"""Names that would give two classes one name."""

import pytest

import offdiag as od


@pytest.mark.parametrize(
    ("actual", "names", "expected"),
    [
        (["cat", "dog"], {"cat": "animal", "dog": "animal"}, ["animal (cat)", "animal (dog)"]),
        (["cat", "dog"], {"cat": "dog"}, ["dog (cat)", "dog"]),
        ([0, 1, 2], ["crane", "emu", "crane"], ["crane (0)", "emu", "crane (2)"]),
        ([0, 1], ["crane", "emu", "crane"], ["crane (0)", "emu"]),
        ([0, 1], {0: "crane", 1: "emu", 2: "crane"}, ["crane (0)", "emu"]),
        ([0, 1], {0: "1", 1: "0"}, ["1", "0"]),
    ],
)
def test_a_shared_name_is_followed_by_the_label(actual, names, expected):
    ev = od.evaluate(actual, actual[::-1], names=names)
    assert [each["name"] for each in ev.to_dict()["classes"]] == expected
