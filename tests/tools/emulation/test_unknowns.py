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
        """SYSTEMTIME now; GetLocalTime(&now);
        TAKE(((char *[]){"M_one", "M_other"})[now.wDayOfWeek / 6]);""",
    ],
    ids=["one bit", "language", "rare", "default", "weekday"],
)
def test_values_that_the_environment_chooses_between_share_a_slot(run_tool, body):
    one, other = mutexes(run_tool, body)
    assert one.slot
    assert one.slot == other.slot


LAYOUT = "addresses or handles"
# What a program may find out, as a number, and what that depends on.
ON_WINDOWS = {
    "GetModuleHandleA(0)": LAYOUT,
    'GetModuleHandleA("kernel32")': LAYOUT,
    '(short)GetProcAddress(GetModuleHandleA("kernel32"), "Sleep")': LAYOUT,
    "&local": LAYOUT,
    "TlsAlloc()": LAYOUT,
    "QueryPerformanceFrequency(out), out[0]": LAYOUT,
    "GetStartupInfoA(out), ((STARTUPINFOA *)out)->wShowWindow": "how the program is started",
    "GetVolumeInformationA(0, 0, 0, 0, 0, 0, out, 32), out[0]": "volume",
    "GetTimeZoneInformation(out), out[1]": "time zone",
    "GlobalMemoryStatusEx(out), out[10]": "hardware",
    "NtQueryInformationProcess(-1, 0, out, 48, 0), ((size_t *)out)[5]": "process's number",
    "CreateProcessA(0, 0, 0, 0, 0, 0, 0, 0, 0, out), out[sizeof(void *) / 2]": "process's number",
    "CreateThread(0, 0, main, 0, CREATE_SUSPENDED, out), out[0]": "process's number",
    'GetFullPathNameA("a", 99, out, 0), out[0]': "working folder",
    "local = sizeof out, GetAdaptersInfo(out, &local), out[101]": "GetAdaptersInfo",
    "PathRemoveBlanksA(out), out[0]": "PathRemoveBlanksA",
}
ON_LINUX = {
    "main": LAYOUT,
    "socket(2, 1, 0)": LAYOUT,
    "getauxval(16)": LAYOUT,
    'stat("/", out) ? exit(1) : 0, ((struct stat *)out)->st_mtime': "file system",
    "ioctl(0, 0x8927, out), out[5]": "hardware",
    "prctl(16, out), out[0]": "where the program is stored",
    '*(int *)setlocale(LC_ALL, "")': "language",
    'getgrnam("adm")->gr_gid': "getgrnam",
    '*(int *)mmap(0, 99, 1, 1, shm_open("/a", 0, 0), 0)': "other programs",
}


@pytest.mark.parametrize("target", ["pe32", "pe64", "elf", "arm64"])
def test_nothing_that_the_emulator_makes_up_is_taken_for_fixed(run_tool, target):
    windows = target.startswith("pe")
    sources = ON_WINDOWS if windows else ON_LINUX
    steps = (
        f"""{{ static int out[200]; int local;
        sprintf(text, "%s %d", "{n}", (int)({number})); system(text); }}"""
        for n, number in enumerate(sources)
    )
    options = (
        {"libraries": "ntdll iphlpapi shlwapi", "headers": "winternl iphlpapi shlwapi"}
        if windows
        else {"headers": "grp locale sys/mman sys/stat"}
    )
    program = build(target, f"char text[99]; int main() {{ {''.join(steps)} }}", **options)
    found = [f for f in run_tool("emulate", program).findings if f.kind == "command"]
    assert [f.value for f in found if f.basis != "unknown"] == []
    named = {f.value.split()[0]: f.about["depends_on"] for f in found}
    assert [s for n, s in enumerate(sources.values()) if s not in named[str(n)]] == []


def test_no_hypervisor_is_present_and_the_processors_features_are_unknown(run_tool):
    body = """int a, b, c, d; asm("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1));
    if (c < 0) return TAKE("M_decoy");
    wsprintfA(text, "M_%x", d); TAKE(text);"""
    assert [f.basis for f in mutexes(run_tool, body)] == ["unknown"]


def test_the_address_of_a_program_that_cannot_be_moved_is_fixed(run_tool):
    body = 'wsprintfA(text, "M_%x", GetModuleHandleA(0)); TAKE(text);'
    (found,) = mutexes(run_tool, body, "-Wl,--disable-dynamicbase,--image-base,0x1230000")
    assert (found.value, found.basis) == ("M_1230000", "used")


@pytest.mark.parametrize(
    "body",
    [
        'name = 1970 + time(0) / 31556952 > 2050 ? "M_late" : name;',
        'setenv("LOCK", name, 0); name = getenv("LOCK");',
        """struct option table[] = {{"lock", 1, 0, 1000}, {0}};
        if (getopt_long(count, words, "", table, 0) == 1000) name = optarg;""",
        'int status = 0; wait(&status); name = status ? "M_failed" : name;',
    ],
    ids=["one world", "variable", "long option", "status"],
)
def test_a_default_has_a_rival(run_tool, body):
    source = f"""int main(int count, char **words) {{
        char *volatile name = "M_default"; {body} printf("mutex: %s\\n", name); }}"""
    ran = run_tool("emulate", build("elf", source, headers="getopt"))
    assert [bool(f.slot) for f in ran.findings if f.kind == "mutex"] == [True, True]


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


def test_a_library_is_not_the_program_that_loads_it(run_tool):
    source = """BOOL WINAPI DllMain(HINSTANCE own, DWORD reason, void *_) {
        return !!CreateMutexA(0, 0, GetModuleHandleA(0) == own ? "M_program" : "M_library"); }"""
    assert run_tool("emulate", build("pe32", source, "-shared")).values("mutex") == ["M_library"]


def test_an_export_is_followed_to_both_sides_of_a_test_of_its_argument(run_tool):
    source = """__declspec(dllexport) void Start(int quiet) {
        if (quiet) CreateMutexA(0, 0, "M_one"); else OpenMutexA(0, 0, "M_other"); }"""
    ran = run_tool("emulate", build("pe64", source, "-O2 -shared"))
    assert [bool(f.slot) for f in ran.findings if f.kind == "mutex"] == [True, True]
