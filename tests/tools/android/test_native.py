import io
import platform

import pytest

from tests.support.android.apps import app
from tests.support.android.packages import apk, command, members_of

SOURCE = """
#define CALL(slot) ((void *(*)(void *, void *, void *))(*env)[slot])
static int extra;
void *gethostbyname(const char *);
void Java_apps_NAME_Jni_ping(void) { gethostbyname("n.example.org"); }
void Java_apps_NAME_Jni_set(void ***env, void *owner, int value) { extra = value; }
void *Java_apps_NAME_Jni_turn(void ***env, void *owner, void *given, int by) {
    static char out[64];
    const char *text = CALL(169)(env, given, 0); /* GetStringUTFChars */
    for (int i = 0; text[i]; i++) out[i] = text[i] - by - extra;
    return CALL(167)(env, out, 0); /* NewStringUTF */
}"""
JNI = """class Jni { static native String turn(String text, int by);
    static native void set(int v); static native void ping(); }"""


@pytest.fixture
def with_library(request, built, evaluate, tmp_path):
    name = request.node.name
    (tmp_path / "k.c").write_text(SOURCE.replace("NAME", name.replace("_", "_1")))
    command("gcc", "-O1", "-shared", "-fPIC", "-nostdlib", "k.c", "-o", "libk.so", cwd=tmp_path)
    folder = "arm64-v8a" if platform.machine() == "aarch64" else "x86_64"
    library = {f"lib/{folder}/libk.so": (tmp_path / "libk.so").read_bytes()}
    return evaluate(apk(members_of(io.BytesIO(built.apk(name))) | library))


@app('use("http://" + Jni.turn("b/fybnqmf/psh", 1));', classes=JNI)
def test_a_native_decoder_is_emulated(with_library):
    assert with_library.used("url") == {"http://a.example.org"}
    assert "libk.so" in " ".join(with_library.of("url", "used")[0].chain)


@app('use("http://" + Jni.turn("b/fybnqmf/psh", Build.VERSION.SDK_INT));', classes=JNI)
def test_an_unknown_argument_gives_an_unknown_result(with_library):
    assert with_library.unknown("url") == "the device"


@app('Jni.set(1); use("http://" + Jni.turn("b/fybnqmf/psh", 0));', classes=JNI)
def test_an_earlier_native_call_leaves_its_state(with_library):
    assert with_library.used("url") == {"http://a.example.org"}


@app("Jni.ping();", classes=JNI)
def test_what_the_apps_own_native_code_uses_is_no_third_partys(with_library):
    (host,) = with_library.of("host", "used")
    assert host.value == "n.example.org"
    assert "library" not in host.about
    assert host.about["native_library"].endswith("libk.so")


@app('use(Jni.turn("x", 1));', classes=JNI)
def test_a_native_method_without_a_library_is_a_gap(found):
    assert "Jni.turn" in found.unknown("url")
    assert "could not be emulated" in found.causes[0]
