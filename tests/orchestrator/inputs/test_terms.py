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
        ("one\r\n".encode("utf-16") + b"bad-site.com\r\n", "line 2.*Save it as UTF-8"),
        ('{\n "mutex": "one"\n}\n', "JSON"),
        ('<?xml version="1.0"?>\n<ioc>one</ioc>\n', "XML"),
        ("1.38001E+10", "rounded"),
        ("\r\n# only a note\r\n", "no entries"),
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


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        *(
            (line, "bad-site.com")
            for line in (
                *("Domain: bad-site[.]com", "域名：bad-site。com", "1、bad-site.com；"),
                *("bad-site.com (C2)", "| bad-site.com | domain |", "**bad-site.com**"),
                *("*.bad-site.com", "bad-site.com.", "bad-site\\.com", "bad–site.com"),
                *("•\tbad-site.com", '{"value": "bad-site.com"}', "Bad-Site.com"),
                *('"value": "bad-site.com",', '"bad-site.com" (C2)'),
            )
        ),
        (f"MD5 (a.exe) = {'ab' * 16}", "ab" * 16),
        ("Mutex: Global\\one", "Global\\one"),
        ("203.0.113.9:443", "203.0.113.9"),
        ("203.0.113.0/24", "203.0.113.77"),
        ("203.0.113.4-203.0.113.9", "203.0.113.7"),
        ("203.0.113.4 - 9", "203.0.113.9"),
        ("[2001:DB8:0::1]:443", "2001:db8::1"),
        ("C:\\\\Users\\\\a.exe", "C:\\Users\\a.exe"),
        ("http:\\/\\/a.com\\/x", "http://a.com/x"),
        ("it’s here", "it's here"),
        ("münchen.de", "xn--mnchen-3ya.de"),
    ],
)
def test_a_line_pasted_from_a_report_is_searched_for_what_it_names(read, line, meant):
    assert meant in clean_terms(read(f"first\n{line}\nlast\n"))


@pytest.mark.parametrize(
    "line",
    [
        "cmd.exe /c ping 127.0.0.1",
        "x = document.cookie",
        'CreateObject("WScript.Shell")',
        "Mozilla/5.0 (Windows NT 10.0) Chrome/120.0.0.0",
        "Kernel32.dll",
    ],
)
def test_commands_and_code_are_searched_whole(read, line):
    assert clean_terms(read(line)) == [line]


def test_a_phrase_that_is_quoted_or_typed_is_searched_whole(read):
    phrase = "see example.com for help"
    assert clean_terms(read(f'"{phrase}"')) == clean_terms([phrase]) == [phrase]


def test_lines_cut_from_a_json_document_keep_their_quotes(read):
    assert read('"host": "bad-site.com",\n"port": "443",')[0] == '"host": "bad-site.com"'
    assert "bad-site.com" in clean_terms(read('"host": "bad-site.com",\n"port": "443",'))


def test_markdowns_fences_and_rules_are_no_terms(read):
    assert read("```text\none\n```\n---\n|---|:---:|\n-----BEGIN") == ["one", "-----BEGIN"]


def test_a_list_given_as_one_term_is_searched_line_by_line():
    assert clean_terms(["one\r\ntwo"])[:2] == ["one", "two"]


@pytest.mark.parametrize("network", ["10.0.0.0/23", "10.0.0.0-10.0.1.0"])
def test_a_network_too_wide_to_search_is_refused(network):
    with pytest.raises(ValueError, match="--regex"):
        clean_terms([network])
