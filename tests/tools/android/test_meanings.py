"""A value's kind comes from the API that it reaches, or from the label that the app gives it."""

# ruff: noqa: E501
from tests.support.android.apps import app


@app(
    """new Request.Builder().url("https://a.example.org/v1").header("User-Agent", "Kite/2")
        .header("Authorization", "Bearer t0k3n");
    Runtime.getRuntime().exec(new String[]{"su", "-c", "id"});
    new FileOutputStream(new File(new File("/sdcard"), "x.log"));
    new Db(this);""",
    classes='class Db extends SQLiteOpenHelper { Db(Context c) { super(c, "n.db", null, 1); } }',
)
def test_each_sink_gives_its_kind(found):
    expected = {
        "url": "https://a.example.org/v1",
        "user_agent": "Kite/2",
        "token": "t0k3n",
        "command": "su -c id",
        "file": "/sdcard/x.log",
        "database": "n.db",
    }
    assert {kind: found.used(kind) for kind in expected} == {k: {v} for k, v in expected.items()}


@app("""use(Uri.parse("https://a.example.org/api").buildUpon().appendPath("v 2")
    .appendQueryParameter("k", "1").build().toString());
    Uri.parse("content://sms/inbox");""")
def test_a_base_that_is_built_upon_is_not_the_url(found):
    assert found.used("url") == {"https://a.example.org/api/v%202?k=1"}


@app("""String host = "a.example" + ".org"; int port = 40 * 100;
    Log.d("net", "server=" + host); Log.d("net", String.format("port: %d", port));
    Log.d("net", "Login: failed"); Log.d("net", "see the licence at http://b.example.org/");
    getSharedPreferences("p", 0).edit().putString("api_key", "K-1").apply();
    new HashMap<String, String>().put("password", "Wrong password");""")
def test_labels_give_kinds_but_prose_does_not(found):
    assert [found.used(k) for k in ("host", "port", "token")] == [
        {"a.example.org"},
        {"4000"},
        {"K-1"},
    ]
    assert found.of("host", "used")[0].about["label"] == "server"
    assert not found.used("username") | found.used("url") | found.used("password")


@app("""String coded = new JSONObject("{\\"key\\": \\"MDEyMzQ1Njc4OWFiY2RlZg==\\"}").getString("key");
    new SecretKeySpec(Base64.decode(coded, 0), "AES");""")
def test_a_labelled_value_that_is_then_decoded_gives_way(found):
    assert found.used("key") == {"0123456789abcdef"}


@app(
    "Form.make(); Table.make(); Json.make(); Lib.make(); Note.make(); Pojo.make();",
    classes="""class Http {
        static void post(String body) throws Exception { new Socket().getOutputStream().write(body.getBytes()); }
        static void post(Map<String, String> all) throws Exception { StringBuilder b = new StringBuilder();
            for (Map.Entry<String, String> e : all.entrySet()) add(b, e.getKey(), e.getValue());
            post(b.toString()); }
        static void add(StringBuilder b, String k, String v) { b.append(k).append('=').append(v).append('&'); } }
    class Form { static void make() throws Exception { StringBuilder b = new StringBuilder();
        Http.add(b, new StringBuilder("di_mrof").reverse().toString(), Build.SERIAL); Http.post(b.toString()); } }
    class Table { static void make() throws Exception { Map<String, String> m = new LinkedHashMap<>();
        m.put("map_id", Build.MODEL); m.put("fixed", "1"); Http.post(m); } }
    class Json { static void make() throws Exception {
        Http.post(new JSONObject().put("json_id", Build.MODEL).toString()); } }
    class Lib { static void make() { new FormBody.Builder().add("lib_id", Build.MODEL); } }
    class Pojo { String pojo_id = Build.MODEL; static void make() { new Gson().toJson(new Pojo()); } }
    class Note { static void make() { Log.d("t", "form_id=" + Build.SERIAL); Log.d("t", "map_id missing"); } }""",
)
def test_a_field_belongs_to_the_class_that_builds_it(found):
    expected = {
        "form_id": "Form",
        "map_id": "Table",
        "fixed": "Table",
        "json_id": "Json",
        "lib_id": "Lib",
        "pojo_id": "Pojo",
    }
    assert {name: found.builders(name) for name in expected} == {
        k: {v} for k, v in expected.items()
    }


@app(
    'new Retrofit.Builder().baseUrl("https://a.example.org/").build().create(Api.class).enrol(Build.SERIAL);',
    classes="""interface Api { @retrofit2.http.POST("/enrol") Object enrol(@retrofit2.http.Field("sn") String s);
        @retrofit2.http.POST("/never") Object never(); }""",
)
def test_a_retrofit_call_gives_its_path_and_fields(found):
    assert [found.used(k) for k in ("host", "url_path", "field")] == [
        {"a.example.org"},
        {"/enrol"},
        {"sn"},
    ]


@app('if (((EditText) findViewById(1)).getText().toString().equals("open" + 7)) Closed.flip();')
def test_what_typed_text_is_compared_with_is_a_lead(found):
    assert found.leads("password") == {"open7"}


@app("""Map<String, String> table = new HashMap<>(); table.put("pw", "Palau");
    for (int i = 0; i < 99; i++) table.put("c" + i, "x"); table.put("key", "Telu");""")
def test_the_keys_of_a_look_up_table_are_no_labels(found):
    assert not found.used("password") | found.used("key")


@app(
    'Log.d("t", "invite_code=" + Build.SERIAL); Log.d("t", "got a=" + Build.MODEL + ", invite_code=" + 1); Real.send();',
    classes="""class Real { static void send() throws Exception {
        OutputStream out = new URL("http://a.example.org/").openConnection().getOutputStream();
        new DataOutputStream(out).writeBytes(String.format("%s=%s", "invite" + "_code", URLEncoder.encode(Build.SERIAL, "UTF-8"))); } }""",
)
def test_a_form_of_one_field_counts_when_it_is_sent(found):
    assert found.builders("invite_code") == {"Real"}
