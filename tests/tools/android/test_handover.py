"""Values that pass through intents, stores and helpers on the way to their use."""

# ruff: noqa: E501
import base64
import string

from tests.support.android.apps import app
from tests.support.files import zipped

A, B, C = (f"http://{name}.example.org/" for name in "abc")
STORE = 'getSharedPreferences("p", 0)'
DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
RESPELT = base64.b64encode(A.encode()).decode().translate(str.maketrans(DIGITS, DIGITS[::-1]))


@app(
    f"""startService(new Intent(this, Work.class).putExtra("k", "{A}").putExtra("j", "{C}"));
    startActivity(new Intent(this, Page.class).putExtra("k", "{B}"));
    startService(new Intent(this, Undeclared.class).putExtra("k", "{C}"));""",
    classes="""class Work extends Service { public int onStartCommand(Intent i, int f, int n) { Main.use(i.getStringExtra("k")); return 1; } }
    class Page extends Activity { public void onCreate(Bundle b) { Main.use(getIntent().getStringExtra("k")); } }
    class Undeclared extends Work {}""",
    components='<service android:name=".Work"/><activity android:name=".Page"/>',
)
def test_an_extra_reaches_the_declared_component_that_it_is_sent_to(found):
    assert found.used("url") == {A, B}


@app(
    f"""{STORE}.edit().putString("k", "{A}").apply(); use({STORE}.getString("k", "{C}"));
    System.setProperty("k", "{B}"); use(System.getProperty("k"));
    Bundle b = new Bundle(); b.putString("k", "{B}x"); use(b.getString("k"));"""
)
def test_what_the_app_has_just_stored_is_read_back(found):
    assert found.used("url") == {A, B, B + "x"}


@app(
    f"""if (Closed.flip()) {STORE}.edit().putString("k", "{A}").apply(); use({STORE}.getString("k", null));
    {STORE}.edit().putString("j", "{B}"); {STORE}.edit().apply(); use({STORE}.getString("j", null));
    {STORE}.edit().putString("i", "{C}").apply(); use(getSharedPreferences("q", 0).getString("i", null));
    {STORE}.edit().putString(Closed.make(), "x").apply(); use({STORE}.getString("i", null));"""
)
def test_a_preference_that_may_hold_something_else_stays_unknown(found):
    assert "stored preferences" in found.unknown("url")


@app(f'startActivity(new Intent("android.intent.action.VIEW", Uri.parse("{A}"))); use("{B}");')
def test_a_link_for_the_browser_is_told_from_a_server(found):
    roles = {(f.value, f.about.get("role")) for f in found.of("host", "used")}
    assert roles == {("a.example.org", "opened in the browser"), ("b.example.org", None)}


@app(
    f'use("{A}");',
    classes=f'class Off extends Service {{ public void onCreate() {{ Main.use("{B}"); }} }}',
    components='<service android:name=".Off" android:enabled="false"/>',
)
def test_a_disabled_component_gives_only_leads(found):
    assert found.used("url") == {A}


@app(
    f"""ZipInputStream z = new ZipInputStream(getAssets().open("p.bin"));
    for (ZipEntry e; (e = z.getNextEntry()) != null;) if (e.getName().equals("b")) use(new Scanner(z).nextLine());
    List<String> l = new ArrayList<>(Arrays.asList("j", "{A[:-1]}")); Collections.swap(l, 0, 1);
    use(new StringJoiner("/").add(l.get(0)).add(l.get(1)).toString());
    use(java.text.MessageFormat.format("{{1}}{{0}}", "m", "{A}"));
    use(java.nio.charset.StandardCharsets.UTF_8.decode(ByteBuffer.wrap("{A}c".getBytes())).toString());
    Matcher m = Pattern.compile("<(?<u>.+)>").matcher("<{A}r>"); if (m.find()) use(m.group("u"));""",
    files={"assets/p.bin": zipped({"a": C.encode(), "b": B.encode()})},
)
def test_archives_joiners_and_formats_are_evaluated(found):
    assert found.used("url") == {B, *(A + letter for letter in "jmcr")}
    assert found.used("file") == {"p.bin"}


@app(
    f"""StringBuilder s = new StringBuilder();
    for (char x : "{RESPELT}".toCharArray()) s.append("{DIGITS}".charAt("{DIGITS[::-1]}".indexOf(x)));
    use(new String(Base64.decode(s.toString(), 0)));"""
)
def test_an_alphabet_that_is_mapped_onto_the_usual_one_is_the_apps_own(found):
    assert (found.used("url"), found.used("alphabet")) == ({A}, {DIGITS[::-1]})


@app(f'Intent i = new Intent(); i.setData(Uri.parse("{A}?id=" + Build.SERIAL)); startActivity(i);')
def test_a_link_that_is_set_on_an_intent_is_no_server(found):
    assert {f.about.get("role") for f in found.of("host", "used")} == {"opened in the browser"}


@app(f"""JSONObject o = new JSONObject("{{'s': '{A}', 'n': null}}".replace('\\'', '"'));
    use(o.optJSONArray("s") == null && o.has("n") ? o.getString("s") : "{C}");
    use(HttpUrl.parse("http://c.example.org:81/").newBuilder().host("b.example.org").build().toString());
    new ServerSocket().bind(new InetSocketAddress("0.0.0.0", 8080));""")
def test_json_types_and_ports_are_kept_apart(found):
    assert found.used("url") == {A, "http://b.example.org:81/"}
    assert found.used("port") == {"81"}
