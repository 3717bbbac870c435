"""A value is in use only if Android would run the code that uses it."""

# ruff: noqa: E501
import io

from tests.support.android.apps import app
from tests.support.android.packages import apk, members_of, only

A, B, C, D = (f"http://{name}.example.org/" for name in "abcd")
RECEIVER = '<receiver android:name=".Catch"/>'


@app(
    f"""new Thread(() -> use("{A}")).start();
    findViewById(1).setOnClickListener(v -> new Handler().postDelayed(() -> use("{B}"), 5000));
    new AsyncTask<String, Void, String>() {{
        public String doInBackground(String... p) {{ return p[0] + "x"; }}
        public void onPostExecute(String r) {{ use(r); }} }}.execute("{C}");
    use(Executors.newSingleThreadExecutor().submit(() -> "{D}").get());"""
)
def test_threads_listeners_tasks_and_executors_are_run(found):
    assert found.used("url") == {A, B, C + "x", D}


@app(
    f"""new Thread(() -> use("{A}")); Runnable idle = () -> use("{B}");
    if (Flags.debug) use("{C}"); use("{D}");""",
    f"""public void upload() {{ use("{A}1"); }} public void onSync(View v) {{ use("{A}2"); }}""",
    f"""class Flags {{ static boolean debug; }}
    class Hidden extends Activity {{ public void onCreate(Bundle b) {{ Main.use("{A}3"); }} }}""",
)
def test_code_that_nothing_runs_gives_no_answer(found):
    assert found.used("url") == {D}
    assert not found.rivals("url")


@app(classes=f'class Sdk {{ static void report() throws Exception {{ new URL("{A}"); }} }}')
def test_an_uncalled_sdk_gives_a_lead(found):
    assert (found.used("url"), found.leads("url")) == (set(), {A})


@app(
    '((WebView) findViewById(1)).addJavascriptInterface(new Bridge(), "b");',
    f'public void tapped(View v) {{ use("{A}"); }}',
    f"""class Bridge {{ @JavascriptInterface public void go() {{ Main.use("{B}"); }} }}
    class Catch extends BroadcastReceiver {{ public void onReceive(Context c, Intent i) {{
        SmsManager.getDefault().sendTextMessage("+1555" + 100, null, i.getStringExtra("t"), null, null); }} }}""",
    components=RECEIVER,
)
def test_layouts_web_pages_and_receivers_are_entry_points(found):
    assert (found.used("url"), found.used("phone")) == ({A, B}, {"+1555100"})


@app(
    "use(((Start) getApplicationContext()).base + Start.path);",
    classes=f"""class Start extends Application {{ String base = "{A}"; static String path = "old";
        public void onCreate() {{ base = "{B}"; path = "new"; }} }}""",
    application='android:name=".Start"',
)
def test_the_application_sets_fields_before_any_activity(found):
    assert found.used("url") == {B + "new"}


@app(
    f'Store.get().url = "{B}"; startService(new Intent(this, Work.class));',
    classes=f"""class Store {{ static Store one; String url = "{A}";
        static synchronized Store get() {{ if (one == null) one = new Store(); return one; }} }}
    class Work extends Service {{ public int onStartCommand(Intent i, int f, int n) {{
        Main.use(Store.get().url); return 1; }} }}""",
    components='<service android:name=".Work"/>',
)
def test_a_service_sees_what_the_launcher_stored(found):
    assert found.used("url") == {B}


@app(
    f'new Handler().post(() -> use(url)); url = "{B}";',
    f'String url = "{A}";',
)
def test_posted_work_runs_after_the_code_that_posts_it(found):
    assert found.used("url") == {B}


@app(f"""for (String s : new String[]{{"{A}", "{B}", "{C}"}})
    new Thread(new Runnable() {{ public void run() {{ use(s); }} }}).start();""")
def test_each_thread_of_a_loop_is_run(found):
    assert found.used("url") == {A, B, C}


@app("""String[] hosts = {"a.example.org", "b.example.org"};
    for (int i = 0; ; i++) try { new Socket(hosts[i % 2], 443).close(); }
        catch (IOException e) { Thread.sleep(30000); }""")
def test_an_endless_retry_loop_shows_each_server(found):
    assert found.used("host") == {"a.example.org", "b.example.org"}
    assert (found.used("port"), found.used("interval")) == ({"443"}, {"30000"})
    assert not found.causes


@app(f"""try {{ new URL("{A}").openStream(); }} catch (IOException e) {{ use("{B}"); }}
    try {{ Integer.parseInt("7"); }} catch (NumberFormatException e) {{ use("{C}"); }}""")
def test_a_handler_is_explored_only_if_its_call_can_fail(found):
    assert found.used("url") == {A, B}


@app(
    f"""Handler h = new Handler() {{ public void handleMessage(Message m) {{
        if (m.what == 1) use((String) m.obj); else if (m.what == 2) use("{B}"); }} }};
    Message m = new Message(); m.what = 1; m.obj = "{A}"; h.sendMessage(m); h.sendEmptyMessage(3);"""
)
def test_a_handler_gets_its_message(found):
    assert found.used("url") == {A}


@app(f'spin(); use("{A}");', "static void spin() { for (long i = 1; i != 0; i += 2) {} }")
def test_an_endless_loop_costs_only_itself_and_is_reported(found):
    assert found.used("url") == {A}
    assert "budget" in found.causes[0]
    assert "Main.spin" in found.causes[0]


@app('new DexClassLoader(getFilesDir() + "/p.jar", null, null, null);')
def test_loaded_code_is_a_gap(found):
    assert found.used("file") == {"p.jar"}
    assert "loads more code" in found.causes[0]


@app("use(Other.url());", classes=f'class Other {{ static String url() {{ return "{A}"; }} }}')
def test_calls_cross_dex_files_and_a_bare_dex_starts_from_its_components(built, evaluate, request):
    prefix = f"Lapps/{request.node.name}/"
    parts = {
        "classes.dex": only(built.dex, prefix + "Other"),
        "classes2.dex": only(built.dex, prefix + "Main"),
    }
    split = evaluate(apk(members_of(io.BytesIO(built.apk(request.node.name))) | parts))
    assert [f.where.member for f in split.of("url", "used")] == ["classes2.dex"]
    assert evaluate(built.code(request.node.name)).used("url") == {A}


@app(components='<service android:name=".Absent"/>', files={"lib/x86/libflutter.so": b""})
def test_code_that_is_elsewhere_is_a_gap(found):
    assert any("Absent is not in this file" in cause for cause in found.causes)
    assert any("Flutter" in cause for cause in found.causes)


@app(
    classes=f"""class Catch extends BroadcastReceiver {{ public void onReceive(Context c, Intent i) {{
        Main.use("{A}" + Integer.parseInt("x")); }} }}""",
    components=RECEIVER,
)
def test_an_exception_that_ends_an_entry_point_is_a_gap(found):
    assert "Catch.onReceive" in found.causes[0]
    assert "NumberFormatException" in found.causes[0]


@app(
    f"""try {{ new URL("{A}").openStream(); }} catch (Throwable t) {{ use("{B}"); }} tidy();""",
    f"""void tidy() throws Exception {{ String u = "{D}";
        try {{ new Socket().getInputStream(); u = "{C}"; }} finally {{ use(u); }} }}""",
)
def test_a_handler_of_anything_is_explored_unless_it_is_a_finally(found):
    assert found.used("url") == {A, B, C}


@app(
    f"""Semaphore s = new Semaphore(0); new Thread(() -> {{ one = "{B}"; s.release(); }}).start();
    s.acquire(); use(one);
    if (Closed.flip()) return; if (Closed.flip()) {{ Thread t = new Thread(() -> two = "{D}"); t.start(); t.join(); use(two); }}""",
    f'String one = "{A}", two = "{C}";',
)
def test_a_thread_has_run_when_it_has_been_waited_for(found):
    assert found.used("url") - {D} == {B}
