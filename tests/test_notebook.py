"""`deciban.replay`."""

import json

import numpy as np
import pandas as pd
import pytest

from deciban import InputError, Model, replay
from tests.programs import ROOT

FOUR = ROOT / "examples" / "throws" / "four_dice.csv"
SIXES = [6] * 20


def test_a_frame_gives_what_the_command_prints(deciban):
    printed = deciban("replay", FOUR, "--model=d6", "--alpha=0.01", "--json").stdout.splitlines()
    frame = pd.read_csv(FOUR, comment="#")
    for source in (FOUR, frame, frame.set_index("Throw"), frame.astype(float)):
        result = replay(source, "d6", alpha=0.01)
        assert [report.to_dict() for report in result] == list(map(json.loads, printed))


@pytest.mark.parametrize(
    "source",
    [
        SIXES,
        np.array(SIXES),
        pd.Series(SIXES),
        pd.Series(SIXES, dtype="category", name="roll"),
        pd.DataFrame(SIXES),
        [{"face": 6}] * 20,
        [("red", 6)] * 20,
        pd.DataFrame({"red": SIXES, "blue": [1, *[None] * 19]}, dtype="Int64"),
    ],
    ids=range(8),
)
def test_every_kind_of_source(source):
    report = replay(source, Model.load("tub"))[0]
    assert (report.verdict, report.throws, report.late) == ("loaded", 14, 6)


def test_value_counts_are_a_tally():
    for name in ("roll", None):
        [report] = replay(pd.Series([6] * 30 + [1, 2], name=name).value_counts(), "tub")
        assert (report.throws, report.counts["6"]) == (32, 30)
    assert replay(pd.Series(dict.fromkeys(range(1, 7), 10)), "tub")[0].throws == 60


def test_a_doubt_names_the_keywords_and_a_wrong_one_is_refused():
    frame = pd.DataFrame({"Ann": [6, 2, 6], "Bob": [3, 3, 1]})
    with pytest.raises(InputError, match=r"layout='columns', face_column=\['Ann', 'Bob'\]"):
        replay(frame, "d6")
    assert [each.die for each in replay(frame, "d6", layout="columns")] == ["Ann", "Bob"]
    assert replay(frame, "d6", face_column="Bob")[0].counts["3"] == 2
    with pytest.raises(InputError, match="face_colum"):
        replay(frame, "d6", face_colum="Bob")
    with pytest.raises(InputError, match="item 2: 'x' is not a face"):
        replay([6, "x", 1], "d6")


def test_the_result_is_a_table_in_which_names_stay_text():
    result = replay(pd.DataFrame({"die": "<b>red</b>", "face": SIXES}), "tub")
    assert "<td>&lt;b&gt;red&lt;/b&gt;</td><td>tub</td><td>loaded</td>" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert repr(result).startswith("<b>red</b>: loaded at throw 14")
    assert result.to_pandas().loc[0, ["verdict", "count_6"]].tolist() == ["loaded", 14]


def test_a_plot_shows_a_whole_set_and_says_what_it_leaves_out():
    def titles(kinds):
        figure = replay([{"die": kind, "model": kind, "face": 10} for kind in kinds]).plot()
        return [axes.get_title("left") for axes in figure.axes[::2]], figure.get_suptitle()

    drawn, note = titles(["d10", "d11", "d12", "d13", "d20", "d%", "d100"])
    assert (len(drawn), note) == (7, "")
    drawn, note = titles([f"d{sides}" for sides in range(10, 23)])
    assert len(drawn) == 12
    assert f"model {note.split()[-1]}," not in " ".join(drawn)
    assert note.startswith("Not drawn")
