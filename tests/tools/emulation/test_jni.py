import pytest

from luduan_tools.emulation import jni
from tests.support.native import XOR, build, xored

URL = "https://api.example.net/v2/report"
STRING = "Ljava/lang/String;"

SOURCE = f"""{xored("url", URL, 0x5A)} static {XOR}
#define JNI(index) ((void *(*)())(*env)[index])
void *Java_org_demo_Vault_server_1url(void ***env, void *owner) {{
    return JNI(167)(env, unxor(url, sizeof url, 0x5a)); }}
void *Java_org_demo_Vault_reveal(void ***env, void *owner, void *text, int key) {{
    char *copy = strdup(JNI(169)(env, text, 0));
    return JNI(167)(env, unxor(copy, strlen(copy), key)); }}
void *Java_org_demo_Vault_stamp(void ***env, void *owner) {{
    char text[40]; sprintf(text, "at %ld", time(0)); return JNI(167)(env, text); }}
static void *ask(void ***env, void *object, char *name, char *descriptor, void *argument) {{
    void *method = JNI(33)(env, JNI(31)(env, object), name, descriptor);
    return JNI(34)(env, object, method, argument); }}
void *Java_org_demo_Vault_fresh(void ***env, void *random) {{
    void *bytes = JNI(176)(env, 16); ask(env, random, "nextBytes", "([B)V", bytes); return bytes; }}
void *Java_org_demo_Vault_spell(void ***env, void *owner, void *charset) {{
    return ask(env, JNI(167)(env, "abc"), "getBytes", "({STRING})[B", charset); }}
static int offset;
void Java_org_demo_Vault_shift(void ***env, void *owner, int by) {{ offset = by; }}
static void *salt(void ***env, void *owner) {{
    void *bytes = JNI(176)(env, 3); JNI(208)(env, bytes, 0, 3, "\\1\\2\\377"); return bytes; }}
static int twice(void ***env, void *owner, int number) {{ return 2 * number + offset; }}
int JNI_OnLoad(void ***machine, void *reserved) {{
    void ***env, *methods[] = {{"salt", "()[B", salt, "twice", "(I)I", twice}};
    ((int (*)())(*machine)[6])(machine, &env, 0x10006);
    JNI(215)(env, JNI(6)(env, "org/demo/Vault"), methods, 2);
    return 0x10006; }}"""


@pytest.fixture(scope="module", params=["elf", "arm64"])
def library(request):
    return build(request.param, SOURCE, "-O2 -s -shared -fPIC")


def call(library, method, descriptor, *arguments):
    return jni.call(library, "org.demo.Vault", method, descriptor, arguments)


def test_an_exported_method_gives_its_string_with_the_key(library):
    outcome = call(library, "server_url", f"(){STRING}")
    assert (outcome.value, outcome.depends_on) == (URL, None)
    assert outcome.chain[0].startswith("stored at file offset")
    assert [(f.kind, f.value) for f in outcome.findings] == [("key", "0x5a")]


def test_known_arguments_are_passed_in(library):
    assert call(library, "reveal", f"({STRING}I){STRING}", "idmmn", 1).value == "hello"


def test_an_unknown_argument_or_the_clock_leaves_the_result_unknown(library):
    outcome = call(library, "reveal", f"({STRING}I){STRING}", "idmmn", None)
    assert (outcome.value, outcome.depends_on) == (None, "argument 2 of org.demo.Vault.reveal")
    assert call(library, "stamp", f"(){STRING}").depends_on == "the clock"


def test_what_java_fills_in_or_respells_is_not_taken_as_it_was(library):
    assert "nextBytes" in call(library, "fresh", "()[B").depends_on
    assert call(library, "spell", f"({STRING})[B", "UTF-8").value == b"abc"
    assert call(library, "spell", f"({STRING})[B", "UTF-16").value is None


def test_registered_methods_are_found(library):
    assert call(library, "salt", "()[B").value == b"\1\2\xff"
    assert call(library, "twice", "(I)I", -21).value == -42


def test_earlier_calls_leave_their_mark(library):
    def twice_after(shift):
        earlier = [("org.demo.Vault", "shift", "(I)V", [shift])]
        return jni.call(library, "org.demo.Vault", "twice", "(I)I", [4], earlier)

    assert twice_after(5).value == 13
    assert twice_after(None).depends_on == "argument 1 of org.demo.Vault.shift"


def test_a_missing_method_or_a_damaged_library_has_no_outcome(library):
    assert call(library, "absent", "()V") is None
    assert call(library[:3000], "twice", "(I)I", 1) is None


def test_the_tool_runs_native_methods_in_the_sandbox(run_tool, library):
    assert run_tool("emulate", library).values("url", "used") == [URL]
