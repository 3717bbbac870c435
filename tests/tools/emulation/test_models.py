"""What calls compute, and what is read from printed lines. One program makes many such calls."""

import re

import pytest
from Crypto.Cipher import AES

from tests.support.native import array, build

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
    "M_锁器": """_wcsupr(wcscpy(wide, L"m_锁器"));
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, 99, 0, 0);""",
    "Mutex_a": 'CharUpperBuffA(strcpy(text, "mutex_a"), 1);',
    "M_agent": 'PathRemoveExtensionA(strcpy(text, "M_agent.exe"));',
    r"C:\b\x": r'PathCombineA(text, "C:\\a", "..\\b\\x");',
    "M_abc": 'StrCatBuffA(strcpy(text, "M_"), "abcdef", 6);',
    "21i3v9": "_itoa(123456789, text, 36);",
    "M_core": """((int (*)())GetProcAddress(LoadLibraryA("msvcrt"), "swprintf"))(
        wide, L"M_%s", L"core"); wcstombs(text, wide, 99);""",
    "M_real": """((int (*)())GetProcAddress(LoadLibraryA("msvcrt"), "sscanf"))(
        "1.5 M_real", "%f %s", wide, text);""",
    "M_day_63": 'wsprintfA(text, "M_day_%d", gmtime(&(time_t){1614902400})->tm_yday);',
    "M_41": "srand(9); WaitForSingleObject(CreateThread(0, 0, roll, 0, 0, 0), INFINITE);",
    "M_undebugged": """NtQueryInformationProcess(-1, 31, &size, 4, 0);
        strcpy(text, size ? "M_undebugged" : "M_decoy");""",
    "M_stored": """HKEY key; RegCreateKeyA(HKEY_CURRENT_USER, "K", &key);
        RegSetValueExA(key, "v", 0, REG_SZ, "M_stored", 9);
        RegQueryValueExW(key, L"v", 0, 0, wide, &size); wcstombs(text, wide, 99);""",
    "M_shared": """HANDLE shared = CreateFileMappingA(-1, 0, PAGE_READWRITE, 0, 99, 0);
        strcpy(MapViewOfFile(shared, 2, 0, 0, 0), "M_shared");
        strcpy(text, MapViewOfFile(shared, 4, 0, 0, 0));""",
    "M_mac": """((int (*)())GetProcAddress(LoadLibraryA("ntdll"), "RtlEthernetStringToAddressA"))(
        "4d-5f-6d-61-63-00", wide, text);""",
    "M_refused": 'strcpy(text, CloseHandle(0xdead0) ? "M_decoy" : "M_refused");',
    "M_waited_10": """DWORD before = GetTickCount(); long long span = -50000000;
        HANDLE timer = CreateWaitableTimerA(0, 1, 0); SetWaitableTimer(timer, &span, 0, 0, 0, 0);
        WaitForSingleObject(timer, INFINITE); NtDelayExecution(0, &span);
        wsprintfA(text, "M_waited_%d", (GetTickCount() - before) / 1000);""",
    "M_cdcdcdcd_cdcdcdcd_ffff0000": """long long low, field, spread, bits = 0xcdcdcdcd;
        asm("bzhi %k2, %k1, %k0" : "=r"(low) : "r"(bits), "r"(32));
        asm("bextr %k2, %k1, %k0" : "=r"(field) : "r"(bits), "r"(0x2000));
        asm("pdep %k1, %k1, %k0" : "=r"(spread) : "r"(-256LL));
        wsprintfA(text, "M_%I64x_%I64x_%I64x", low, field, spread);""",
}


def test_calls_compute_what_the_real_ones_do(run_tool):
    steps = (
        f"memset(text, 0, size = 99); {step} CreateMutexA(0, 0, text);"
        for step in COMPUTED.values()
    )
    source = f"""char text[99]; wchar_t wide[99]; DWORD size;
    void put(char *mode, char *line) {{ FILE *f = fopen("kept", mode); fputs(line, f); fclose(f); }}
    BOOL CALLBACK rename_it(char *_) {{ strcpy(text, "M_called_back"); return 0; }}
    DWORD roll(void *_) {{ wsprintfA(text, "M_%d", rand()); }}
    void never(void *_) {{ CreateMutexA(0, 0, "M_suspended"); }}
    int main() {{ CreateThread(0, 0, never, 0, CREATE_SUSPENDED, 0); {"".join(steps)} }}"""
    ran = run_tool("emulate", build("pe64", source, libraries="shlwapi ntdll", headers="shlwapi"))
    assert set(ran.values("mutex", "used")) == COMPUTED.keys()


ON_LINUX = {
    "slept 8": """time_t before = time(0); poll(0, 0, 3000);
        select(0, 0, 0, 0, &(struct timeval){5}); sprintf(text, "slept %d", time(0) - before);""",
    "traced 0 -1": """int first = ptrace(0, 0, 0, 0);
        sprintf(text, "traced %d %d", first, ptrace(0, 0, 0, 0));""",
    "old new": """int file = creat("kept", 0600); write(file, "old old", 7);
        pwrite(file, "new", 3, 4); pread(file, text, 99, 0);""",
    "8 reads": """FILE *kept = fopen("kept", "r"); int reads = 0;
        for (; !feof(kept); reads++) fgetc(kept);
        sprintf(text, "%d reads", reads);""",
    "unset": 'setenv("A", "set", 1); unsetenv("A"); strcpy(text, getenv("A") ?: "unset");',
    "./next": 'sprintf(text, "%s/next", dirname(strdup("app")));',
}


def test_posix_calls_compute_what_the_real_ones_do(run_tool):
    steps = "".join(f"memset(text, 0, 99); {step} system(text);" for step in ON_LINUX.values())
    program = build("elf", f"char text[99]; int main() {{ {steps} }}", headers="libgen")
    assert run_tool("emulate", program).values("command", "used") == list(ON_LINUX)


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_a_stream_prints_numbers_in_its_format(run_tool, flags):
    source = """#include <iomanip>
    #include <iostream>
    int main() {
        std::cout << 0xdeadbeefu << ' ' << 5000000000 << ' ' << -7 << ' ' << std::hex
            << std::setw(4) << std::setfill('0') << 255 << ' ' << 10 << std::endl; }"""
    ran = run_tool("emulate", build("elf++", source, flags))
    assert ran.values("output") == ["3735928559 5000000000 -7 00ff a"]


@pytest.mark.parametrize(
    "condition",
    [
        "GetUserDefaultLangID() == 0x804",
        "count > 1 && strlen(words[1]) == 20",
        'LoadLibraryA("plugin.dll")',
        "!RegEnumKeyA(HKEY_CURRENT_USER, 0, text, 99)",
        'LoadStringA(GetModuleHandleA("user32"), 7, text, 99) && *text == 65',
        "time(0) > 7000000000",
        "({ volatile int year = 1970 + time(0) / 31556952; year > 2050; })",
        """({ int top, name[4] = {0}; __cpuid(0, top, name[0], name[2], name[1]);
            !strcmp(name, "HygonGenuine"); })""",
        "(BYTE)GetUserDefaultLangID() == 0x19",
        "count > 1 && atoi(words[1]) == 20240101",
        'RegCreateKeyA(HKEY_LOCAL_MACHINE, "K", text) || !fopen("c:\\\\windows\\\\a", "w")',
        """GetModuleFileNameA(0, text, 99) &&
            !strcmp(text, strcat(getenv("APPDATA"), "\\\\svc.exe"))""",
        'strstr(words[0], "updater")',
        'GetProcAddress(GetModuleHandleA("kernel32"), "NoSuchFunction")',
    ],
    ids=lambda condition: re.findall("[A-Za-z]{4,}", condition)[0],
)
def test_both_sides_of_what_the_machine_decides_are_found(run_tool, condition):
    source = f"""int main(int count, char **words) {{
        char text[99]; CreateMutexA(0, 0, {condition} ? "M_one" : "M_other"); }}"""
    ran = run_tool("emulate", build("pe64", source, headers="cpuid"))
    found = [f for f in ran.findings if f.kind == "mutex"]
    assert {f.value for f in found} == {"M_one", "M_other"}
    assert all(f.slot for f in found)


def test_an_address_is_the_server_only_if_something_is_sent_to_it(run_tool):
    source = """int main() {
        struct addrinfo *own; int link = socket(AF_INET, SOCK_DGRAM, 0);
        struct sockaddr_in to = {AF_INET, htons(4431), inet_addr("3405803785")};
        getaddrinfo("0.0.0.0", "81", &(struct addrinfo){AI_PASSIVE}, &own);
        sendmsg(link, &(struct msghdr){&to, sizeof to, &(struct iovec){"ping", 4}, 1}, 0); }"""
    ran = run_tool("emulate", build("elf", source))
    assert (ran.values("host", "used"), ran.values("port", "used")) == (["203.0.113.9"], ["4431"])
    ran = run_tool("emulate", build("elf", 'int main() { return inet_addr("203.0.113.9"); }'))
    assert (ran.values("host", "used"), ran.values("host", "seen")) == ([], ["203.0.113.9"])


def test_a_server_is_found_through_connect_ex_and_a_com_object_is_unknown(run_tool):
    source = """int main() {
        SOCKADDR_IN to = {AF_INET, htons(4431)}; to.sin_addr.s_addr = inet_addr("203.0.113.9");
        GUID name = WSAID_CONNECTEX; LPFN_CONNECTEX dial; DWORD size; void ***object;
        static char text[] = "M_default";
        WSAIoctl(3, SIO_GET_EXTENSION_FUNCTION_POINTER, &name, 16, &dial, 4, &size, 0, 0);
        dial(3, &to, sizeof to, 0, 0, 0, 0);
        if (!CoCreateInstance(&name, 0, 1, &name, &object))
            ((void WINAPI (*)(void *, char *))(*object)[3])(object, text);
        CreateMutexA(0, 0, text); }"""
    options = {"libraries": "ws2_32 ole32", "headers": "winsock2 mswsock objbase"}
    ran = run_tool("emulate", build("pe32", source, **options))
    assert ran.values("host", "used") == ["203.0.113.9"]
    assert [bool(f.slot) for f in ran.findings if f.kind == "mutex"] == [True, True]
    assert ran.causes == ("it uses a COM object, which is not modelled",)


def test_cng_goes_on_from_the_last_block(run_tool):
    name = "Global\\Heron_0123456789_abcdefg"
    hidden = AES.new(b"K" * 16, AES.MODE_CBC, b"I" * 16).encrypt(f"{name}\0".encode())
    source = f"""{array("text", hidden)} int main() {{
        void *aes, *key; char iv[] = "{"I" * 16}"; DWORD size;
        BCryptOpenAlgorithmProvider(&aes, L"AES", 0, 0);
        BCryptGenerateSymmetricKey(aes, &key, 0, 0, "{"K" * 16}", 16, 0);
        for (char *at = text; at < text + 32; at += 16)
            BCryptDecrypt(key, at, 16, 0, iv, 16, at, 16, &size, 0);
        CreateMutexA(0, 0, text); }}"""
    ran = run_tool("emulate", build("pe64", source, libraries="bcrypt", headers="bcrypt"))
    assert (ran.values("mutex"), ran.values("iv")) == ([name], ["I" * 16])


def test_openssl_is_given_keys_of_the_sizes_that_the_program_sets(run_tool):
    source = """void *EVP_CIPHER_CTX_new(), *EVP_aes_128_gcm(), *EVP_rc4(), *EVP_sm4_xts();
    void start() {
        char *text = "0123456789abcdefghijklmnopqrstuv"; void *state = EVP_CIPHER_CTX_new();
        EVP_DecryptInit_ex(state, EVP_rc4(), 0, 0, 0); EVP_CIPHER_CTX_set_key_length(state, 10);
        EVP_DecryptInit_ex(state, 0, 0, text, 0);
        EVP_DecryptInit_ex(state, EVP_aes_128_gcm(), 0, 0, 0); EVP_CIPHER_CTX_ctrl(state, 9, 14, 0);
        EVP_DecryptInit_ex(state, 0, 0, 0, text);
        EVP_DecryptInit_ex(EVP_CIPHER_CTX_new(), EVP_sm4_xts(), 0, text, 0); }"""
    ran = run_tool("emulate", build("elf", source, "-shared -fPIC"))
    assert (ran.values("key"), ran.values("iv")) == (["0123456789"], ["0123456789abcd"])
    assert "cipher of OpenSSL's that is not modelled" in ran.causes[0]


def test_every_thread_and_value_is_followed_or_named_as_left_out(run_tool):
    source = """void *work(void *number) { printf("mutex Lock_%d\\n", number); sleep(1); }
    int main() {
        pthread_t thread; static char command[9001];
        for (int n = 0; n < 14; n++) pthread_create(&thread, 0, work, n), pthread_join(thread, 0);
        for (int n = 0; n < 14; n++) pthread_create(&thread, 0, work, n);
        system(memset(command, 'x', 9000)); }"""
    ran = run_tool("emulate", build("elf", source))
    assert ran.values("mutex") == [f"Lock_{n}" for n in range(14)]
    assert "only 12 threads" in ran.causes[0]
    assert "over 8,192 characters" in ran.causes[1]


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


def test_a_lone_host_and_port_are_the_server_even_if_nothing_connects(run_tool):
    def used(body):
        ran = run_tool("emulate", build("elf", f"int main() {{ return {body}; }}", "-O0"))
        return ran.values("host", "used") + ran.values("port", "used")

    assert used('inet_addr("203.0.113.9") + htons(4431)') == ["203.0.113.9", "4431"]
    assert used('inet_addr("203.0.113.9") + inet_addr("203.0.113.8") + htons(4431)') == []


def test_a_library_whose_name_is_no_text_does_not_end_the_run(run_tool):
    source = r"""int main() {
        LoadLibraryW((WCHAR[]){'a', 0xd861, 'b', 0}); CreateMutexA(0, 0, "M_after"); }"""
    assert run_tool("emulate", build("pe64", source)).values("mutex", "used") == ["M_after"]
