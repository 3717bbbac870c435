"""A value that depends on anything outside the file is never given as used."""

import pytest

from tests.support.native import XOR, array, build

HOST = "relay.osprey.example.com"
NAME = array("name", [*(byte ^ 2 for byte in b"abc_defgh"), 0])


def mutexes(run_tool, body, flags="-O2"):
    source = f"""{NAME} {XOR} char text[99]; DWORD size = 99;
    #define TAKE(name) CreateMutexA(0, 0, name)
    int main(int count, char **words) {{ {body} }}"""
    return [
        f for f in run_tool("emulate", build("pe64", source, flags)).findings if f.kind == "mutex"
    ]


@pytest.mark.parametrize(
    ("body", "value", "source"),
    [
        ('if (count > 1) TAKE(strcat(strcpy(text, "M_"), words[1]));', "M_{?}", "command line"),
        ("GetComputerNameA(text, &size); TAKE(unxor(name, 9, *text));", "{?}", "computer's name"),
        ('srand(time(0)); wsprintfA(text, "M_%d", rand()); TAKE(text);', "M_{?}", "clock"),
        ('TAKE(memcpy(malloc(20), "abc", 3));', "abc{?}", "uninitialised"),
        (
            '((void (*)())GetProcAddress(LoadLibraryA("x"), "Unscramble"))(name); TAKE(name);',
            "{?}",
            "Unscramble",
        ),
    ],
    ids=["arguments", "key", "seed", "unterminated", "unmodelled"],
)
def test_the_known_parts_and_the_source_are_given(run_tool, body, value, source):
    (found,) = mutexes(run_tool, body)
    assert found.basis == "unknown"
    assert found.value.startswith(value)
    assert source in found.about["depends_on"]


@pytest.mark.parametrize(
    "body",
    [
        "TAKE(unxor(name, 9, 2 + (GetTickCount() >> 9 & 1)));",
        'TAKE(GetUserDefaultLangID() == 0x419 ? "M_one" : "M_other");',
        'TAKE(GetTickCount() % 1000 == 7 ? "M_one" : "M_other");',
        'char *set = getenv("LOCK"); TAKE(set ? set : "M_default");',
    ],
    ids=["one bit", "language", "rare", "default"],
)
def test_values_that_the_environment_chooses_between_share_a_slot(run_tool, body):
    one, other = mutexes(run_tool, body)
    assert one.slot
    assert one.slot == other.slot


def test_a_main_and_a_backup_server_are_both_used(run_tool):
    source = f"""int dial(char *host) {{
        struct sockaddr_in to = {{AF_INET, htons(443)}};
        struct hostent *found = gethostbyname(host);
        if (!found) return 1;
        memcpy(&to.sin_addr, found->h_addr, 4);
        return connect(socket(AF_INET, SOCK_STREAM, 0), &to, sizeof to); }}
    int main() {{ return dial("{HOST}") && dial("203.0.113.9"); }}"""
    ran = run_tool("emulate", build("arm64", source, "-O2"))
    assert (ran.values("host", "used"), ran.values("port")) == ([HOST, "203.0.113.9"], ["443"])
    assert not any(finding.slot for finding in ran.findings)


def test_code_that_cannot_run_gives_at_most_a_lead(run_tool):
    source = """volatile int never;
    void orphan() { CreateMutexA(0, 0, "M_orphan"); }
    int main(int count) {
        unsigned now = GetTickCount();
        if (never || count < 0 || (now * now + now) % 2) CreateMutexA(0, 0, "M_decoy"); }"""
    ran = run_tool("emulate", build("pe64", source))
    assert (ran.values("mutex"), ran.values("mutex", "seen")) == (["M_orphan"], ["M_orphan"])
    assert ran.causes == ("no path that was run calls CreateMutexA",)


def test_a_forced_branch_takes_its_twin_with_it(run_tool):
    body = """GetUserNameA(text, &size);
    unsigned hash = 5381; for (char *at = text; *at;) hash = hash * 33 + *at++;
    if (hash == 0x7c9d4d41) unxor(name, 9, 2);
    Sleep(1);
    if (hash == 0x7c9d4d41) TAKE(name);"""
    assert [(f.value, f.basis) for f in mutexes(run_tool, body, "-O0")] == [("abc_defgh", "used")]


def test_what_a_script_supplies_to_pass_a_test_is_not_the_programs_value(run_tool):
    body = 'if (count > 1 && !strcmp(words[1], "M_given")) TAKE(words[1]);'
    assert [f.basis for f in mutexes(run_tool, body)] == ["unknown"]


def test_an_export_is_followed_to_both_sides_of_a_test_of_its_argument(run_tool):
    source = """__declspec(dllexport) void Start(int quiet) {
        if (quiet) CreateMutexA(0, 0, "M_one"); else OpenMutexA(0, 0, "M_other"); }"""
    ran = run_tool("emulate", build("pe64", source, "-O2 -shared"))
    assert [bool(f.slot) for f in ran.findings if f.kind == "mutex"] == [True, True]
