"""Whatever decoder a program carries is run, and its key is worked out from what it does."""

import base64
import random
import string
import struct
import zlib

import pytest
from Crypto.Cipher import AES, ARC4
from Crypto.Util.Padding import pad

from tests.support.native import XOR, array, build, xored

URL = "https://gate.kestrel.example.net/v3/poll?id=9"
HOST = "relay.osprey.example.com"
KEY, IV = "s3cr3tKey_91xQzW", "0f1e2d3c4b5a6978"
OPEN = "\n#define OPEN(url) InternetOpenUrlA(0, url, 0, 0, 0, 0)\n"
SEALED = AES.new(KEY.encode(), AES.MODE_CBC, IV.encode()).encrypt(pad(URL.encode(), 16))


def windows(target, source, flags="-O2 -s", **more):
    options = {"libraries": "wininet bcrypt ntdll", "headers": "wininet wincrypt bcrypt"}
    return build(target, OPEN + source, flags, **options | more)


def keys(ran):
    found = (f for f in ran.findings if f.kind in ("key", "iv", "alphabet") and f.basis == "used")
    return {(f.kind, f.value, f.about["algorithm"]) for f in found}


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("pe32", "-O0"),
        ("pe64", "-O3 -mavx2 -s"),
        ("elf", "-Os -no-pie"),
        ("elf", "-O2 -static -s"),
        ("arm64", "-O3 -s"),
    ],
)
def test_a_labelled_value_and_its_key_are_found_in_any_build(run_tool, target, flags):
    source = f"""{xored("host", HOST * 2, 0xA7)} char unused[] = "decoy.example.org"; {XOR}
    int main() {{ printf("connecting to %s:%d\\n", unxor(host, sizeof host, 0xa7), 8443); }}"""
    ran = run_tool("emulate", build(target, source, flags))
    assert (ran.values("host"), ran.values("port")) == ([HOST * 2], ["8443"])
    assert keys(ran) == {("key", "0xa7", "xor")}
    assert ran.conclusive


def test_the_chain_leads_from_the_stored_bytes_to_the_call(run_tool):
    source = f"{xored('url', URL, 0x91)} {XOR} int main() {{ OPEN(unxor(url, sizeof url, 0x91)); }}"
    program = windows("pe64", source, "-O1")
    (found,) = (f for f in run_tool("emulate", program).findings if f.kind == "url")
    stored, decoded, reached = found.chain
    assert f"offset {program.index(bytes(b ^ 0x91 for b in URL.encode())):#x} in .data" in stored
    assert "unxor" in decoded
    assert reached == f"reached InternetOpenUrlA at {found.where.address:#x}"
    assert (found.where.symbol, program[found.where.offset]) == ("main", 0xFF)


@pytest.mark.parametrize(
    ("hide", "step", "expected"),
    [
        (lambda b, i: b ^ b"Zk9_w"[i % 5], 'url[i] ^= "Zk9_w"[i % 5]', {("key", "Zk9_w", "xor")}),
        (lambda b, i: b + 7, "url[i] -= 7", {("key", "0x07", "subtract")}),
        (lambda b, i: b ^ 0x31 + 3 * i, "url[i] ^= 0x31 + 3 * i", set()),
        (lambda b, i: b << 3 | b >> 5, "url[i] = url[i] >> 3 | url[i] << 5", set()),
    ],
    ids=["repeating", "subtract", "rolling", "rotate"],
)
def test_a_key_is_reported_only_if_it_reproduces_the_value(run_tool, hide, step, expected):
    stored = [hide(byte, index) & 0xFF for index, byte in enumerate(URL.encode() + b"\0")]
    source = f"""{array("url", stored)}
    int main() {{ for (int i = 0; i < sizeof url; i++) {step}; OPEN(url); }}"""
    ran = run_tool("emulate", windows("pe32", source))
    assert (ran.values("url", "used"), keys(ran)) == ([URL], expected)


def test_layers_of_base64_and_rc4_give_both_secrets(run_tool):
    standard = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/").encode()
    alphabet = bytes(random.Random(4).sample(list(standard), 64))
    sealed = base64.b64encode(ARC4.new(b"tide-Lock77").encrypt(f"{HOST}|44311".encode()))
    source = f"""const char digits[] = "{alphabet.decode()}";
    char text[] = "{sealed.translate(bytes.maketrans(standard, alphabet)).decode()}";
    __attribute__((noipa)) void rc4(uint8_t *d, int n, const char *k) {{
        uint8_t s[256], i = 0, j = 0, t;
        for (int x = 0; x < 256; x++) s[x] = x;
        for (int x = 0; x < 256; x++) j += s[x] + k[x % 11], t = s[x], s[x] = s[j], s[j] = t;
        for (j = 0; n--; *d++ ^= s[(uint8_t)(s[i] + s[j])])
            j += s[++i], t = s[i], s[i] = s[j], s[j] = t; }}
    int main() {{
        char out[64] = {{0}}; unsigned held = 0, bits = 0, n = 0; struct addrinfo *found;
        for (char *in = text; *in && *in != '='; in++) {{
            held = held << 6 | strchr(digits, *in) - digits;
            if ((bits += 6) >= 8) out[n++] = held >> (bits -= 8); }}
        rc4(out, n, "tide-Lock77");
        char *host = strtok(out, "|");
        getaddrinfo(host, strtok(0, "|"), 0, &found); }}"""
    ran = run_tool("emulate", build("arm64", source, "-O2 -s"))
    assert (ran.values("host"), ran.values("port")) == ([HOST], ["44311"])
    assert keys(ran) == {("key", "tide-Lock77", "rc4"), ("alphabet", alphabet.decode(), "base64")}


def test_the_key_and_iv_of_an_aes_that_the_program_carries_are_found(run_tool):
    source = f"""{array("url", SEALED)} char key[] = "{KEY}", iv[] = "{IV}";
    #define NEXT(i, round) t = k[i - 1], t ^= _mm_slli_si128(t, 4), t ^= _mm_slli_si128(t, 8), \\
        k[i] = t ^ _mm_shuffle_epi32(_mm_aeskeygenassist_si128(k[i - 1], round), 255)
    int main() {{
        __m128i k[11] = {{_mm_loadu_si128(key)}}, before = _mm_loadu_si128(iv), t;
        NEXT(1, 1); NEXT(2, 2); NEXT(3, 4); NEXT(4, 8); NEXT(5, 16); NEXT(6, 32); NEXT(7, 64);
        NEXT(8, 128); NEXT(9, 27); NEXT(10, 54);
        for (int at = 0; at < sizeof url; at += 16) {{
            __m128i block = _mm_loadu_si128(url + at); t = block ^ k[10];
            for (int i = 9; i; i--) t = _mm_aesdec_si128(t, _mm_aesimc_si128(k[i]));
            _mm_storeu_si128(url + at, _mm_aesdeclast_si128(t, k[0]) ^ before); before = block; }}
        url[sizeof url - url[sizeof url - 1]] = 0;
        printf("server %s\\n", url); }}"""
    ran = run_tool("emulate", build("elf", source, "-O2 -maes", headers="wmmintrin"))
    assert (ran.values("url"), keys(ran)) == ([URL], {("key", KEY, "aes"), ("iv", IV, "aes")})


CRYPTOAPI = """HCRYPTPROV provider; HCRYPTKEY handle; DWORD size = sizeof url;
    struct { BLOBHEADER header; DWORD size; char key[16]; } blob = {{8, 2, 0, CALG_AES_128}, 16};
    memcpy(blob.key, key, 16);
    CryptAcquireContextA(&provider, 0, 0, PROV_RSA_AES, 0);
    CryptImportKey(provider, &blob, sizeof blob, 0, 0, &handle);
    CryptSetKeyParam(handle, KP_IV, iv, 0);
    if (!CryptDecrypt(handle, 0, 1, 0, url, &size)) return 1;"""
CNG = """void *provider, *handle; ULONG size;
    BCryptOpenAlgorithmProvider(&provider, L"AES", 0, 0);
    BCryptGenerateSymmetricKey(provider, &handle, 0, 0, key, 16, 0);
    if (BCryptDecrypt(handle, url, sizeof url, 0, iv, 16, url, sizeof url, &size, 1)) return 1;"""


@pytest.mark.parametrize(("target", "calls"), [("pe32", CRYPTOAPI), ("pe64", CNG)], ids=["a", "b"])
def test_windows_cryptography_is_carried_out(run_tool, target, calls):
    source = f"""{array("url", SEALED)} char key[] = "{KEY}", iv[] = "{IV}";
    int main() {{ {calls} url[size] = 0; OPEN(url); }}"""
    ran = run_tool("emulate", windows(target, source))
    assert (ran.values("url"), keys(ran)) == ([URL], {("key", KEY, "aes"), ("iv", IV, "aes")})


def test_openssl_and_libcurl_are_modelled(run_tool):
    source = f"""{array("sealed", SEALED)}
    void *EVP_CIPHER_CTX_new(), *EVP_aes_128_cbc(), *curl_easy_init();
    int main() {{
        char url[99]; int head, tail; void *context = EVP_CIPHER_CTX_new();
        EVP_DecryptInit_ex(context, EVP_aes_128_cbc(), 0, "{KEY}", "{IV}");
        EVP_DecryptUpdate(context, url, &head, sealed, sizeof sealed);
        if (!EVP_DecryptFinal_ex(context, url + head, &tail)) return 1;
        url[head + tail] = 0;
        curl_easy_setopt(curl_easy_init(), 10002, url); }}"""
    ran = run_tool("emulate", build("elf", source, "-O1 -shared -fPIC"))
    assert (ran.values("url"), keys(ran)) == ([URL], {("key", KEY, "aes"), ("iv", IV, "aes")})


def test_a_compressed_resource_and_a_string_table_are_read(run_tool):
    # One LZNT1 chunk: five literals, then six bytes copied from three back.
    chunk = b"\x20M_abc" + struct.pack("<H", 2 << 12 | 3)
    source = """int WINAPI RtlDecompressBuffer(int, void *, int, void *, int, void *);
    int main() {
        char name[40] = {0}, text[40]; int size; HRSRC found = FindResourceA(0, "CFG", RT_RCDATA);
        RtlDecompressBuffer(2, name, 39, LoadResource(0, found), SizeofResource(0, found), &size);
        CreateMutexA(0, 0, name);
        LoadStringA(0, 37, text, 40); MessageBoxA(0, text, 0, 0); }"""
    script = 'CFG RCDATA "cfg"\nSTRINGTABLE BEGIN 37 "All is well" END'
    files = {"cfg": struct.pack("<H", 0xB000 | len(chunk) - 1) + chunk}
    ran = run_tool("emulate", windows("pe32", source, resources=script, files=files))
    assert (ran.values("mutex"), ran.values("message")) == (["M_abcabcabc"], ["All is well"])


def test_settings_at_the_end_of_its_own_file_count_only_if_looked_up(run_tool):
    packed = zlib.compress(f"server=https://old.example.org/\nmirror={URL}\n".encode())
    source = f"""int main(int count, char **words) {{
        char packed[{len(packed)}], text[200] = {{0}}; long size = 199;
        FILE *self = fopen(words[0], "rb");
        fseek(self, -sizeof packed, SEEK_END); fread(packed, 1, sizeof packed, self);
        ((int (*)())GetProcAddress(LoadLibraryA("zlib1"), "uncompress"))(
            text, &size, packed, sizeof packed);
        return strstr(text, "mirror=") != 0; }}"""
    assert run_tool("emulate", windows("pe64", source) + packed).values("url", "used") == [URL]


def test_the_c_runtimes_own_random_sequence_is_a_known_key(run_tool):
    first = [1804289383, 846930886, 1681692777, 1714636915, 1957747793, 424238335]  # glibc, seed 1
    stored = [byte ^ n & 0xFF for byte, n in zip(b"/sem7\0", first, strict=True)]
    source = f"""{array("name", stored)}
    int main() {{ for (int i = 0; i < 6; i++) name[i] ^= rand(); sem_open(name, 0); }}"""
    assert run_tool("emulate", build("elf", source)).values("event", "used") == ["/sem7"]


def test_a_string_that_is_decoded_and_never_used_is_only_seen(run_tool):
    source = f"{xored('url', URL, 0x91)} {XOR} int main() {{ unxor(url, sizeof url, 0x91); }}"
    ran = run_tool("emulate", build("elf", source))
    assert [(f.kind, f.value, f.basis) for f in ran.findings] == [("decoded", URL, "seen")]
