"""The interpreter and its models compute what a real Java virtual machine does."""

# ruff: noqa: E501
import random

from tests.support.android.apps import app
from tests.support.android.packages import command

EXPRESSIONS = r"""
"a,b,,c,,".split(",").length + "|" + "abc".split("").length + "|" + "a.b.c".split("\\.", 2)[1]
"x1y22".replaceAll("(\\d+)", "<$1>") + "aXbX".replaceFirst("X", "") + "a-b".replace('-', '+')
"héllo😀".length() + "|" + "héllo😀".getBytes("UTF-8").length + "|" + "héllo😀".hashCode()
new StringBuilder("ab😀").reverse().insert(2, 7L).deleteCharAt(3).append(1.5f).append(true).codePointAt(0)
new StringBuilder("abcdef").replace(1, 3, "Z").delete(3, 99).insert(0, new char[]{'p', 'q'})
" \t a b ".trim() + "Abc".compareTo("Abd") + "abcabc".lastIndexOf("bc", 3) + "abc".indexOf('c', -4)
String.format("%s %5d|%-4s|%04x %X %c %% %2$d %b", "s", -42, "ab", (byte) -3, -1L, 'z', true)
String.format(Locale.US, "%03d %o %.2s", -5, 64, "xyz") + String.join("/", Arrays.asList("a", "b"))
1e7 + "|" + 0.001 + "|" + 1e-4f + "|" + 0.1f + "|" + 100.0 / n(3) + "|" + n(1) / 0.0 + "|" + -0.0
(int) (n(1) * 1e20) + "|" + (long) (0.0 / n(0)) + "|" + (char) n(65601) + (byte) n(200) + n(-7) % 2.5
Integer.toHexString(-2) + Long.toString(-35, 36) + Integer.parseInt("-7f", 16) + Long.decode("0x10")
Integer.rotateLeft(-9, 5) + "|" + Long.rotateRight(77, 70) + "|" + Integer.reverseBytes(258) + Integer.reverse(6)
Integer.bitCount(-1) + "|" + Long.numberOfLeadingZeros(9) + Integer.numberOfTrailingZeros(48) + Integer.valueOf("12").longValue()
Character.digit('F', 16) + "" + Character.forDigit(11, 16) + Character.toUpperCase('q') + Character.isLetter('_')
Math.floorMod(-7, 3) + "|" + Math.round(-2.5) + "|" + Math.abs(Integer.MIN_VALUE) + Math.pow(2, 10) + Math.max(1L, 2L)
new BigInteger("ff01", 16).modPow(BigInteger.TEN, BigInteger.valueOf(1000003)).toString(7) + BigInteger.valueOf(128).toByteArray().length
new Random(7).nextLong() + "|" + new Random(-1).nextInt(1000) + "|" + new Random(3).nextDouble() + new Random(9).nextInt(64)
java.util.Base64.getUrlEncoder().withoutPadding().encodeToString(new byte[]{-5, -1, -2, 1})
new String(java.util.Base64.getMimeDecoder().decode("aG\nk=")) + new String("中".getBytes("GBK"), "ISO-8859-1").length()
URLEncoder.encode("a b~*é/", "UTF-8") + URLDecoder.decode("a+b%C3%A9", "UTF-8").length()
new URL(new URL("http://a.example.org/x/y"), "../z?q").toString() + new URL("http", "h.example.org", 81, "/p")
new URI("https", null, "h.example.org", -1, "/p", "a=1", null) + "|" + new URL("http://H.example.org:8/").getPort()
new File("/a/", "b").getPath() + new File("/a/b.txt").getName()
hex(MessageDigest.getInstance("SHA-1").digest("abc".getBytes())) + hex(Arrays.copyOfRange(new byte[]{1, 2}, 1, 4))
hex(mac("HmacSHA256")) + hex(ByteBuffer.allocate(6).order(ByteOrder.LITTLE_ENDIAN).putInt(-2).putShort((short) 1).array())
cipher("AES", 16, 0) + cipher("AES/CTR/NoPadding", 32, 16) + cipher("AES/CFB/NoPadding", 16, 16) + cipher("AES/OFB/NoPadding", 24, 16)
cipher("DESede/CBC/PKCS5Padding", 24, 8) + cipher("Blowfish", 9, 0) + cipher("RC4", 7, 0) + cipher("AES/CFB8/NoPadding", 16, 16)
keys(new HashMap<>()) + keys(new TreeMap<>()) + keys(new LinkedHashMap<>()) + keys(new HashMap<>(2)) + keys(new HashMap<>(100))
new DataInputStream(new ByteArrayInputStream(new byte[]{0, 2, 104, 105})).readUTF() + new StringTokenizer("a;b", ";").nextToken()
new Scanner(new ByteArrayInputStream("x\ny".getBytes())).useDelimiter("\\A").next().length()
new Throwable().getStackTrace()[0].getMethodName() + new HashMap<String, String>() {{ put("k", "v"); }}.get("k")
String.join("", new HashSet<>(Arrays.asList("b", "a"))) + "ab".replaceAll("(?<n>a)", "${n}${n}") + new String(new byte[]{104, 105, 106}, 0, 1, 2)
new URI("http", "//a.example.org/", null) + new URL("http://u@H.example.org:8/").getHost() + views()
new StringJoiner("-").add("a").add("b") + InetAddress.getByAddress(new byte[]{10, 0, 0, 7}).getHostAddress() + new Both().name()
found("id=(\\d+)", "a id=12 id=7") + collections()
""".strip().splitlines()

HELPERS = """
static int n(int value) { return value; }
static long w(long value) { return value; }
static String hex(byte[] raw) { String s = ""; for (byte b : raw) s += String.format("%02x", b); return s; }
static byte[] run(int size) { byte[] b = new byte[size]; new Random(size).nextBytes(b); return b; }
static byte[] mac(String name) throws Exception { Mac m = Mac.getInstance(name);
    m.init(new SecretKeySpec(run(5), name)); m.update(run(3)); return m.doFinal(run(4)); }
static String cipher(String name, int key, int iv) throws Exception { Cipher c = Cipher.getInstance(name);
    SecretKeySpec k = new SecretKeySpec(run(key), name.split("/")[0]);
    if (iv == 0) c.init(1, k); else c.init(1, k, new IvParameterSpec(run(iv)));
    return hex(c.doFinal(run(21))); }
static String keys(Map<String, Integer> map) { String s = "";
    for (String k : "pear fig apple kiwi plum date lime".split(" ")) map.put(k, k.length());
    map.remove("fig"); for (String k : map.keySet()) s += k + map.get(k); return s; }
static String found(String pattern, String in) { String s = "";
    for (Matcher m = Pattern.compile(pattern).matcher(in); m.find(); ) s += m.group(1); return s; }
interface Far { default String name() { return "far"; } }
interface Near extends Far { default String name() { return "near"; } }
static class Both implements Far, Near {}
static String views() { List<String> l = new ArrayList<>(Arrays.asList("a", "b", "c"));
    for (Iterator<String> i = l.iterator(); i.hasNext();) if (i.next().equals("b")) i.remove();
    Map<String, String> m = new TreeMap<>(); m.putIfAbsent("k", "v"); m.putIfAbsent("k", "x"); StringBuilder s = new StringBuilder(String.join("", l));
    for (Map.Entry<String, String> e : m.entrySet()) e.setValue(e.getValue() + "w");
    m.forEach((k, v) -> s.append(k).append(v)); m.put("n", null); return s.toString() + m.containsKey("n") + m.size(); }
static String collections() { LinkedList<String> l = new LinkedList<>(Arrays.asList("c", "a", "b"));
    Collections.sort(l); l.push("z"); l.remove("a"); l.add(1, "q"); Collections.reverse(l);
    return l.poll() + l.indexOf("z") + String.join("", l.toArray(new String[0])); }
"""


def arithmetic(rng, depth):
    if not depth:
        edge = rng.choice([1, 31, 63, 2**31 - 1, rng.getrandbits(31)]) * rng.choice([1, -1])
        return rng.choice([f"n({edge})", f"w({edge * rng.getrandbits(32)}L)"])
    left, right = arithmetic(rng, depth - 1), arithmetic(rng, rng.randrange(depth))
    operator = rng.choice(["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>"])
    cast = rng.choice(
        ["", "", "-", "~", "(byte)", "(short)", "(int)(char)", "(int)(float)", "(long)(double)"]
    )
    return f"({cast}({left} {operator} {f'({right} | 1)' if operator in '/%' else right}))"


CHECKED = EXPRESSIONS + [arithmetic(random.Random(seed), 3) for seed in range(80)]
PRINTS = "".join(f'System.out.println("{n} " + ({code}));\n' for n, code in enumerate(CHECKED))


@app(
    "Sums.main(null);",
    classes=f"class Sums {{ {HELPERS} public static void main(String[] a) throws Exception {{ {PRINTS} }} }}",
)
def test_expressions_have_javas_values(found, built, request):
    printed = command(
        "java", "-Dfile.encoding=UTF-8", "-cp", built.classes, f"apps.{request.node.name}.Sums"
    )
    expected = printed.splitlines()[: len(CHECKED)]
    assert found.used("output") == set(expected)
