import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner

from deciban import InputError
from deciban.cli.main import app
from tests.conftest import ROOT

TABLES = ROOT / "examples" / "tables"
BURGLARY, EXAM = TABLES / "burglary.csv", TABLES / "exam.csv"
MENINGITIS = TABLES / "meningitis.csv", TABLES / "stiff_neck.csv"


def ask(query, *arguments):
    words = ["ask", query, *map(str, arguments), "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def saved(content):
        path = tmp_path / f"table{next(numbers)}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


@pytest.mark.parametrize(
    ("query", "tables", "probability"),
    [
        ("alarm=yes", [BURGLARY], 0.19),
        ("alarm=yes | burglary=yes", [BURGLARY], 0.9),
        ("burglary=yes | alarm=yes", [BURGLARY], 0.473684),
        ("burglary=yes | alarm=yes, earthquake=no", [BURGLARY], 0.470588),
        (" P( Burglary = YES,alarm=yes ) ", [BURGLARY], 0.09),
        ("alarm=yes | alarm=yes", [BURGLARY], 1),
        ("alarm=yes, alarm=no", [BURGLARY], 0),
        ("smart=yes", [EXAM], 0.8),
        ("study=yes", [EXAM], 0.6),
        ("prepared=yes | smart=yes, study=yes", [EXAM], 0.9),
        ("stiff_neck=yes", MENINGITIS, 0.05),
        ("meningitis=yes | stiff_neck=yes", MENINGITIS, 0.0002),
    ],
)
def test_known_probabilities(query, tables, probability):
    assert ask(query, *tables) == {"probability": probability}


@pytest.mark.parametrize(
    ("query", "independent"),
    [
        ("smart indep study", True),
        ("prepared indep study", False),
        ("smart indep prepared | study", False),
        ("study indep prepared | smart", False),
        ("smart INDEP study | prepared=yes", False),
        ("smart indep study, prepared", False),
    ],
)
def test_known_independence(query, independent):
    assert ask(query, EXAM) == {"independent": independent}


def test_a_distribution_comes_with_its_likeliest_value():
    expected = {"distribution": {"yes": 0.473684, "no": 0.526316}, "map": "no"}
    assert ask("burglary | alarm=yes", BURGLARY) == expected
    both = ask("earthquake, burglary | alarm=yes", BURGLARY)
    assert (both["distribution"]["no, yes"], both["map"]) == (0.421053, "no, no")


def test_a_chain_agrees_with_matrix_products(save):
    random = np.random.default_rng(1)
    prior, first, second = random.dirichlet([1] * 3), *random.dirichlet([1] * 3, (2, 3))
    tables = [
        save(header + "".join(f"\n{','.join(map(str, at))},{p}" for at, p in np.ndenumerate(cells)))
        for header, cells in (("b,c,p", second), ("a,p", prior), ("b,a,p", first.T))
    ]
    joint = prior * (first @ second)[:, 2]
    found = ask("a | c=2", *tables)["distribution"]
    assert list(found.values()) == pytest.approx(joint / joint.sum(), rel=1e-5)
    assert ask("a indep c | b", *tables) == {"independent": True}
    assert ask("a indep c", *tables) == {"independent": False}


def test_rare_events_keep_their_digits_and_their_dependence(save):
    table = save("a,b,p\n1,1,1e-12\n1,0,1e-12\n0,1,1e-12\n0,0,1")
    assert ask("a=1", table) == {"probability": 2e-12}
    assert ask("a indep b", table) == {"independent": False}


PLAIN = "wet grass,rain,p\nyes,yes,0.25\nyes,no,0.125\nno,no,0.625\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.upper().replace(",", " , "),
        PLAIN.replace("\n", ",,\n,,,,\n\n"),
        "\n".join(f",{line}" for line in PLAIN.splitlines()),
        "Garden survey, 2024,\n\n" + PLAIN,
        "Values of p\nand again, p\n" + PLAIN + "# Checked twice, p\n# no,yes,0.5\n",
        "p,rain,wet grass\n0.25,yes,yes\n0.125,no,yes\n0.625,no,no\n",
        PLAIN.replace("\n", ",checked\n").replace("p,checked", "p,Remarks"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        '"wet grass" rain p\nyes   yes  1/4\nyes   no   1/8\nno    no   5/8',
        '"Wet grass","Rain","P(wet, rain)"\n"yes","yes","25%"\nYes,no,"12,5 %"\nno,NO,6.25E-1',
    ],
)
def test_a_table_is_read_however_it_was_saved(save, content):
    assert ask("rain=yes | wet grass=yes", save(content)) == {"probability": 0.666667}


def test_another_encoding_is_named_and_then_read(save):
    table = save("café,p\nsí,0.25\n#2,0.75".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        ask("café", table)
    assert ask("café", table, "--encoding", "cp1252")["distribution"] == {"sí": 0.25, "#2": 0.75}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("a,count\nx,3", "no header"),
        ("a,p\n", "no rows"),
        ("a,A,p\nx,x,1", "line 1: two columns"),
        ("a,p\nx,0.5\nX,0.5", "line 3: line 2 has the same values"),
        ("a,b,p\nx,y,0.5\n,z,0.5", "line 3: expected a value for each"),
        ("a,p\nx,0,5\ny,0,5", "line 2: expected a value for each"),
        ("a,p\nx,half", "line 2: 'half' is not a probability"),
        ("a,p\nx,nan", "line 2: 'nan' is not a probability"),
        ("a,p\nx,-0.5\ny,1.5", "line 2: '-0.5' is not a probability"),
        ("a,p\nx,1/0", "line 2: '1/0' is not a probability"),
        ("a,p\nx,0.5\ny,0.4", "sums to 0.9"),
        pytest.param("a,p\n" + "x" * 10_000_000 + ",1", "a line is limited", id="long cell"),
        (b"PK\x03\x04", "not a workbook"),
    ],
)
def test_a_wrong_table_is_refused_with_its_place(save, content, message):
    with pytest.raises(InputError, match=rf"table0\.csv.*{message}"):
        ask("a", save(content))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("snow", r"'snow' is not a variable of the tables \(wet grass, rain\)"),
        ("rain=maybe", r"'maybe' is not a value of rain \(yes, no\)"),
        ("rain | wet grass=no, rain=yes", "impossible"),
        ("rain | wet grass", "needs a value"),
        ("rain, wet grass=no", "every variable a value, or none"),
        ("rain indep RAIN", "twice"),
        ("rain=yes indep wet grass", "without values"),
        ("rain | a=b | c=d", "at most one"),
        *((query, "lacks a name or a value") for query in ("", "rain=", "rain |", "rain indep")),
    ],
)
def test_a_wrong_query_is_refused(save, query, message):
    with pytest.raises(InputError, match=message):
        ask(query, save(PLAIN))


def test_a_product_that_is_no_distribution_or_too_large_is_refused(save):
    with pytest.raises(InputError, match="the product of the tables sums to"):
        ask("alarm", BURGLARY, BURGLARY)
    coins = [save(f"coin{number},p\nH,0.5\nT,0.5") for number in range(60)]
    assert ask("coin0=H, coin19=T", *coins[:20]) == {"probability": 0.25}
    for many in (24, 60):
        with pytest.raises(InputError, match="too large to hold"):
            ask("coin0", *coins[:many])


def test_the_command_prints_text_and_exits_2_on_a_mistake(deciban, save):
    table = save("a,p\n\x1b[2J,0.25\n[bold],0.75")
    assert deciban("ask", "a", table).stdout.split() == (
        [r"P(a)", r"\x1b[2J", "0.25", "[bold]", "0.75", "(most", "likely)"]
    )
    missing = deciban("ask", "a", "nowhere.csv")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert missing.stderr.startswith("deciban: nowhere.csv: No such file")
