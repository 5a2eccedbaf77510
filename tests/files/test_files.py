"""Files as people save them."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from moderation.domain.errors import InputError
from moderation.files.records import Layout
from moderation.files.results import write_results
from moderation.files.rows import Row, append_rows, read_posts, read_rows
from moderation.new_file import new_file

ROWS = [
    Row(text='a, "b"; c', harmful=True, labels={"spam": True}),
    Row(text="你好\n再见", harmful=False),
]
CLEAN = 'text,harmful,spam\n"a, ""b""; c",1,1\n"你好\n再见",0,\n'


def read(name, content, **layout):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_rows(Path(name), Layout(**layout)))


@pytest.mark.parametrize(
    ("name", "content", "layout"),
    [
        ("a.csv", CLEAN, {}),
        ("a.csv", 'harmful, text, spam\n1, "a, ""b""; c", 1\n0, "你好\n再见", ', {}),
        (
            "a.csv",
            '\ufeffMy posts, "May\r\n;;\r\n Text ;HARMFUL;Spam;\r\n'
            '"a, ""b""; c";Yes;TRUE\r\n;;\r\n"你好\n再见"; no \r\n',
            {},
        ),
        ("A.TSV", 'text\tharmful\tlabels.spam\na, "b"; c\t1.0\t是\n"你好\n再见"\t0.0\t\n', {}),
        (
            "a.csv",
            CLEAN.replace("text,harmful", "内容,违规").encode("gb18030"),
            {"encoding": "gb18030", "text_column": "内容", "label_column": "违规"},
        ),
        ("a.csv", CLEAN.replace("1,1", "1.00E+00,１"), {}),
        ("a.csv", CLEAN.replace("1,1", "1E+00,1e0"), {}),
        ("a.json", json.dumps([row.model_dump() for row in ROWS], indent=2), {}),
        ("a.jsonl", "\n" + json.dumps([row.model_dump() for row in ROWS]), {}),
        ("a.json", "\n".join(row.model_dump_json() for row in ROWS), {}),
        ("a.txt", CLEAN.encode("utf-16"), {"encoding": "utf-16", "format": "csv"}),
    ],
    ids=range(11),
)
def test_a_table_reads_the_same_however_it_is_saved(name, content, layout):
    assert read(name, content, **layout) == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_posts():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("May")
    for row in (
        ["Posts"],
        [],
        [None, "Text", "harmful", "spam"],
        [7, ROWS[0].text, True, 1],
        [],
        [8, ROWS[1].text, 0],
    ):
        sheet.append(row)
    book.save("a.xlsx")
    assert list(read_rows(Path("a.xlsx"))) == ROWS
    book.copy_worksheet(sheet)
    book.save("a.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        list(read_rows(Path("a.xlsx")))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "body,harmful\nhi,1", "a.csv: no column is named 'text'.*--text-column"),
        ("a.csv", "title\ntext,harmful\nhi,0\nwell, no,1", "line 4: it has more cells"),
        ("a.csv", 'text\nfine\n"never closed\nmore', "line 3: .*quotation marks"),
        ("a.csv", "text,Text\na,b", "two columns are named"),
        ("a.csv", "text,harmful\nhi,2", "line 2: harmful: a label should be 1/0"),
        ("a.csv", "text\n你好".encode("gb18030"), "not UTF-8.*--encoding"),
        ("a.xlsx", "text", "a.xlsx: .*not a zip"),
        ("a.xls", "text", "save it as .xlsx"),
        ("a.csv", "id,type,content\n1,text,you stupid idiot\n2,image,x", "line 1 looks like the"),
        ("a.csv", ",type,content\n\n0,text,you stupid idiot", "line 1 looks like the header"),
        ("a.csv", "word\nred\nblue\ngreen\ntext\nlast", "line 1 looks like the header"),
        ("a.tsv", 'text\n"one\ntwo"\nthree', "line 2: its quotation mark may join 2 lines"),
        ("messages.html", "<div>hi</div>", "export the chat as JSON"),
        ("a.txt", "\n<!DOCTYPE html>\n<p>hi</p>", "export the chat as JSON"),
        ("a.txt", '{\n "name": "chat"', "looks like JSON: name --format json"),
        ("a.txt", "hi\nthere".encode("utf-16-le"), "not UTF-8"),
        ("a.json", '[{"text": "hi"}, {"text": "secret', "cut short, after 1 items$"),
        ("a.json", '{\n"posts": []}', "no list of posts"),
        ("a.json", '[{"text": "hi"}, {"body": "hi"}]', "item 2: no column is named 'text'"),
        ("a.json", "[" * 5000, "nested more than"),
        ("a.jsonl", '{"text": true}', "line 1: text: Input should be a valid string"),
    ],
    ids=range(21),
)
def test_what_cannot_be_read_is_named(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_a_mistyped_format_is_refused():
    with pytest.raises(InputError, match=r"--format should be one of .*csv"):
        read("a.csv", CLEAN, format="cvs")


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.tsv", 'id\ttext\n1\t"oh\n2\tfine\n3\tno"\n4\tend', ['"oh', "fine", 'no"', "end"]),
        ("a.tsv", 'text\tid\n"so" he said\t1\n"open\t2\nend\t3', ['"so" he said', '"open', "end"]),
        ("a.tsv", 'id\ttext\n1\t"two\n\nparts"\n2\tend', ["two\n\nparts", "end"]),
        ("a.csv", "My posts\n\ntext\nhi", ["hi"]),
        ("a.jsonl", '{"text": 666}', ["666"]),
        ("a.json", '["hi", 666, "half \\ud83d"]', ["hi", "666", "half \ufffd"]),
        ("a.json", '[{"type": "comment", "ts": 1, "user": "a", "text": "hi"}]', ["hi"]),
        ("a.json", '[{"text": null}, {"text": "hi"}]', ["", "hi"]),
        ("a.txt", "[doge] hi\n{not json}", ["[doge] hi", "{not json}"]),
    ],
    ids=range(9),
)
def test_every_text_is_read_as_it_was_written(name, content, texts):
    assert [row.text for row in read(name, content)] == texts


def test_results_stand_beside_the_inputs_columns(moderator):
    Path("in.csv").write_text("id;Text;spam\n007;=1+1;maybe\n")
    [(text, record)] = read_posts(Path("in.csv"), Layout())
    results = [(record.values, *moderator.check([text]))]
    for name in ("out.csv", "out.jsonl"):
        write_results(Path(name), results)
    [row] = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (row["id"], row["Text"], row["spam"], row["verdict.action"]) == (
        "007",
        "'=1+1",
        "maybe",
        "allow",
    )
    line = json.loads(Path("out.jsonl").read_text())
    assert (line["Text"], line["verdict"]["action"]) == ("=1+1", "allow")
    with pytest.raises(InputError, match="exists"):
        write_results(Path("in.csv"), results)


def test_a_table_of_results_has_the_columns_that_only_later_rows_bring(moderator):
    records = [{"text": "a"}, {"text": "b\r\n", "=note": "你"}]
    write_results(Path("out.csv"), zip(records, moderator.check(["a", "b"]), strict=True))
    rows = csv.DictReader(Path("out.csv").read_bytes().decode("utf-8-sig").splitlines(True))
    assert [(row["text"], row["'=note"]) for row in rows] == [("a", ""), ("b\r\n", "你")]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_appended_rows_start_on_a_line_of_their_own(ending):
    path = Path("a.jsonl")
    path.write_text(ROWS[0].as_json() + ending)
    append_rows(path, ROWS[1:])
    assert path.read_text("utf-8").splitlines() == [row.as_json() for row in ROWS]


def test_a_file_that_appears_meanwhile_is_not_overwritten():
    path = Path("out.csv")
    with pytest.raises(InputError, match="exists"), new_file(path) as draft:  # noqa: PT012
        draft.write_text("ours")
        path.write_text("theirs")
    assert [each.read_text() for each in Path().iterdir() if each.name != "home"] == ["theirs"]


def test_a_note_beside_a_sheets_table_is_left_out():
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append(["hello", None, "ask Ann"])
    book.save("a.xlsx")
    assert [row.text for row in read_rows(Path("a.xlsx"))] == ["hello"]
