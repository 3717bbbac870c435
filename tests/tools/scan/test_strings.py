import pytest


def listed(ran):
    return [(f.value, f.where.offset, f.where.encoding) for f in ran.findings]


@pytest.mark.parametrize("shift", [2, 3])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("plain text", "ascii"),
        ("plain text", "utf-16le"),
        ("Пароль: café 😀", "utf-8"),
        ("Введите пароль", "utf-16le"),
        *((t, e) for t in ("请输入密码", "密码 is 错误") for e in ("utf-8", "utf-16le", "gbk")),
    ],
)
def test_a_string_is_listed_once_and_whole(run_tool, shift, text, encoding):
    ran = run_tool("strings", bytes(shift) + text.encode(encoding) + bytes(4))
    assert ran.conclusive
    assert listed(ran) == [(text, shift, encoding)]


def test_neighbours_of_different_widths_keep_their_own_characters(run_tool):
    data = b"narrow one\0" + "wide one\0".encode("utf-16le") + b"\xcc" * 16 + b"\0"
    assert run_tool("strings", data).values("string") == ["narrow one", "wide one"]


def test_a_big_endian_text_file_is_read(run_tool):
    ran = run_tool("strings", "\ufeffbig endian".encode("utf-16be"))
    assert listed(ran) == [("big endian", 2, "utf-16be")]


def test_strings_can_be_chosen_by_text_length_and_encoding(run_tool):
    data = b"KEY\0a key here\0other text\0\0" + "wide key".encode("utf-16le")
    chosen = lambda **params: run_tool("strings", data, **params).values("string")  # noqa: E731
    assert chosen(containing="key") == ["KEY", "a key here", "wide key"]
    assert chosen(min_length=9) == ["a key here", "other text"]
    assert chosen(encodings=["utf-16"]) == ["wide key"]


def test_a_cut_list_is_partial_and_says_how_to_go_on(run_tool):
    data = b"first\0second\0third"
    page, rest = run_tool("strings", data, limit=2), run_tool("strings", data, skip=2, limit=1)
    assert (page.values("string"), page.coverage) == (["first", "second"], "partial")
    assert "skip=2" in page.causes[0]
    assert (rest.values("string"), rest.coverage) == (["third"], "full")


def test_a_very_long_string_comes_in_pieces(run_tool):
    ran = run_tool("strings", b"-" * 70_000)
    assert [(f.where.offset, len(f.value)) for f in ran.findings] == [(0, 65536), (65536, 4464)]
