"""Numbers that only happen to be faces are not judged as throws, nor offered as such."""

import random
from collections import Counter
from itertools import chain
from pathlib import Path

import pytest

from deciban import InputError
from deciban.sources.files.options import Shape
from tests.sources.files.tables import table

LINE = str(Path(__file__).parents[3] / "examples/models/production_line.toml")


def counts(faces):
    return dict(Counter(map(str, faces)))


@pytest.fixture
def rng():
    return random.Random(0)


@pytest.fixture
def wheel(tmp_path):
    (path := tmp_path / "wheel.toml").write_text(
        f'faces = {["0", "00", *range(1, 37)]}\nhypotheses.fair.pmf = "uniform"\n'
        "stop = { tolerance = 0.25, alpha = 0.001, beta = 0.01 }"
    )
    return str(path)


def test_a_machines_number_beside_a_result_is_never_a_tally(replayed):
    for seed in range(200):
        results = random.Random(seed).choices([0, 1], k=40)
        read = replayed(table("machine,result", zip([1, 2] * 20, results, strict=True)), "coin")
        assert read.counts == {"rolls": {"H": sum(results), "T": 40 - sum(results)}}
    assert "took 1 for H" in read.said


@pytest.mark.parametrize("column", ["rarity", "result"])
def test_an_items_name_is_not_a_die(offered, rng, column):
    pulls = rng.choices([("Bow", 3), ("Sword", 3), ("Tome", 4), ("Star", 5)], k=100)
    assert offered(table(f"name,{column}", pulls)) == [{"rolls": counts(r for _, r in pulls)}]


@pytest.mark.parametrize("header", ["spin,pocket,red", "spin,result,red", "spin,pocket,won"])
def test_a_flag_is_not_a_die(offered, rng, wheel, header):
    pockets = rng.choices(range(1, 37), k=60)
    text = table(header, ([spin, each, each % 2] for spin, each in enumerate(pockets, 1)))
    assert offered(text, wheel) == [{"rolls": counts(pockets)}]


def test_zero_and_double_zero_are_two_pockets(replayed, rng, wheel):
    assert replayed("0\n00\n00\n7\n", wheel).counts == {"rolls": {"0": 1, "00": 2, "7": 1}}
    with pytest.raises(InputError, match="only one of the faces 0 and 00"):
        replayed(table("result", zip(rng.choices([0, *range(37)], k=500))), wheel)


def test_a_lotterys_numbers_are_one_die(offered, rng):
    draws = [sorted(rng.sample(range(1, 50), 6)) for _ in range(60)]
    pooled = [{"rolls": counts(number for draw in draws for number in draw)}]
    in_a_cell = ([" ".join(map(str, draw)), rng.randint(2, 5)] for draw in draws)
    assert offered(table("Winning Numbers,Multiplier", in_a_cell), "d49") == pooled
    for name in ("n", "die "):
        assert offered(table(",".join(f"{name}{n}" for n in "123456"), draws), "d49") == pooled


def test_the_better_of_two_throws_is_never_offered(offered, rng):
    pairs = [rng.choices(range(1, 21), k=2) for _ in range(100)]
    rows = (["2d20kh", *pair, max(pair)] for pair in pairs)
    first, second = zip(*pairs, strict=True)
    assert offered(table("formula,die1,die2,result", rows), "d20") == [
        {"die1": counts(first), "die2": counts(second)},
        {"rolls": counts(first + second)},
    ]
    assert offered(table("formula,result", (["2d20kh", max(p)] for p in pairs)), "d20") == []


@pytest.mark.parametrize("plain", [3, 3_000])
def test_another_formula_is_noticed_however_late(offered, plain):
    text = table("formula,result", [["1d20", 17]] * plain + [["1d6", 4]])
    assert offered(text, "d20", match="'1d6'") == [{"1d20": {"17": plain}, "1d6": {"4": 1}}]


def test_a_count_is_noticed_however_late(offered):
    text = table("face,count", [[6, 1]] * 3_000 + [[2, 50]])
    assert {"rolls": {"2": 50, "6": 3_000}} in offered(text)


def test_counts_by_the_minute_are_not_single_throws(replayed, offered):
    rows = [[minute, face, n] for minute in range(4) for face, n in [("H", 900), ("T", 50)]]
    counted = {"rolls": {"H": 3_600, "T": 200}}
    assert replayed(table("minute,variant,users", rows), "coin").counts == counted
    assert offered(table("minute,result,Nutzer", rows), "coin") == [counted]


def test_successes_out_of_so_many(offered):
    text = "coin,tossed,got_heads\npenny,1000,512\ndime,500,243\n"
    expected = {"penny": {"H": 512, "T": 488}, "dime": {"H": 243, "T": 257}}
    assert offered(text, "coin") == [expected]
    lots = "Lot,Inspected,Defects\nA,200,1\nB,200,0\nC,200,1\n"
    assert {"rolls": {"pass": 598, "fail": 2}} in offered(lots, LINE)


def test_a_tally_beside_the_throws_loses_none_of_them(offered, rng):
    faces = rng.choices(range(1, 7), k=120)
    rows = [
        [face, f"{n}s:", faces.count(n)] if n < 7 else [face] for n, face in enumerate(faces, 1)
    ]
    assert offered(table("", rows)) == [{"rolls": counts(faces)}]


@pytest.mark.parametrize("name", ["Times rolled", "Rolls", "Anzahl"])
def test_small_counts_are_not_faces(offered, name):
    text = table(f"Number,{name}", ([face, 10] for face in range(1, 21)))
    assert offered(text, "d20")[0] == {"rolls": {str(face): 10 for face in range(1, 21)}}


def test_throws_that_were_sorted_are_judged_on_their_totals(replayed, offered):
    text = table("roll", zip(sorted([*range(1, 7)] * 500)))
    assert offered(text, match="sorted by face") == [{"rolls": counts([*range(1, 7)] * 500)}]
    assert replayed(text, unordered=True).reports[0].verdict == "fair"


def test_running_totals_are_not_added_up(replayed):
    with pytest.raises(InputError, match="running totals"):
        replayed("heads,tails\n1,0\n2,0\n2,1\n3,1\n4,1\n", "coin")


@pytest.mark.parametrize(
    "text",
    [
        '{"sides": 6, "rolls": [1, 2]}\n{"sides": 6, "rolls": [3]}\n',
        '{"rolls": [1, 2, 3], "seed": 4}',
        "Sides,Augen\n6,3\n6,1\n6,2\n",
    ],
)
def test_a_setting_beside_the_throws_is_not_a_face(replayed, text):
    assert replayed(text).counts == {"rolls": {"1": 1, "2": 1, "3": 1}}


@pytest.mark.parametrize(
    "text",
    [
        '{"data": [1, 2, 3], "size": 6}',
        '{"sides": 6, "counts": [9, 8, 7, 9, 9, 9]}',
        '{"counts": [2, 1, 3, 2, 2, 4]}',
        '{"rolls": [3, 5], "result": 5}',
    ],
)
def test_a_list_that_may_not_be_the_throws_is_not_read(replayed, text):
    with pytest.raises(InputError):
        replayed(text)


@pytest.mark.parametrize("last", ["2,2,4", "3,1,4"])
def test_totals_that_fit_the_model_are_pointed_out(replayed, offered, last):
    text = f"Die 1,Die 2,Total\n4,4,8\n6,4,10\n4,4,8\n{last}\n"
    assert {"rolls": {"4": 1, "8": 2, "10": 1}} in offered(text, "2d6")
    assert list(replayed(text).counts) == ["Die 1", "Die 2"]


@pytest.mark.parametrize(
    ("gap", "mark"), [(" ", "|"), (": ", "|"), (",", "|"), (" ", "I"), (",", "1")]
)
def test_tally_marks_are_refused(replayed, gap, mark):
    text = "".join(f"{face}{gap}{mark * n}\n" for face, n in enumerate([4, 3, 5, 2, 1, 8], 1))
    with pytest.raises(InputError, match=r"tally marks|or no counts"):
        replayed(text)


def test_a_face_twice_in_a_tally_is_asked_about(offered):
    text = "face,count\n1,9\n2,9\n3,8\n3,9\n5,9\n6,9\n"
    assert offered(text, match="a face twice")[0]["rolls"]["3"] == 17


def test_a_typo_taken_for_a_header_is_pointed_out(replayed):
    assert "took line 1, 'l', for a header" in replayed("l\n3\n4\n5\n6\n").said
    assert "header" not in replayed("Roll\n3\n4\n5\n6\n").said


@pytest.mark.parametrize("shape", [None, Shape.TALLY])
def test_a_tally_with_colons_whose_counts_are_no_faces(replayed, shape):
    counts = {"1": 12, "2": 15, "3": 9, "4": 11, "5": 14, "6": 30}
    text = "".join(f"{face}: {count}\n" for face, count in counts.items())
    assert replayed(text, layout=shape).counts == {"rolls": counts}


def test_small_counts_under_the_faces_are_asked_about(offered):
    ways = offered("Student,1,2,3,4,5,6\nAnn,3,2,4,2,3,4\nBob,1,1,1,1,1,1\n")
    assert ways[0]["Bob"] == counts(range(1, 7))
    assert {"Ann": counts("324234"), "Bob": {"1": 6}} in ways
    assert all("Student" not in way for way in ways)


@pytest.mark.parametrize("last", ["Class total,45,55", "All,45,55", "Expected,25,25\n%,45,55"])
def test_rows_that_are_worked_out_are_not_counted(replayed, last):
    read = replayed(f"Group,Heads,Tails\n1,21,29\n2,24,26\n{last}\n", "coin")
    assert read.counts == {"rolls": {"H": 45, "T": 55}}
    assert "ignored the totals or the like from line 4 on" in read.said


def test_a_sum_with_no_label_is_refused_and_max_may_be_a_person(replayed):
    with pytest.raises(InputError, match="the sum of the others"):
        replayed("Group,Heads,Tails\n1,21,29\n2,24,26\n,45,55\n", "coin")
    assert list(replayed("Ann: 6 2 3\nMax: 1 1 4\n").counts) == ["Ann", "Max"]
    assert replayed("No,Result\n1,6\n2,6\n\nMode,6\nMax,6\n").counts == {"rolls": {"6": 2}}


@pytest.mark.parametrize(
    "text",
    [
        "die,result\n" + "6,{}\n" * 24,
        "die,result\n" + "Red d6,{}\n" * 24,
        '{{"die": "d6", "face": {}}}\n' * 24,
        '{{"sides": 6, "face": {}}}\n' * 24,
        "roll,advantage\n" + "{},yes\n" * 24,
        "{}\n" * 24,
    ],
    ids=range(6),
)
def test_a_d6_is_not_a_loaded_d20(replayed, text):
    with pytest.raises(InputError, match=r"not every row is a d20|as a d6 would"):
        replayed(text.format(*[3, 1, 6, 2, 5, 4] * 4), "d20")


def test_odd_throws_can_be_taken_as_they_are(replayed):
    assert replayed("3\n1\n6\n2\n5\n4\n" * 20, "d20", as_is=True).reports[0].verdict == "loaded"


def test_ids_such_as_d1_are_no_kinds_of_die(replayed):
    assert list(replayed("die,face\nd1,6\nd2,3\nd4,1\n").counts) == ["d1", "d2", "d4"]


def test_a_name_does_not_win_over_a_column_that_looks_more_like_throws(offered, rng, wheel):
    pockets = rng.choices(range(1, 37), k=60)
    text = table("Number,Result", ([each, each % 2 * 2] for each in pockets))
    assert offered(text, wheel)[0] == {"rolls": counts(pockets)}
    draws = [sorted(rng.sample(range(1, 50), 5)) for _ in range(30)]
    rows = (["-".join(f"{n:02}" for n in draw), rng.randint(1, 26)] for draw in draws)
    assert offered(table("Result,Bonus", rows), "d49")[0] == {"rolls": counts(chain(*draws))}


def test_lines_that_name_their_own_number_lose_no_throw(offered):
    text = "".join(f"Roll {n}: {1 + n % 2}\n" for n in range(1, 11))
    assert offered(text) == [{"rolls": {"1": 5, "2": 5}}]


def test_a_set_is_offered_though_the_first_rows_show_only_one(offered):
    text = table("set,die,result", [["white", "d4", 3]] * 600 + [["jade", "d4", 1]])
    assert offered(text, "d20")[0] == {"white d4": {"3": 600}, "jade d4": {"1": 1}}
