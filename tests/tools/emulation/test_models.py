"""What calls compute, and what is read from printed lines. One program makes many such calls."""

import pytest

from tests.support.native import build

COMPUTED = {
    "M_010-0--  007": '_snprintf(text, 99, "M_%#o-%#x-%.0d-%05.3d", 8, 0, 0, 7);',
    "M_abc_7": """FormatMessageA(0x2400, "M_%1_%2!d!", 0, 0, text, 99,
        (va_list *)(DWORD_PTR[]){(DWORD_PTR)"abc", 7});""",
    "M_20210305": 'strftime(text, 99, "M_%Y%m%d", &(struct tm){0, 0, 0, 5, 2, 121});',
    "M_new_2": """put("w", "M_old_and_long"); put("w", "M_new"); put("a", "_2");
        fread(text, 1, 99, fopen("kept", "r"));""",
    "https://a.example.net/gate": """UrlCombineA("https://a.example.net/x/y", "../gate",
        text, &size, 0);""",
    "M_called_back": 'strcpy(text, "M_before"); EnumSystemLocalesA(rename_it, 1);',
    "M_café": """MultiByteToWideChar(1252, 0, "M_caf\\xe9", -1, wide, 99);
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, 99, 0, 0);""",
}


def test_calls_compute_what_the_real_ones_do(run_tool):
    steps = (
        f"memset(text, 0, size = 99); {step} CreateMutexA(0, 0, text);"
        for step in COMPUTED.values()
    )
    source = f"""char text[99]; wchar_t wide[99]; DWORD size;
    void put(char *mode, char *line) {{ FILE *f = fopen("kept", mode); fputs(line, f); fclose(f); }}
    BOOL CALLBACK rename_it(char *_) {{ strcpy(text, "M_called_back"); return 0; }}
    void never(void *_) {{ CreateMutexA(0, 0, "M_suspended"); }}
    int main() {{ CreateThread(0, 0, never, 0, CREATE_SUSPENDED, 0); {"".join(steps)} }}"""
    ran = run_tool("emulate", build("pe64", source, libraries="shlwapi", headers="shlwapi"))
    assert set(ran.values("mutex", "used")) == COMPUTED.keys()


@pytest.mark.parametrize(
    "condition",
    [
        "GetUserDefaultLangID() == 0x804",
        "count > 1 && strlen(words[1]) == 20",
        'LoadLibraryA("plugin.dll")',
        "!RegEnumKeyA(HKEY_CURRENT_USER, 0, text, 99)",
        'LoadStringA(GetModuleHandleA("user32"), 7, text, 99) && *text == 65',
    ],
    ids=["language", "length", "library", "listing", "resource"],
)
def test_both_sides_of_what_the_machine_decides_are_found(run_tool, condition):
    source = f"""int main(int count, char **words) {{
        char text[99]; CreateMutexA(0, 0, {condition} ? "M_one" : "M_other"); }}"""
    found = [f for f in run_tool("emulate", build("pe64", source)).findings if f.kind == "mutex"]
    assert {f.value for f in found} == {"M_one", "M_other"}
    assert all(f.slot for f in found)


def test_an_address_that_is_only_prepared_is_the_server_if_there_is_no_other(run_tool):
    source = 'int main() { return inet_addr("203.0.113.9") & inet_addr("255.255.0.0"); }'
    found = [f for f in run_tool("emulate", build("elf", source)).findings if f.kind == "host"]
    assert [(f.value, f.about) for f in found] == [("203.0.113.9", {"api": "inet_addr"})]


URL = "http://a.example.net/x?id=7&k=1"
LINES = {
    "c2_host=a.example.net c2_port=8443": {("host", "a.example.net"), ("port", "8443")},
    f"POST {URL}": {("url", URL)},
    "Authorization: Bearer dG9rZW43==": {("token", "dG9rZW43==")},
    "key: 6a 47 09 5b 70 ac 5e 99": {("key", "6a47095b70ac5e99")},
    "sleep 300 s": {("interval", "300")},
    r"Backup server:\n  b.example.net": {("host", "b.example.net")},
    "server c.example.net is no longer used": set(),
    "previous mutex M_old1": set(),
    "  --port 8080   the port to use": set(),
    "Mutex: CreateMutexA failed": set(),
    "password=********": set(),
}


def test_a_printed_line_gives_its_values_and_nothing_else(run_tool):
    source = "int main() {" + "".join(f'puts("{line}");' for line in LINES) + "}"
    found = [f for f in run_tool("emulate", build("elf", source)).findings if f.kind != "output"]
    assert {(f.kind, f.value) for f in found} == set().union(*LINES.values())
    details = {f.kind: f.about.get("unit") or f.about.get("encoding") for f in found}
    assert (details["interval"], details["key"]) == ("seconds", "hex")


def test_what_the_answer_to_a_prompt_is_compared_with_is_named_by_the_prompt(run_tool):
    source = """int main() {
        char typed[64]; printf("Password: "); scanf("%63s", typed);
        puts(strcmp(typed, "tern_77") ? "Wrong password" : "Welcome"); }"""
    assert run_tool("emulate", build("elf", source)).values("password", "used") == ["tern_77"]
