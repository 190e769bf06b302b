"""Tables on the command line: every way of saving gives the same samples, or a message that says where."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from command_line import run_command  # noqa: F401
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fewatoms as fa
from fewatoms.cli._tables import TableOptions, read_table
from fewatoms.cli._tables.cells import number

NAMES = ["Länge (cm)", "weight", "net price"]
CLASSES = ["rosé", "NA", "007", '=A1; "b", c']
Y = np.array(CLASSES * 6)
X = np.random.default_rng(0).normal([0, 5000, 900], [0.1, 30, 2], (len(Y), 3))
X = (X + np.arange(len(Y))[:, None] % 4 * [-1.5, 1000, 70]).round(2)
X[:, 1] = X[:, 1].round()


def rows_of(X=X, y=Y, names=NAMES):
    return [[*names, "kind"], *([*x, label] for x, label in zip(X.tolist(), y.tolist(), strict=True))]


def save(path, rows, separator=",", encoding="utf-8", **dialect):
    if str(path).endswith(".xlsx"):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, lines in rows.items() if isinstance(rows, dict) else [("Data", rows)]:
            sheet = book.create_sheet(name)
            for line in lines:
                sheet.append(line)
            for cell in (cell for line in sheet for cell in line if cell.data_type == "f"):
                cell.data_type = "s"
        book.save(path)
    else:
        with open(path, "w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=separator, **dialect).writerows(rows)
    return Path(path)


def read(text, suffix=".csv", features=None, **options):
    Path(f"table{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(Path(f"table{suffix}"), TableOptions(**options), features, labelled="label" in options)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_column(name, values):
    return lambda rows, _: [[value, *row] for value, row in zip([name, *values], rows, strict=True)]


def recased(rows, _):
    return [*rows[:5], [*rows[5][:-1], " ROSÉ "], *rows[6:]]


# In the order in which they can be applied. Each gets the rows and the function that writes a number.
CHANGES = {
    "case of a label": recased,
    "dates": with_column("day", [f"{day + 1:02}.03.2024" for day in range(len(Y))]),
    "remarks": with_column("remark", ["", "it's dry, or not", "two\nlines"] * 8),
    "empty column": with_column("", [""] * len(Y)),
    "row numbers": with_column("ID", range(101, 101 + len(Y))),
    "totals": lambda rows, shown: [*rows, [""] * (len(rows[0]) - 4) + [*map(shown, X.sum(axis=0)), "Total"]],
    "capital names": lambda rows, _: [[f"{name.upper()} " for name in rows[0]], *rows[1:]],
    "repeated header": lambda rows, _: [*rows[:9], rows[0], *rows[9:]],
    "empty rows": lambda rows, _: [*rows[:3], [], [""] * len(rows[0]), *rows[3:], []],
    "footnote": lambda rows, _: [*rows, [], ["Source: the cellar, 2024"]],
    "title": lambda rows, _: [["Kind"], ["Samples:", 24], [], *rows],
}


@settings(
    max_examples=80,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    changes=st.sets(st.sampled_from(list(CHANGES))),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")]),
    separator=st.sampled_from([",", ";", "\t", "|", None]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    lineterminator=st.sampled_from(["\r\n", "\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_every_way_of_saving_gives_the_same_table(changes, marks, separator, encoding, **dialect):
    def shown(value):
        if separator is None and marks == ("", "."):
            return float(value)
        return f"{value:,.2f}".removesuffix(".00").translate({ord(","): marks[0], ord("."): marks[1]})

    rows = [[cell if isinstance(cell, str) else shown(cell) for cell in row] for row in rows_of()]
    for name, change in CHANGES.items():
        rows = change(rows, shown) if name in changes else rows
    path = save("table.csv" if separator else "table.xlsx", rows, separator, encoding, **dialect)

    table = read_table(path, TableOptions(label="kind"), None, labelled=True)
    np.testing.assert_array_equal(table.X, X)
    np.testing.assert_array_equal(table.y, Y)
    assert [name.casefold() for name in table.names] == [name.casefold() for name in NAMES]
    by_name = read_table(path, TableOptions(), NAMES[::-1], labelled=False)
    np.testing.assert_array_equal(by_name.X, X[:, ::-1])


@pytest.mark.parametrize(
    ("cell", "with_point", "with_comma"),
    [
        ("1,234", 1234, 1.234),
        ("0,123", np.nan, 0.123),
        ("1,23,456.5", 123456.5, np.nan),
        ("−1 234,5 €", np.nan, -1234.5),
        ("($1,200.50)", -1200.5, np.nan),
        ("7-", -7, -7),
        ("12.5%", 0.125, np.nan),
        ("1,5E-03", np.nan, 0.0015),
        ("－１．５", -1.5, np.nan),
        ("TRUE", 1, 1),
        *(
            (cell, np.nan, np.nan)
            for cell in ["01.02.2024", "2024-01", "1_000", "10²", "(5", "-5-", "1 23", "e5", "."]
        ),
    ],
)
def test_a_number_is_read_only_as_it_can_be_meant(cell, with_point, with_comma):
    np.testing.assert_array_equal([number(cell, "."), number(cell, ",")], [with_point, with_comma])


@pytest.mark.parametrize(
    ("text", "options", "names", "values"),
    [
        ("1,2.5\n4,3\n", {}, None, [[1, 2.5], [4, 3]]),
        (
            "# x y\n1.0e+00   2.5e+00\n-4.0e+00  3.0e+00\n",
            {"suffix": ".txt"},
            ["x", "y"],
            [[1, 2.5], [-4, 3]],
        ),
        ("x\n1.5\n2\n", {}, ["x"], [[1.5], [2]]),
        ("My data\nx,y\ncm,kg\n1,5\n4,3\n", {}, ["x", "y"], [[1, 5], [4, 3]]),
        (",0,1,2\n0,5,4,6\n1,3,9,2\n", {}, ["0", "1", "2"], [[5, 4, 6], [3, 9, 2]]),
        ("k,400,410\na,3,1\nb,1,2\n", {"label": "k"}, ["400", "410"], [[3, 1], [1, 2]]),
        ("410.0,400.0\n3,1\n", {"features": ["400", "410"]}, ["400.0", "410.0"], [[1, 3]]),
        ("400 nm,410 nm\n3,1\n", {}, ["400 nm", "410 nm"], [[3, 1]]),
        (",x\n0,1.5\n1,2\n", {}, ["x"], [[1.5], [2]]),
        ("Start date,x\n45352,1\n", {}, ["x"], [[1]]),
        ("x,y\n1\0,2\n\ufeff3,4\n\x1a", {}, ["x", "y"], [[1, 2], [3, 4]]),
        ("7,8\n3,1\n", {"header": 1}, ["7", "8"], [[3, 1]]),
        ("5,1,a\n4,3,b\n", {"label": "3"}, None, [[5, 1], [4, 3]]),
        ("x;y\n1.234;2\n", {"decimal": ","}, ["x", "y"], [[1234, 2]]),
        ("x,y\n1.234,2\n", {}, ["x", "y"], [[1.234, 2]]),
        ("x:y\n1:2\n", {"separator": ":"}, ["x", "y"], [[1, 2]]),
        ("x,y,z\n1,,3\n4,5,6\n", {"ignore": ["Y"]}, ["x", "z"], [[1, 3], [4, 6]]),
        ("x,name\n1,b\n2,a\n", {"use": ["name"]}, ["x", "name=a", "name=b"], [[1, 0, 1], [2, 1, 0]]),
        ("a,A\n1,2\n", {"features": ["A", "a"]}, ["A", "a"], [[2, 1]]),
        ("LANGE_cm,b\n1,2\n", {"features": ["Länge cm"]}, ["LANGE_cm"], [[1]]),
        ("x,k\n1,a\n2,a\n3,a Total\n5,b\n1,b\n6,b Total\n9,Grand Total\n", {}, ["x"], [[1], [2], [5], [1]]),
        ("x,y\n1,2\n2,2\n1,3\n3,1\n7,8\n", {}, ["x", "y"], [[1, 2], [2, 2], [1, 3], [3, 1]]),
        ("x,k\n1,a\n2,b\n6,a\n3,Mean\n", {}, ["x"], [[1], [2], [6]]),
        ("x,k\n1,poor\n2,average\n6,good\n3,average\n", {}, ["x"], [[1], [2], [6], [3]]),
        ("x\n0\n1\n0\n0\n1\n", {}, ["x"], [[0], [1], [0], [0], [1]]),
    ],
)
def test_layouts(text, options, names, values):
    table = read(text, **options)
    assert (table.names, table.X.tolist()) == (names, values)


def test_wavelengths_name_the_columns_of_spectra():
    spectra = np.random.default_rng(0).random((5, 8))
    np.savetxt("spectra.csv", [400 + 2.5 * np.arange(8), *spectra], delimiter=",")
    np.testing.assert_array_equal(
        read_table(Path("spectra.csv"), TableOptions(), None, labelled=False).X, spectra
    )


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["1", "2.0", "-3", "1.000000e+00"], [1, 2, -3, 1]),
        (["007", "7", "None", "1.000"], ["007", "7", "None", "1.000"]),
        (["A", "a", "Cat", "cat"], ["A", "a", "Cat", "cat"]),
        (["AaBb", "aabb", "AABB"], ["AaBb", "aabb", "AABB"]),
        (["yes", "Yes", "Yes", "no", "NO"], ["Yes", "Yes", "Yes", "no", "no"]),
        (["rosé", unicodedata.normalize("NFD", "rosé"), "rose"], ["rosé", "rosé", "rose"]),
    ],
)
def test_labels(written, labels):
    assert read("x,k\n" + "".join(f"0.5,{label}\n" for label in written), label="k").y.tolist() == labels


@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [("cp1252", "°C, µm", "crème"), ("cp1251", "длина", "кошка"), ("cp932", "長さ", "ねこ")],
)
def test_a_guessed_encoding_is_shown(capsys, encoding, name, label):
    data = f'"{name}",k\n1,{label}\n2,{label}\n'.encode(encoding)
    for options in ({}, {"encoding": encoding}):
        table = read(data, label="k", **options)
        assert (table.names, table.y[0]) == ([name], label)
        assert ("pass --encoding" in capsys.readouterr().err) == (not options)


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("Title\n\nx,y\n1,2\n3,\n", {}, "row 5, column 'y': the value is missing"),
        ("x,y\n1,2\n3\n", {}, "row 3, column 'y': the value is missing"),
        ("x,y\nNA,NA\n3,4\n", {}, r"row 2, column 'x': the value is missing \(NA\); other cells .*: 1"),
        ("x,y\n1,2\n3,<0.1\n4,<0.1\n", {}, "row 3, column 'y': '<0.1' is not a number"),
        ("x,y\n1,2 cm\n3,4 cm\n", {}, "row 2, column 'y': '2 cm' is not a number"),
        ("x,y\n1,2\n3,1e999\n", {}, "row 3, column 'y': '1e999' is too large"),
        ("x;y\n1;2,5\n3;4.5\n1;0,5\n", {}, "row 3, column 'y': '4.5' does not have a decimal comma"),
        ("x;y\n1;2\n3;4.500\n", {}, "row 3, column 'y': '4.500' is 4.5 with --decimal point, and 4500 with"),
        ('x,y\n1,"4,500"\n', {}, "row 2, column 'y': '4,500' is 4500 with --decimal point"),
        ("x,k\n1,a\n2,5,b\n3,b\n", {"label": "k"}, "row 3 has cells beyond column 2"),
        ("x\n1,5\n2,5\n", {}, "row 2 has cells beyond column 1"),
        ('x,k\n1,a\n2,"b\n3,b\n', {"separator": ","}, "row 3 has a quotation mark out of place"),
        ("x,k\n1,a\n2,\n", {"label": "k"}, "row 3, column 'k': the label is missing"),
        ("x,k\n1,a\n2,#N/A\n", {"label": "k"}, "row 3, column 'k': the label is missing"),
        ("x,k\n1,a\n", {"label": "class"}, "no column 'class', only 'x', 'k'"),
        ("x,k\n1,a\n2,a\n3,a\n", {"label": "a"}, "'a' is a value in column 2"),
        ("x,k\n" + "".join(f"1,{i}.5\n" for i in range(9)), {"label": "k"}, "'k' holds measurements"),
        ("x,k\n1,a\n", {"label": "k", "use": ["k"]}, "--use names column 'k'"),
        ("x,x\n1,2\n", {}, "columns 1, 2 are all named 'x'"),
        ("x,,y\n1,2.5,3\n", {}, "column 2 has numbers but no name"),
        ("a,b\n1,2\n", {"features": ["a", "A", "c"]}, "no column 'A', 'c'"),
        ("400,500,600\n" + "1,3,2\n" * 6, {}, "row 1 may be names or a sample"),
        ("x,y\n", {}, "no columns of numbers"),
        ("", {}, "it is empty"),
        ("x,y\n1,2\n", {"encoding": "utf-9"}, "unknown encoding"),
        ("x,y\n1,2\n", {"suffix": ".xlsx"}, "cannot be read as a workbook"),
        (bytes(range(32)) * 9, {}, "not a text file"),
    ],
)
def test_a_refusal_says_where(text, options, reason):
    with pytest.raises(ValueError, match=rf"^table\.\w+: .*{reason}"):
        read(text, **options)


def test_the_sheet_is_the_one_with_the_columns():
    def read_sheet(**options):
        return read_table(Path("book.xlsx"), TableOptions(label="kind", **options), None, labelled=True)

    sheets = {
        "Read me": [["kind", "the class"]],
        "Prices": [["a", "b"], [1, 2]],
        "2023": rows_of(),
        "Empty": [],
    }
    save("book.xlsx", sheets)
    np.testing.assert_array_equal(read_sheet().X, X)
    save("book.xlsx", sheets | {"2024": [[], *rows_of(X[:2], Y[:2]), [1, "#DIV/0!", 3, "a"]]})
    np.testing.assert_array_equal(read_sheet(sheet="2023").X, X)
    for options, reason in [
        ({}, "the sheets '2023', '2024': choose one with --sheet"),
        ({"sheet": "2024"}, "sheet '2024': row 5, column 'weight': the value is missing"),
        ({"sheet": "2025"}, "no sheet '2025', only 'Read me'"),
    ]:
        with pytest.raises(ValueError, match=reason):
            read_sheet(**options)


def test_train_and_predict_give_what_the_library_gives(run):
    save("wines.csv", rows_of())
    assert (
        "pass --label with the column of the classes" in run("train", "wines.csv", "-o", "model", status=1)[1]
    )
    out, _ = run("train", "wines.csv", "--label", "kind", "-o", "model")
    assert "cross-validated accuracy: 100.00% of 24 samples" in out
    assert re.findall(r"recall 100.00% of 6  (.*)", out) == sorted(CLASSES)
    assert fa.load("model").feature_names_in_.tolist() == NAMES
    expected = fa.BidirectionalClassifier(random_state=0).fit(X, Y)

    # Other columns, in another order.
    rows = rows_of(names=["LANGE (CM)", "Weight", "net_price"])
    save("new.xlsx", [[f"-{i}x" if i else "code", *row[::-1]] for i, row in enumerate(rows)])
    out, err = run("predict", "model", "new.xlsx", "--label", "Kind")
    assert out.splitlines() == Y.tolist()
    assert "accuracy: 100.00% of 24 samples" in err

    out, _ = run("predict", "model", "new.xlsx", "--probabilities", "--keep", "code")
    header, *lines = (line.split("\t") for line in out.splitlines())
    assert (header, lines[0][:2]) == (["code", "label", *sorted(CLASSES)], ["-1x", "rosé"])
    np.testing.assert_allclose(np.array(lines)[:, 2:].astype(float), expected.predict_proba(X), atol=1e-6)
    run("predict", "model", "new.xlsx", "--probabilities", "-o", "shares.npy")
    np.testing.assert_array_equal(np.load("shares.npy"), expected.predict_proba(X))

    run("predict", "model", "new.xlsx", "--probabilities", "--keep", "code", "-o", "out.csv")
    written = list(csv.reader(io.StringIO(Path("out.csv").read_text("utf-8")), quoting=csv.QUOTE_NONNUMERIC))
    assert written[0] == ["code", "label", "007", f"'{CLASSES[3]}", "NA", "rosé"]
    assert [row[:2] for row in written[3:5]] == [["'-3x", "007"], ["'-4x", f"'{CLASSES[3]}"]]


@pytest.mark.parametrize("numbers", [["age"], []])
def test_categories_are_features_that_travel_with_the_model(run, numbers):
    random = np.random.default_rng(0)
    plans = random.choice(["basic", "Basic ", "basic", "pay  as you go", "gold", ""], 90).tolist()
    churns = ["yes" if plan == "gold" else "no" for plan in plans]
    columns = {
        "id": range(90),
        "plan": plans,
        "person": [f"Person {chr(200 + i)}" for i in range(90)],
        "Shop ID": ["north", "south"] * 45,
        "joined": ["2024-01-05", "2024-02-05"] * 45,
        **{name: random.normal(size=90) for name in numbers},
        "churn": churns,
    }
    save("old.csv", [list(columns), *zip(*columns.values(), strict=True)])
    _, err = run("train", "old.csv", "--label", "churn", "-o", "model", "--folds", 0)
    assert "left out as text or dates: 'person', 'Shop ID', 'joined'; --use" in err
    indicators = ["plan=", "plan=basic", "plan=gold", "plan=pay as you go"]
    assert fa.load("model").feature_names_in_.tolist() == numbers + indicators
    assert run("predict", "model", "old.csv")[0].split() == churns

    save("new.csv", [["age", "Plan"], [0.5, "GOLD"], [0.5, "Pay as you go"]])
    assert run("predict", "model", "new.csv")[0].split() == ["yes", "no"]
    save("new.csv", [["age", "Plan"], [0.5, "gold"], [0.5, "silver"]])
    assert (
        "row 3, column 'Plan': training never saw 'silver'" in run("predict", "model", "new.csv", status=1)[1]
    )
    save("new.csv", [[0.5, "gold"], [0.7, "basic"]])
    assert "needs a header" in run("predict", "model", "new.csv", status=1)[1]


def test_a_model_without_names_gets_no_indicators(run):
    fa.save(fa.BidirectionalClassifier(random_state=0).fit(X, Y), "model")
    save("wines.csv", rows_of(y=np.array(["red", "white"] * 12)))
    assert run("predict", "model", "wines.csv")[0].splitlines() == Y.tolist()


def test_categories_keep_case_where_it_counts_and_skip_totals():
    table = read("x,g\n" + "1,A\n2,a\n3,b\n" * 4 + "24,Total\n")
    assert table.names == ["x", "g=A", "g=a", "g=b"]
    assert table.X.tolist() == [[1, 1, 0, 0], [2, 0, 1, 0], [3, 0, 0, 1]] * 4


@pytest.mark.parametrize("name", ["minute", "year", "ID", "PatientNo", "Sample", "#", "Unnamed: 0"])
def test_a_counter_is_left_out_by_its_name(capsys, name):
    text = f"{name},x,k\n" + "".join(f"{i},0.5,{'ab'[i > 6]}\n" for i in range(1, 13))
    is_time = name in ("minute", "year")
    assert read(text, label="k").names == [name] * is_time + ["x"]
    assert ("--ignore it" if is_time else "--use COLUMN") in capsys.readouterr().err
    assert read(text, label="k", use=["1"]).names == [name, "x"]


def test_names_and_labels_cannot_steer_the_terminal(run):
    rows = rows_of(y=np.char.add("\x1b[2J", Y), names=["\x1b]0;title\x07", "\x9b1m", "\u202e"])
    save("wines.csv", rows)
    for command, status in [
        ("train wines.csv --label kind -o model --folds 2", 0),
        ("predict model wines.csv --probabilities --keep 1 --keep kind", 0),
        ("predict model wines.csv --keep absent", 1),
        ("info model", 0),
    ]:
        shown = "".join(run(*command.split(), status=status))
        assert "\\x1b" in shown
        assert re.sub("[\t\n]", "", shown).isprintable()


def test_recall_is_of_samples_that_the_model_has_not_seen(run):
    random = np.random.default_rng(0)
    y = np.array(["common"] * 50 + ["rare"] * 9 + ["single"])
    save("noise.csv", rows_of(random.normal(size=(60, 3)), y))
    out, _ = run("train", "noise.csv", "--label", "kind", "-o", "model")
    recalls = {name: float(share) for share, name in re.findall(r"recall +([\d.]+)% of +\d+  (\w+)", out)}
    assert recalls["single"] == 0
    assert recalls["rare"] < 50 < recalls["common"]
    assert "recall" not in run("train", "noise.csv", "--label", "kind", "-o", "model", "--folds", 0)[0]


@pytest.mark.parametrize("model", ["map", "dictionary"])
def test_models_without_labels_match_columns_too(run, model):
    save("wines.csv", rows_of())
    save("turned.tsv", [row[::-1] for row in rows_of()], "\t")
    run("train", "wines.csv", "--label", "kind", "-o", "model", "--model", model)
    assert run("predict", "model", "turned.tsv", "-q") == run("predict", "model", "wines.csv", "-q")
    assert "needs a classifier" in run("predict", "model", "wines.csv", "--probabilities", status=1)[1]


def test_quiet_leaves_results_and_errors(run):
    save("wines.csv", [*rows_of(), ["A note"]], encoding="cp1252")
    for command in ("train wines.csv --label kind -o model", "predict model wines.csv", "info model"):
        assert bool(run(*command.split())[1]) == (command != "info model")
        for out, err in (run("--quiet", *command.split()), run(*command.split(), "-q")):
            assert out
            assert not err
    assert "error: --output must end in" in run("demo", "-q", "-o", "a.txt", status=1)[1]
