"""The app's own decoders are run, whatever they are."""

# ruff: noqa: E501
import base64
import gzip
import hashlib
import json
import string
import zlib

from Crypto.Cipher import AES, ARC4, DES
from Crypto.Util.Padding import pad

from tests.support.android.apps import app

URL = "https://gate.example.net/in/7"
RAW = URL.encode()
KEY, IV = b"0123456789abcdef", b"fedcba9876543210"


def b64(raw):
    return json.dumps(base64.b64encode(raw).decode())


def array(raw):
    return "new byte[]{" + ",".join(str((byte ^ 128) - 128) for byte in raw) + "}"


def xor(raw, key):
    return bytes(byte ^ key[at % len(key)] for at, byte in enumerate(raw))


@app(
    f'use(Fog.lift({b64(xor(RAW, b"k3y"))}, "k3y"));',
    classes="""class Fog { static String lift(String text, String key) throws Exception {
        byte[] b = Base64.decode(text, 2);
        for (int i = 0; i < b.length; i++) b[i] ^= key.charAt(i % key.length());
        return new String(b, "UTF-8"); } }""",
)
def test_base64_then_xor_is_run_and_its_steps_are_told(found):
    assert found.used("url") == {URL}
    assert [(f.value, f.about["algorithm"]) for f in found.of("key", "used")] == [("k3y", "xor")]
    chain = " / ".join(found.of("url", "used")[0].chain)
    assert "Base64.decode" in chain
    assert "reaches java.net.URL" in chain


@app(
    f'use(new String(new Rc4("secret".getBytes()).apply({array(ARC4.new(b"secret").encrypt(RAW))})));',
    classes="""class Rc4 { int[] s = new int[256]; int i, j;
        Rc4(byte[] k) { for (int n = 0; n < 256; n++) s[n] = n;
            for (int n = 0, m = 0; n < 256; n++) swap(n, m = (m + s[n] + k[n % k.length]) & 255); }
        void swap(int a, int b) { int t = s[a]; s[a] = s[b]; s[b] = t; }
        byte[] apply(byte[] d) { for (int n = 0; n < d.length; n++) {
            i = (i + 1) % 256; j = (j + s[i]) % 256; swap(i, j); d[n] ^= s[(s[i] + s[j]) % 256]; }
            return d; } }""",
)
def test_a_cipher_kept_in_an_object_is_run(found):
    assert (found.used("url"), found.used("key")) == ({URL}, {"secret"})


@app(f"""Cipher c = Cipher.getInstance("AES/CBC/PKCS5Padding");
    c.init(2, new SecretKeySpec(new StringBuilder("{KEY[::-1].decode()}").reverse().toString()
        .getBytes(StandardCharsets.UTF_8), "AES"), new IvParameterSpec("{IV.decode()}".getBytes()));
    use(new String(c.doFinal(java.util.Base64.getDecoder().decode(
        {b64(AES.new(KEY, AES.MODE_CBC, IV).encrypt(pad(RAW, 16)))}))));""")
def test_aes_gives_its_key_iv_algorithm_and_plain_text(found):
    assert found.used("url") == {URL}
    assert (found.used("key"), found.used("iv")) == ({KEY.decode()}, {IV.decode()})
    assert found.used("algorithm") == {"AES/CBC/PKCS5Padding"}


DERIVED = hashlib.pbkdf2_hmac("sha256", b"hunter2", b"pepper", 1000, 32)
SEALED = IV[:12] + b"".join(AES.new(DERIVED, AES.MODE_GCM, IV[:12]).encrypt_and_digest(RAW))


@app(f"""byte[] key = SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256").generateSecret(
        new PBEKeySpec("hunter2".toCharArray(), "pepper".getBytes(), 1000, 256)).getEncoded();
    ByteBuffer all = ByteBuffer.wrap(Base64.decode({b64(SEALED)}, 0));
    byte[] nonce = new byte[12]; all.get(nonce);
    byte[] rest = new byte[all.remaining()]; all.get(rest);
    Cipher c = Cipher.getInstance("AES/GCM/NoPadding");
    c.init(2, new SecretKeySpec(key, "AES"), new GCMParameterSpec(128, nonce));
    use(new String(c.doFinal(rest)));""")
def test_a_derived_key_is_given_in_hex_with_its_password_and_salt(found):
    assert found.used("url") == {URL}
    assert found.used("key") == {DERIVED.hex()}
    assert [found.used(k) for k in ("password", "salt", "iterations")] == [
        {"hunter2"},
        {"pepper"},
        {"1000"},
    ]


DES_KEY = hashlib.md5(b"seed").hexdigest()[:8]


@app(f"""StringBuilder hex = new StringBuilder();
    for (byte b : MessageDigest.getInstance("MD5").digest("seed".getBytes()))
        hex.append(String.format("%02x", b));
    String text = "{DES.new(DES_KEY.encode(), DES.MODE_ECB).encrypt(pad(RAW, 8)).hex()}";
    byte[] raw = new byte[text.length() / 2];
    for (int i = 0; i < raw.length; i++)
        raw[i] = (byte) Integer.parseInt(text.substring(2 * i, 2 * i + 2), 16);
    Cipher c = Cipher.getInstance("DES");
    c.init(2, SecretKeyFactory.getInstance("DES").generateSecret(
        new DESKeySpec(hex.substring(0, 8).getBytes())));
    use(new String(c.doFinal(raw)));""")
def test_a_key_cut_from_a_digest_is_followed(found):
    assert (found.used("url"), found.used("key")) == ({URL}, {DES_KEY})


@app(
    """InputStream in = new GZIPInputStream(getAssets().open("d/" + "blob.bin"));
    ByteArrayOutputStream out = new ByteArrayOutputStream(); byte[] buffer = new byte[7]; int n;
    while ((n = in.read(buffer)) != -1) out.write(buffer, 0, n);
    JSONObject net = new JSONObject(out.toString("UTF-8")).getJSONObject("net");
    JSONArray hosts = net.getJSONArray("hosts");
    for (int i = 0; i < hosts.length(); i++) new Socket(hosts.getString(i), net.getInt("p"));""",
    files={
        "assets/d/blob.bin": gzip.compress(
            b'{"old": "c.example.org", "net": {"hosts": ["a.example.org", "b.example.org"], "p": 81}}'
        )
    },
)
def test_every_server_of_a_compressed_asset_is_in_use(found):
    assert (found.used("host"), found.used("port")) == ({"a.example.org", "b.example.org"}, {"81"})


@app(f"""Inflater z = new Inflater(); z.setInput({array(zlib.compress(RAW))});
    byte[] out = new byte[200]; int n = z.inflate(out); z.end(); use(new String(out, 0, n));""")
def test_inflater_is_run(found):
    assert found.used("url") == {URL}


@app(
    """Properties p = new Properties(); p.load(getResources().openRawResource(R.raw.settings));
    new InetSocketAddress(p.getProperty("server"), Integer.parseInt(p.getProperty("port")));
    String path = getPackageManager().getApplicationInfo(getPackageName(), 128).metaData.getString("P");
    int id = getResources().getIdentifier("alias", "string", getPackageName());
    use("http://" + getString(id) + getResources().getStringArray(R.array.parts)[1] + path);
    Toast.makeText(this, R.string.hello, 0);""",
    components='<meta-data android:name="P" android:value="/meta"/>',
)
def test_resources_and_meta_data_are_read(found):
    assert found.used("url") == {"http://res.example.org/b/meta"}
    assert found.used("host") == {"res.example.org", "raw.example.org"}
    assert (found.used("port"), found.used("message")) == ({"8443"}, {"您好"})


@app(
    """BufferedReader r = new BufferedReader(new InputStreamReader(getAssets().open("c.ini")));
    Map<String, String> map = new HashMap<>();
    for (String line; (line = r.readLine()) != null; ) {
        String[] pair = line.split("\\\\s*=\\\\s*", 2);
        if (pair.length == 2 && !line.startsWith("#")) map.put(pair[0], pair[1].trim()); }
    use(map.get("b"));""",
    files={"assets/c.ini": f"#b = http://old.example.org/\r\na=1\r\nb = {URL} \r\n"},
)
def test_a_hand_written_parser_is_run(found):
    assert found.used("url") == {URL}


@app(
    f"""int state = "start".hashCode(), i = 0; char[] c = null; long key = 0;
    while (true) switch (state ^ 77) {{
        case 109757538 ^ 77: c = {json.dumps("".join(chr(b + 3) for b in RAW))}.toCharArray();
            key = (long) Math.sqrt(9.5) << 40; state = 5; break;
        case 5 ^ 77: try {{ state = 9 + 0 / (c.length - i); }}
            catch (ArithmeticException e) {{ state = -1; }} break;
        case 9 ^ 77: c[i++] -= key >>> 40; state = 5; break;
        default: use(String.valueOf(c)); return; }}"""
)
def test_flattened_control_flow_and_exceptions_are_followed(found):
    assert found.used("url") == {URL}


@app(
    f"""Object raw = Class.forName("android.util.Base64").getMethod("decode", String.class, int.class)
        .invoke(null, {b64(RAW[::-1])}, 0);
    java.lang.reflect.Method m = Turn.class.getDeclaredMethod("ba" + "ck", String.class);
    m.setAccessible(true);
    Object url = m.invoke(Turn.class.newInstance(), new String((byte[]) raw));
    Class.forName("java.net.URL").getConstructor(String.class).newInstance(url);""",
    classes="""class Turn { private String back(String s) {
        return s.isEmpty() ? s : back(s.substring(1)) + s.charAt(0); } }""",
)
def test_reflection_and_recursion_are_followed(found):
    assert found.used("url") == {URL}


@app(
    """String s = "dmr8"; for (Step step : Arrays.asList(Kind.SHIFT, (Step) t -> t + ".example.org",
        new Step() { public String on(String t) { return "ws://" + t; } })) s = step.on(s);
    new URI(s + Kind.valueOf("SHIFT").ordinal());""",
    classes="""interface Step { String on(String t); }
    enum Kind implements Step { KEEP, SHIFT { public String on(String t) { String r = "";
        for (char c : t.toCharArray()) r += (char) (c - 1); return r; } };
        public String on(String t) { return t; } }""",
)
def test_interfaces_enums_and_lambdas_dispatch(found):
    assert found.used("url") == {"ws://clq7.example.org1"}


@app(
    f"""Config c = new Gson().fromJson({json.dumps(json.dumps({"u": URL, "spare": "http://x.example.org/"}))},
        Config.class); use(c.link);""",
    classes='class Config { @SerializedName("u") String link = "http://default.example.org/"; }',
)
def test_gson_fills_the_fields_of_a_class(found):
    assert found.used("url") == {URL}


@app(
    "use(Late.URL);",
    classes=f"""class Early {{ static final String[] T; static {{ T = new String[2];
        T[0] = new String(new BigInteger("{int.from_bytes(RAW[:12])}").toByteArray());
        T[1] = URLDecoder.decode("{"".join(f"%{b:02X}" for b in RAW[12:])}"); }} }}
    class Late {{ static String URL = String.join("", Early.T); }}""",
)
def test_static_initialisers_run_at_first_use(found):
    assert found.used("url") == {URL}


@app("""Random r = new Random(42); StringBuilder s = new StringBuilder();
    for (int i = 0; i < 5; i++) s.append(r.nextInt(10));
    InetAddress.getByName("n" + s + ".example.org");""")
def test_a_seeded_generator_gives_javas_numbers(found):
    assert found.used("host") == {"n03840.example.org"}


@app(
    f"use(open({b64(xor(RAW, b'7'))})); open({b64(xor(b'never used anywhere', b'Q'))});",
    """static String open(String text) { byte[] b = Base64.decode(text, 0);
        for (int i = 0; i < b.length; i++) b[i] ^= 0x37; return new String(b); }""",
)
def test_a_key_that_is_a_constant_in_the_code_is_worked_out(found):
    assert found.used("key") == {"0x37"}


STANDARD = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
RECODED = base64.b64encode(RAW).decode().translate(str.maketrans(STANDARD, STANDARD[::-1]))


@app(f"""ByteArrayOutputStream out = new ByteArrayOutputStream(); int bits = 0, held = 0;
    for (char c : "{RECODED.rstrip("=")}".toCharArray()) {{
        held = held << 6 | "{STANDARD[::-1]}".indexOf(c);
        if ((bits += 6) >= 8) out.write(held >> (bits -= 8)); }}
    use(out.toString());""")
def test_an_alphabet_of_the_apps_own_is_worked_out(found):
    assert (found.used("url"), found.used("alphabet")) == ({URL}, {STANDARD[::-1]})


@app("""for (String name : new String[]{"AES/CBC/PKCS5Padding", "AES/CTR/NoPadding"}) {
    Cipher c = Cipher.getInstance(name); SecretKeySpec key = new SecretKeySpec(new byte[16], "AES");
    c.init(1, key, new IvParameterSpec(new byte[16])); byte[] hidden = c.doFinal(("http://a.example.org/x/" + name).getBytes());
    c.init(2, key, new IvParameterSpec(new byte[16])); ByteArrayOutputStream all = new ByteArrayOutputStream();
    all.write(c.update(hidden, 0, 20)); Log.d("t", "first " + all.size());
    try (OutputStream out = new CipherOutputStream(all, c)) { out.write(hidden[20]); out.write(hidden, 21, hidden.length - 21); out.close(); }
    use(all.toString()); }""")
def test_a_cipher_gives_its_output_a_piece_at_a_time(found):
    assert found.used("url_path") == {"/x/AES/CBC/PKCS5Padding", "/x/AES/CTR/NoPadding"}
    assert found.used("output") == {"first 16", "first 20"}


@app(
    """Reply<Map<String, List<Node>>> reply = new Gson().fromJson(
        "{'data': {'eu': [{'host': 'eu.example.org', 'port': '81', 'path': '/no'}]}}".replace((char) 39, '"'),
        new TypeToken<Reply<Map<String, List<Node>>>>() {}.getType());
    Node node = reply.data.get("eu").get(0); use("http://" + node.host + ":" + (node.port + 1) + node.path);""",
    classes='class Reply<T> { T data; } class Node { String host; Integer port; transient String path = "/own"; }',
)
def test_gson_follows_generic_types_and_leaves_transient_fields(found):
    assert found.used("url") == {"http://eu.example.org:82/own"}
