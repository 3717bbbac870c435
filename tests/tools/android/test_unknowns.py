"""Unknown stays unknown, and values that cannot both hold are shown as rivals."""

# ruff: noqa: E501
from tests.support.android.apps import app

A, B = "http://a.example.org/", "http://b.example.org/"


@app(f'String u = getIntent().getStringExtra("u"); use(u == null ? "{A}" : u);')
def test_a_fallback_for_an_intent_is_only_a_lead(found):
    assert found.unknown("url") == "an intent"
    assert found.leads("url") == {A}


@app(f'use(getSharedPreferences("cfg", 0).getString("server", "{A}"));')
def test_a_default_of_stored_preferences_is_only_a_lead(found):
    assert found.unknown("url") == "stored preferences"
    assert (found.leads("url"), found.used("preferences")) == ({A}, {"cfg"})


@app(
    "use(url);",
    f'static String url = "{A}";',
    """class Catch extends BroadcastReceiver { public void onReceive(Context c, Intent i) {
        Main.url = i.getStringExtra("u"); } }""",
    components='<receiver android:name=".Catch"/>',
)
def test_a_default_that_a_receiver_overwrites_is_no_answer(found):
    assert found.unknown("url") == "an intent"


@app(
    f'findViewById(1).setOnClickListener(v -> use(url)); findViewById(2).setOnClickListener(v -> url = "{B}");',
    f'String url = "{A}";',
)
def test_a_field_that_an_event_changes_has_rival_values(found):
    assert (found.used("url"), found.rivals("url")) == (set(), {A, B})


@app("use(url);", f'static String url = "{A}"; static void unused(String u) {{ url = u; }}')
def test_a_setter_that_nothing_calls_changes_nothing(found):
    assert found.used("url") == {A}


@app("""String host; int port;
    if (Closed.flip()) { host = "a.example.org"; port = 1; } else { host = "b.example.org"; port = 2; }
    use("http://" + host + ":" + port + "/x");""")
def test_values_from_one_side_of_a_branch_stay_together(found):
    assert found.rivals("url") == {"http://a.example.org:1/x", "http://b.example.org:2/x"}
    assert (found.used("url"), found.used("url_path")) == (set(), {"/x"})


@app("""byte[] key = "0123456789abcdef".getBytes(); Closed.fill(key); new SecretKeySpec(key, "AES");
    byte[] iv = new byte[16]; new SecureRandom().nextBytes(iv); new IvParameterSpec(iv);
    StringBuilder url = new StringBuilder("http://a.example.org/");
    Closed.fill(new Object[]{url}); use(url.toString());""")
def test_what_an_unmodelled_call_was_handed_is_unknown(found):
    assert "Closed.fill" in found.unknown("key")
    assert found.unknown("iv") == "chance"
    assert "Closed.fill" in found.unknown("url")


@app("""use("http://a.example.org:81/p?id=" + Build.SERIAL + "&v=2");""")
def test_a_partly_known_url_still_gives_its_host_and_fields(found):
    assert found.unknown("url") == "the device"
    assert found.of("url", "unknown")[0].value == "http://a.example.org:81/p?id={?}&v=2"
    assert [found.used(k) for k in ("host", "port", "url_path")] == [
        {"a.example.org"},
        {"81"},
        {"/p"},
    ]
    assert found.used("field") == {"id", "v"}


@app('use("http://a.example.org" + Closed.make());')
def test_a_host_that_may_go_on_is_unknown(found):
    assert "Closed.make" in found.unknown("host")


@app(f"""char[] c = "{A}".toCharArray(); int k = (int) System.currentTimeMillis();
    for (int i = 7; i < 8; i++) c[i] ^= k; use(new String(c));
    byte[] key = new byte[16]; byte[] id = Build.MODEL.getBytes();
    for (int i = 0; i < id.length && i < 16; i++) key[i] = id[i];
    new SecretKeySpec(key, "AES");""")
def test_a_decoder_with_an_unknown_input_gives_nothing(found):
    assert found.unknown("url") == "the time"
    assert found.unknown("key")


@app(f'String u = "{A}"; for (int i = 0; i < Closed.count(); i++) u += "x"; use(u);')
def test_a_loop_of_unknown_length_makes_its_result_unknown(found):
    assert found.unknown("url")
    assert found.used("host") == {"a.example.org"}


@app("""byte[] key = new byte[16]; getAssets().open("absent.bin").read(key);
    new SecretKeySpec(key, "AES");
    use(new BufferedReader(new InputStreamReader(new Socket().getInputStream())).readLine());""")
def test_missing_files_and_the_network_are_named(found):
    assert "absent.bin" in found.unknown("key")
    assert found.unknown("url") == "the network"


@app(
    "Box box = new Box(); Closed.fill(box); ((Box) Box.last()).url = Closed.make(); use(box.url);",
    classes=f'class Box {{ String url = "{A}"; static native Object last(); }}',
)
def test_a_write_through_an_unknown_reference_may_hit_any_object(found):
    assert found.unknown("url")


@app(
    "Tangle.run(); use(Tangle.url);",
    classes=f"""class Tangle {{ static String url = "{A}";
        static void run() {{ for (long i = 1; i != 0; i += 2) {{}} url = "{B}"; }} }}""",
)
def test_a_field_that_unfinished_code_writes_is_unknown(found):
    assert "Tangle.run" in found.unknown("url")


@app(
    "findViewById(1).setOnClickListener(v -> { use(all[next]); next = (next + 1) % 2; });",
    f'String[] all = {{"{A}", "{B}"}}; int next;',
)
def test_an_event_that_comes_twice_shows_its_second_value(found):
    assert found.used("url") | found.rivals("url") == {A, B}


@app('use("http://" + host + "/x");', "static String host;")
def test_a_field_that_is_never_set_is_not_spelled_null(found):
    assert found.unknown("url")
    assert not found.used("host")


@app(
    "Box box = new Box(); Closed.fill(box); use(box.url);",
    classes=f'class Box {{ String url = "{A}"; }}',
)
def test_a_plain_object_that_is_handed_over_may_be_filled_in(found):
    assert "Closed.fill" in found.unknown("url")


@app(
    f'if (Closed.flip()) new Handler().post(() -> url = "{B}"); findViewById(1).setOnClickListener(v -> use(url));',
    f'String url = "{A}";',
)
def test_work_that_is_posted_on_one_side_of_a_branch_may_not_happen(found):
    assert found.rivals("url") == {A, B}


@app(f"""String u = "{A}";
    try {{ u = new JSONObject(Closed.make()).getString("u"); }} catch (Exception e) {{}} use(u);""")
def test_a_default_that_survives_a_failure_is_only_a_lead(found):
    assert found.unknown("url")


@app(
    """List<String> all = new ArrayList<>(); all.add("http://a.example.org/");
    Map<String, List<String>> map = new HashMap<>(); map.put(Closed.make(), all);
    map.get(Closed.make()).set(0, Closed.make()); use(all.get(0));
    char[] host = "a.example.org".toCharArray(); host[Closed.count()] = 'x';
    InetAddress.getByName(new String(host));"""
)
def test_a_change_through_an_alias_or_an_unknown_index_is_not_missed(found):
    assert found.unknown("url")
    assert found.unknown("host")


@app("""byte[] key = "seed".getBytes();
    for (int i = Closed.count(); i > 0; i--) key = MessageDigest.getInstance("MD5").digest(key);
    new SecretKeySpec(key, "AES");
    String tld = ""; for (char c : Build.MODEL.toCharArray()) if (c == 'x') tld += "o";
    InetAddress.getByName("a." + tld);""")
def test_a_value_that_an_unknown_only_steers_is_unknown(found):
    assert found.unknown("key")
    assert found.unknown("host")


@app(f'String[] all = {{"{A}", "{B}"}}; use(all[new Random().nextInt(2)]);')
def test_a_random_pick_gives_rivals(found):
    assert found.rivals("url") == {A, B}


@app(
    'use(new BufferedReader(new InputStreamReader(new Mask(getAssets().open("u")))).readLine());',
    classes="""class Mask extends FilterInputStream { Mask(InputStream in) { super(in); }
        public int read(byte[] b, int at, int n) throws IOException { n = super.read(b, at, n);
            for (int i = 0; i < n; i++) if (b[at + i] == 'a') b[at + i] = 'b'; return n; } }""",
    files={"assets/u": A},
)
def test_a_stream_of_the_apps_own_is_not_read_past(found):
    assert A not in found.used("url")


@app(
    f'first.url = "{B}"; new Worker().start(); findViewById(1).setOnClickListener(v -> list.set(0, Closed.make()));',
    f'static Worker first = new Worker(); static List<String> list = new ArrayList<>(Arrays.asList("{A}"));',
    """class Worker extends Thread { String url; public void run() {
        while (true) { Main.use(Main.list.get(0)); try { sleep(9); } catch (Exception e) {} } } }""",
)
def test_a_list_that_an_event_changes_is_read_again(found):
    assert found.unknown("url")


@app(
    'use(pick(Closed.flip())); new Socket("c.example.org", Closed.flip() ? 80 : 443);',
    f'static String pick(boolean b) {{ if (b) return "{A}"; return "{B}"; }}',
)
def test_rivals_survive_a_return(found):
    assert (found.rivals("url"), found.rivals("port")) == ({A, B}, {"80", "443"})


@app(
    f"""byte[] key = "0123456789abcdef".getBytes();
    if (Closed.flip()) key[0] = 'x'; new SecretKeySpec(key, "AES");
    StringBuilder b = new StringBuilder("{A}"); if (Closed.flip()) b.append("x"); use(b.toString());"""
)
def test_an_object_that_one_side_changes_has_no_single_value(found):
    assert not found.used("key")
    assert found.rivals("url") == {A, A + "x"}


@app(f"""Map<String, String> m = new HashMap<>(); m.put("k", "{A}"); m.values().removeIf(v -> true); use(m.get("k"));
    m = new HashMap<>(); m.put("k", "{A}"); m.keySet().remove("k"); use(m.get("k"));
    byte[] iv = new byte[16]; ByteBuffer.wrap(iv).putLong(System.nanoTime()); new IvParameterSpec(iv);
    byte[] key = new byte[16]; "0123456789abcdef".getBytes(0, 16, key, 0); new SecretKeySpec(key, "AES");""")
def test_a_change_through_a_view_or_a_parameter_is_not_missed(found):
    assert all(map(found.unknown, ("url", "iv", "key")))


@app(
    f"""Optional.ofNullable(getIntent().getStringExtra("u")).ifPresent(u -> url = u); use(url);
    StringBuilder s = new StringBuilder("{B}"); Arrays.stream(Closed.make().split(",")).forEach(s::append); use(s.toString());""",
    f'String url = "{A}";',
)
def test_a_function_that_a_library_takes_may_run_at_once(found):
    assert found.unknown("url")


@app(
    """for (java.lang.reflect.Field f : Box.class.getDeclaredFields()) f.set(null, Closed.make()); use(Box.url);
    InetAddress.getByName(new GsonBuilder().setFieldNamingPolicy(null).create().fromJson("{}", Bean.class).baseUrl);""",
    classes=f'class Box {{ static String url = "{A}"; }} class Bean {{ String baseUrl = "{B}"; }}',
)
def test_a_field_that_is_filled_by_an_unknown_name_is_unknown(found):
    assert "reflection" in found.unknown("url")
    assert "Gson" in found.unknown("host")


@app(f"""String h = Closed.flip() ? "x" : null; use("x".equals(h) ? "{A}1" : "{B}1");
    Map<String, String> m = new HashMap<>(); m.put("k", h); use(m.get("k") == null ? "{A}2" : "{B}2");
    use(m.isEmpty() ? "{A}3" : "{B}3"); use(Integer.valueOf(3).equals(Closed.count()) ? "{A}4" : "{B}4");
    Object list = Arrays.asList("x"); use(list instanceof List ? "{A}5" : "{B}5");""")
def test_a_value_that_may_be_null_or_missing_decides_no_branch(found):
    assert found.rivals("url") == {host + number for host in (A, B) for number in "12345"}


@app(
    f"""Map<Object, String> m = new HashMap<>(); m.put(new Odd(), "{A}"); use(m.getOrDefault(new Odd(), "{B}"));
    m = new TreeMap<>(new Odd()); m.put("a", "{A}"); m.put("b", "{B}"); use(m.values().iterator().next());
    Set<String> s = new HashSet<>(64); s.add("p"); s.add("a"); use("{A}" + s.iterator().next());""",
    classes="""class Odd implements Comparator<Object> { public int compare(Object a, Object b) { return -1; }
        public boolean equals(Object o) { return true; } public int hashCode() { return 1; } }""",
)
def test_a_collection_with_its_own_equality_or_order_is_unknown(found):
    assert found.unknown("url")


@app(
    f'url = "{A}"; mix(); use(url); new SecretKeySpec(key, "AES"); new IvParameterSpec(table);',
    """static String url; static int n; static byte[] key = new byte[16], table = "0123456789abcdef".getBytes();
    static void mix() { for (int i = 0; i < 99; i++) if (Closed.flip()) n++; key[0] = table[1]; url += n; }""",
)
def test_unfinished_code_spoils_what_it_writes_but_not_the_tables_that_it_reads(found):
    assert found.unknown("url")
    assert found.unknown("key")
    assert found.used("iv") == {"0123456789abcdef"}


@app(f"""use(Locale.getDefault() == Locale.US ? "{A}1" : "{B}1"); use("on,off".split(",")[0] == "on" ? "{A}2" : "{B}2");
    String mode = "on"; use(mode == "on" ? "{A}" : "{B}");""")
def test_equal_values_need_not_be_one_object(found):
    assert found.rivals("url") == {host + number for host in (A, B) for number in "12"}
    assert found.used("url") == {A}


@app(
    f"""use(("{A}p?q=" + Closed.make()).replace(" ", "%20")); use(("{B}" + Closed.make()).replace("org/x", "net/"));"""
)
def test_a_replacement_keeps_only_the_start_that_it_cannot_touch(found):
    assert found.used("host") == {"a.example.org"}
