"""What may throw, change behind a copy or differ between devices has no one value."""

# ruff: noqa: E501
from tests.support.android.apps import app

A, B = "http://a.example.org/", "http://b.example.org/"
RISKS = (
    'System.loadLibrary("x")',
    "u = (String) some",
    "Closed.fill(null)",
    'u = "a,b".split(",")[n]',
)


@app(
    "String u; Object some = getResources(); int n = Closed.count();"
    + "".join(
        f'try {{ {risk}; u = "{A}{at}"; }} catch (Throwable t) {{ u = "{B}{at}"; }} use(u);'
        for at, risk in enumerate(RISKS)
    )
    + f'try {{ Log.d("t", (String) (Object) "m"); u = "{A}"; }} catch (Exception e) {{ u = "{B}"; }} use(u);'
)
def test_whatever_may_throw_has_its_handler_explored(found):
    assert found.rivals("url") == {host + number for host in (A, B) for number in "0123"}
    assert found.used("url") == {A}


@app(
    f"""try {{ check(); }} catch (IOException e) {{}} use(early); use(late);
    String u = "{A}2"; try {{ Closed.flip(); u = "{B}2"; Closed.flip(); u = "{A}2"; }} catch (Exception e) {{}} use(u);""",
    f"""String early = "{A}", late = "{A}1";
    void check() throws IOException {{ early = "{B}";
        try {{ new Socket().getInputStream(); }} catch (NumberFormatException e) {{}} late = "{B}1"; }}""",
)
def test_a_handler_sees_the_values_of_each_place_that_may_throw(found):
    assert found.rivals("url") == {host + number for host in (A, B) for number in "12"}
    assert found.used("url") == {B}


@app(
    f"""try {{ new ArrayList<String>().iterator().next(); use("{A}"); }} catch (NoSuchElementException e) {{ use("{B}"); }}"""
)
def test_an_empty_iterator_throws(found):
    assert found.used("url") == {B}


@app(f"""byte[] raw = "{A}".getBytes(); Reader in = new InputStreamReader(new ByteArrayInputStream(raw));
    raw[7] = 'b'; use(new BufferedReader(in).readLine());
    Map<String, String> m = new TreeMap<>(); m.put("k", "{A}"); Collection<String> all = m.values();
    m.put("k", "{B}"); use(all.iterator().next());
    StringBuilder s = new StringBuilder(); Formatter f = new Formatter(s); s.setLength(0); s.append("{A}");
    f.format("%s", Closed.make()); use(s.toString());
    List<String> l = new ArrayList<>(); Closed.fill(l); l.clear(); l.add("{A}"); Closed.flip(); use(l.get(0));""")
def test_what_changes_behind_a_view_or_is_kept_by_other_code_is_unknown(found):
    assert found.unknown("url")


@app("""byte[][] keys = new byte[90][]; for (int i = 0; i < 90; i++) keys[i] = "0123456789abcdef".getBytes();
    keys[Closed.count()][0] = 1; new SecretKeySpec(keys[89], "AES");""")
def test_a_write_through_an_unknown_index_may_reach_any_element(found):
    assert found.unknown("key")


@app(
    f'use("x,y".split(",")[0] == "x" ? "{A}1" : "{B}1"); use(new String("on") == "on" ? "{A}2" : "{B}2");'
)
def test_only_constants_are_sure_to_be_one_string(found):
    assert not found.used("url")


@app(
    "if (Closed.flip()) { Late.url.length(); Calm.url.length(); } Flags.on = true; use(Late.url); use(Calm.url);",
    classes=f"""class Flags {{ static boolean on, off; }} class Late {{ static String url = Flags.on ? "{A}1" : "{B}1"; }}
    class Calm {{ static String url = Flags.off ? "{A}" : "{B}"; }}""",
)
def test_an_initialiser_that_may_run_later_holds_only_while_what_it_read_does(found):
    assert (found.used("url"), found.leads("url")) == ({B}, {B + "1"})


@app(f"""if (new URL("{B}").getHost().equals(Closed.make())) return;
    new URL("{A}").openConnection(new Proxy(Proxy.Type.HTTP, new InetSocketAddress("10.0.0.172", 80)));
    use("http://" + InetAddress.getByName("a.example.org"));""")
def test_a_proxy_and_a_url_that_is_only_taken_apart_are_no_servers(found):
    roles = {
        (f.value, f.about.get("role")) for f in found.of("host", "used") + found.of("port", "used")
    }
    assert roles == {("a.example.org", None), ("10.0.0.172", "proxy"), ("80", "proxy")}
    assert found.used("url") == {A}


@app('use("http://" + getString(R.string.nearest));', application='android:label="@0x7f040000"')
def test_a_resource_has_a_value_for_each_configuration_but_the_label_its_default(
    request, built, found, run_tool
):
    assert found.rivals("host") == {"us.example.org", "cn.example.org"}
    stated = run_tool("apk", built.apk(request.node.name), declarations=True)
    strings = [(f.about["name"], f.value) for f in stated.findings if f.kind == "string_resource"]
    assert [value for name, value in strings if name == "nearest"] == [
        "us.example.org",
        "cn.example.org",
    ]
    assert (
        [value for name, value in strings if name == "title"]
        == [stated.facts["label"]]
        == ["Notes"]
    )


@app(
    f"""new URL(getSharedPreferences("p", 0).getString("u", "http://c.example.org/")).openConnection();
    (Closed.flip() ? new Client("{A}") : new Client("{B}")).call();""",
    classes="class Client { String url; Client(String u) { url = u; } void call() { Main.use(url); } }",
)
def test_alternatives_stay_so_when_a_method_is_called_on_them(found):
    assert (found.used("url"), found.used("host")) == (set(), set())
    assert (found.rivals("url"), found.leads("host")) == ({A, B}, {"c.example.org"})


@app(f"""StringBuilder s = new StringBuilder("{A}p?k=").append(Closed.make()).append('&');
    s.deleteCharAt(s.length() - 1); use(s.toString());
    String u = "{B}q?k=" + Closed.make(); use(u.substring(0, u.length() - 1));
    u = "http://c.example.org/" + Closed.make(); use(u.substring(0, u.length() - 3));
    use(u.substring(0, Closed.flip() ? u.length() : Closed.count()));""")
def test_cutting_the_end_of_a_partly_known_text_keeps_what_it_cannot_reach(found):
    assert found.used("host") == {"a.example.org", "b.example.org"}
