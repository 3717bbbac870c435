import io

import pytest

from luduan.inputs.terms import clean_terms, read_lines

ENTRIES = ["bad-site.com", "回连地址", "Mozilla/5.0 (KHTML, like Gecko)", 'say "hi"']
AS_EXCEL_QUOTES = [*ENTRIES[:2], f'"{ENTRIES[2]}"', '"say ""hi"""']


@pytest.fixture
def read(tmp_path):
    def saved(content, name="list.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lines(tmp_path / name)

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16le", "utf-16be"])
@pytest.mark.parametrize("between", ["\n", "\r\n", "\r", " \xa0\t\r\n\r\n# a note\n \u200b"])
def test_a_list_reads_the_same_however_it_was_saved(read, encoding, between):
    assert read((between.join(ENTRIES) + between).encode(encoding)) == ENTRIES


@pytest.mark.parametrize("ending", ["\r\n", ",\r\n", ";;\r\n;;\r\n"])
def test_one_column_from_a_spreadsheet_is_unquoted(read, ending):
    assert read(ending.join(AS_EXCEL_QUOTES) + ending, "list.csv") == ENTRIES


def test_questions_may_have_commas(read):
    questions = ["What is the key, in hex?", "Which port, if any?", "Also, who signed it?"]
    assert read("\n".join(questions)) == questions


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"one\ntwo")))
    assert read_lines("-") == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("indicator,type\nbad-site.com,domain\n", "line 1.*columns parted by commas"),
        ("bad-site.com, our C2\n203.0.113.7, a proxy\n", "commas"),
        ("one.com, two.com, three.com", "commas"),
        ("Title\n\nbad-site.com;domain\n203.0.113.7;ip\n", "line 3.*semicolons"),
        ("one\ntwo\nbad-site.com\tdomain\n", "line 3.*tabs"),
        ("ok\n回连地址".encode("gbk"), "line 2.*Save it as UTF-8"),
        (b"PK\3\4workbook", "workbook"),
        ("1.38001E+10", "rounded"),
    ],
)
def test_a_list_that_could_be_misread_is_refused(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_a_missing_list_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read .*gone"):
        read_lines(tmp_path / "gone")


def test_terms_are_distinct_and_in_order():
    assert clean_terms([" b", "a", "", "b\xa0", "http://a.com/"]) == ["b", "a", "http://a.com/"]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("hxxp://a[.]b", "http://a.b"),
        ("hXXps[://]a(.)b[:]80", "https://a.b:80"),
        ("bob [at] bad-site [dot] com", "bob@bad-site.com"),
        ("bad\u200b\u2011site.com", "bad-site.com"),
        ("one.com, two.com", "one.com"),
        ("\x1b[32mbad-site.com\x1b[0m", "bad-site.com"),
        ("two\xa0words", "two words"),
        ("- bad-site[.]com,", "bad-site.com"),
        ("“two words”", "two words"),
        ("bad-site.com  # the C2", "bad-site.com"),
        ("ab" * 16 + "  sample.exe", "ab" * 16),
    ],
)
def test_a_defanged_or_decorated_term_is_searched_both_ways(typed, plain):
    terms = clean_terms([typed])
    assert (terms[0], terms[-1]) == (plain, typed)
