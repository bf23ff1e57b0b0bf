import io
import json

import pytest

from flowcore.errors import InputError
from flowcore.inputs import formats
from flowcore.inputs.datasets import AmbiguousInput, Row, read_dataset
from flowcore.limits import MAX_TEXT_CHARACTERS

TEXTS = ["A fine, warm film.", 'She said "never again"; then left', "NA", "这部电影很好看 😀"]
QUOTED = ['"' + text.replace('"', '""') + '"' for text in TEXTS]


def read(name, text, **options):
    upload = io.BytesIO(text.encode())
    upload.name = name
    return read_dataset(upload, **options)


def texts(name, text, **options):
    return [row.text for row in read(name, text, **options)]


def lines(template, cells):
    return "".join(template.replace("{}", cell) + "\n" for cell in cells)


CLEAN = "text,label\n" + lines("{},1", QUOTED)
SAVED = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons.csv": "Label;TEXT\n" + lines("1;{}", QUOTED),
    "title.csv": "Reviews of 2024\n\n" + CLEAN,
    "title above one column.csv": "My reviews\n\ntext\n" + lines("{}", QUOTED),
    "survey.csv": "Sent,What did you think of the film?\n" + lines("2024-01-31,{}", QUOTED),
    "empty rows.csv": CLEAN.replace("\n", "\n,\n\n"),
    "unusual name.csv": "id,opinion\n" + lines("7,{}", QUOTED),
    "no header.csv": lines("1,{}", QUOTED),
    "one column.csv": "opinion\n" + lines("{}", QUOTED),
    "typed.csv": "text\n" + lines("{}", TEXTS),
    "typed without header.csv": lines("{}", TEXTS),
    "research.tsv": "label\ttext_a\n" + lines("1\t{} ", TEXTS),
    "spreadsheet.tsv": "sentence\tlabel\n" + lines("{}\t1", QUOTED),
    "table.txt": "label\ttext\n" + lines("1\t{}", TEXTS),
    "lines.txt": lines("{}\n", TEXTS),
    "objects.jsonl": lines('{"id": 1, "text": {}}', map(json.dumps, TEXTS)),
    "strings.jsonl": lines("{}", map(json.dumps, TEXTS)),
    "array.json": json.dumps([{"review": text} for text in TEXTS], indent=2),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(name):
    rows = read(name, SAVED[name])
    assert [(row.index, row.text, row.text_pair, row.problem) for row in rows] == [
        (index, text, None, None) for index, text in enumerate(TEXTS)
    ]


@pytest.mark.parametrize("first", [["Good, very good", "bad film"], ["great", "awful"], ["1984", "Up"]])
def test_a_first_row_of_data_is_not_taken_for_a_header(first):
    assert texts("a.csv", "\n".join(first)) == first


@pytest.mark.parametrize(
    "table", ["Terrible\nThe plot makes no sense", "first,second\nThe sky is blue,The sea"]
)
def test_a_first_row_that_could_be_either_is_asked_about(table):
    with pytest.raises(AmbiguousInput) as raised:
        read("a.csv", table)
    assert raised.value.option == "header"
    assert [len(read("a.csv", table, header=answer)) for answer in ("yes", "no")] == [1, 2]


@pytest.mark.parametrize(
    "first", ["Text, not subtext, is all it has.", "Nice, text", "[1] A note", '"Go," I said']
)
def test_a_text_file_is_never_cut_at_its_punctuation(first):
    given = [first, "Slow, but worth it.", "Dull; and, at times, long", '"Wow"']
    assert texts("a.txt", "\n".join(given)) == given


def test_the_other_columns_are_kept_and_the_reading_is_summed_up():
    rows = read("a.csv", "Id,Text,Stars\n007,A fine film,5\n8,,1", gold="stars")
    assert [(row.gold, row.columns) for row in rows] == [
        ("5", {"Id": "007", "Stars": "5"}),
        ("1", {"Id": "8", "Stars": "1"}),
    ]
    assert rows.summary == "Read 2 rows, from 'A fine film' (line 2) to line 3."


def test_data_that_looks_like_a_name_loses_no_row():
    assert len(texts("a.txt", "Slow but good\n\nComment\n\nFar too long")) == 3
    assert len(texts("a.csv", "Far too long,N/A\nSlow but good,1\nNot my thing,0", header="no")) == 3
    for table in ("Who is it,question\nWhere is it,question", "Far too long,N/A\nSlow but good,1"):
        with pytest.raises(AmbiguousInput, match="may be names or data"):
            read("a.csv", table)


def test_the_plainest_table():
    assert texts("a.tsv", "I love it\t1\nI hate it\t0") == ["I love it", "I hate it"]


def test_a_header_above_text_without_spaces():
    assert texts("a.csv", "评论\n这部电影很好看\n") == ["这部电影很好看"]


def test_quotes_in_a_research_tsv_are_text():
    pairs = [('"We won," he said.', '"It is over'), ('It is done."', '"All of it."')]
    header = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
    rows = read("a.tsv", header + lines("1\t10\t11\t{}", map("\t".join, pairs)))
    assert [(row.text, row.text_pair) for row in rows] == pairs


def test_a_cell_may_hold_line_breaks():
    assert read("a.csv", 'text,label\n"One\n\ntwo",1\nThree,0') == [
        Row(0, "line 2", "One\n\ntwo"),
        Row(1, "line 5", "Three"),
    ]


def test_json_keys_ignore_case():
    assert texts("a.jsonl", '{"text": "a"}\n{"Text": "b"}') == ["a", "b"]


def test_columns_can_be_chosen():
    table = "first,second\nThe sky is blue,The sea is green\n"
    with pytest.raises(AmbiguousInput) as raised:
        read("a.csv", table, header="yes")
    assert (raised.value.option, raised.value.choices) == ("column", ("first", "second"))
    assert read("a.csv", table, column="SECOND") == [Row(0, "line 2", "The sea is green")]
    assert read("a.csv", table, column="second", pair_column="first")[0].text_pair == "The sky is blue"
    with pytest.raises(InputError, match="choose the pair column"):
        read("a.csv", table, column="first", pair_column="third")


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("a.csv", " ,1", "no text in 'text'"),
        ("a.csv", "Good, very good,1", "more cells"),
        ("a.csv", '"Never closed,1', "opens a quote"),
        ("a.csv", "x" * (2 * MAX_TEXT_CHARACTERS) + ",1", "limit of 100,000 characters"),
        ("a.jsonl", '{"text": "cut', "not valid JSON"),
        ("a.jsonl", "[" * 100_000, "not valid JSON"),
        ("a.jsonl", '{"text": null}', "no text in 'text'"),
        ("a.jsonl", '{"text": "\\ud83d"}', "half of an emoji"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_reported_and_the_rest_go_on(name, bad, cause):
    if name == "a.csv":
        rows = read(name, f'text,label\nOne,1\n{bad}\nTwo,0\n"Three,\nfour",1')
    else:
        rows = read(name, f'\n{{"text": "One"}}\n{bad}\n{{"text": "Two"}}\n{{"text": "Three,\\nfour"}}')
    assert [row.text for row in rows] == ["One", None, "Two", "Three,\nfour"]
    assert (rows[1].index, rows[1].name) == (1, "line 3")
    assert cause in rows[1].problem


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "text,label\n", "has no rows"),
        ("a.txt", " \n\n", "has no rows"),
        ("a.txt", "a\0b\0", "null characters"),
        ("a.jsonl", "{'text': 'a'}\n", "not valid JSON"),
        ("a.jsonl", "{}\n", "No row has any field"),
        ("a.JPG", "x", "give the folder"),
    ],
)
def test_refusals_name_the_cause(name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(name, text)


def test_a_json_array_on_one_line_has_the_limit_of_a_table(monkeypatch):
    monkeypatch.setattr(formats, "MAX_TABLE_LINES", 2)
    with pytest.raises(InputError, match="limit of 2 rows"):
        read("a.json", '["a", "b", "c"]')


def test_a_folder_of_pictures(tmp_path):
    for name in ("b.JPEG", "cats/a.heic", "a.png", "._a.png", ".cache/c.png", "labels.csv", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    names = ["a.png", "b.JPEG", "cats/a.heic"]
    assert read_dataset(tmp_path) == [
        Row(n, name, image=tmp_path / name, gold="cats" if n == 2 else None) for n, name in enumerate(names)
    ]


def test_a_folder_of_series(tmp_path):
    with pytest.raises(InputError, match="no readable pictures or CSV files"):
        read_dataset(tmp_path)
    (tmp_path / "a.csv").touch()
    assert read_dataset(str(tmp_path)) == [Row(0, "a.csv", series=tmp_path / "a.csv")]
