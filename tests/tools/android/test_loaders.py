"""Code that an app loads from its own package is evaluated with the rest."""

# ruff: noqa: E501
import io
import zlib

import pytest

from tests.support.android.apps import app
from tests.support.android.packages import apk, members_of, only
from tests.support.files import zipped

A = "http://a.example.org/"
PLUGIN = f'class Plugin {{ public static void start(String path) {{ Main.use("{A}" + path); }} }}'
HELPERS = """static void copy(InputStream in, OutputStream out) throws IOException { byte[] b = new byte[1024];
        for (int n; (n = in.read(b)) > 0;) out.write(b, 0, n); out.close(); }
    static void start(ClassLoader loader) throws Exception {
        loader.loadClass(Main.class.getName().replace("Main", "Plugin")).getMethod("start", String.class).invoke(null, "x"); }"""
COPY = 'copy(getAssets().open("p"), openFileOutput("p.jar", 0));'
LOAD = 'start(new DexClassLoader(new File(getFilesDir(), "p.jar").getPath(), null, null, null));'


@pytest.fixture
def shipping(request, built, evaluate):
    """Evaluate the test's app with `Plugin` moved to an asset, in the form that `wrap` gives it."""

    def run(wrap, *classes):
        prefix = f"Lapps/{request.node.name}/"
        dex = only(built.dex, *(prefix + name for name in ("Plugin", *classes)))
        dex = dex[:8] + zlib.adler32(dex[12:]).to_bytes(4, "little") + dex[12:]
        parts = {"classes.dex": only(built.dex, prefix + "Main"), "assets/p": wrap(dex)}
        return evaluate(apk(members_of(io.BytesIO(built.apk(request.node.name))) | parts))

    return run


@app(f'if (!new File(getFilesDir(), "p.jar").exists()) {COPY} {LOAD}', HELPERS, PLUGIN)
def test_a_jar_that_is_copied_from_the_assets_is_followed(shipping):
    found = shipping(lambda dex: zipped({"classes.dex": dex}))
    assert (found.used("url"), found.causes) == ({A + "x"}, ())


@app(
    """ByteArrayOutputStream all = new ByteArrayOutputStream(); copy(new InflaterInputStream(getAssets().open("p")), all);
    byte[] b = all.toByteArray(); b[0] = 'd'; start(new InMemoryDexClassLoader(ByteBuffer.wrap(b), null));""",
    HELPERS,
    PLUGIN,
)
def test_code_that_is_decoded_in_memory_is_followed(shipping):
    assert shipping(lambda dex: zlib.compress(b"?" + dex[1:])).used("url") == {A + "x"}


@app(COPY + LOAD, HELPERS, PLUGIN)
def test_code_that_is_damaged_or_replaces_the_apps_own_is_a_gap(shipping):
    for found in (shipping(lambda dex: dex[:12] + bytes(20) + dex[32:]), shipping(bytes, "Main")):
        assert not found.used("url")
        assert "loads more code" in found.causes[0]


@app(COPY, f"{HELPERS} void never() throws Exception {{ {COPY} {LOAD} }}", PLUGIN)
def test_code_that_nothing_loads_gives_no_answer(shipping):
    assert not shipping(bytes).used("url")


@app("new DexClassLoader(Closed.make(), null, null, null) {};")
def test_a_loader_of_the_apps_own_is_a_gap_too(found):
    assert "loads more code" in found.causes[0]
