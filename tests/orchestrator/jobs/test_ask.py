import pytest

from luduan import UsageError, ask
from tests.support.android.packages import LAUNCH, apk, assemble, binary_xml, manifest_text
from tests.support.archives import zipcrypto_zip
from tests.support.capture import Capture, request, response
from tests.support.files import sha256, write, zipped
from tests.support.native import XOR, build, xored
from tests.support.programs import build_pe

URL = "https://gate.example.org:8443/in/box"
TEXT = "Ljava/lang/String;"
FORM = "application/x-www-form-urlencoded"


@pytest.fixture(scope="module")
def program():
    source = f"""{XOR} {xored("url", URL, 0xA7)}
    const char *spare = "http://spare.example.org/never";
    int main(int argc, char **argv) {{
        HKEY key;
        HINTERNET session = InternetOpenA("Fetch/2", 0, 0, 0, 0);
        InternetOpenUrlA(session, unxor(url, sizeof url, 0xA7), 0, 0, 0, 0);
        CreateMutexA(0, 0, "m\\x1b[31m");
        RegOpenKeyExA(HKEY_LOCAL_MACHINE, "Software\\\\Acme", 0, KEY_READ, &key);
        if (argc > 1) WinExec(argv[1], 0);
    }}"""
    return build("pe32", source, libraries="wininet", headers="wininet")


@pytest.fixture
def asking(tmp_path):
    def put(files, *questions, **options):
        write(tmp_path / "in", files)
        return ask(tmp_path / "in", questions, home=tmp_path / "home", **options)

    return put


def login(password):
    body = f"user=ann&password={password}".encode()
    post = request("POST", "portal.example", "/login", body, Content_Type=FORM, User_Agent="U/1")
    capture = Capture()
    capture.resolve("portal.example", "203.0.113.5")
    capture.http(request("GET", "news.example", "/"), response(b"hello"))
    return capture.http(post, response()).pcap()


def test_a_program_is_asked_about_the_values_that_it_uses(asking, program):
    expected = {
        "Where does it phone home?": URL,
        "该程序连接的域名是什么？": "gate.example.org",
        "Which port? (hex)": "20fb",
        "What is the C2 address? (format: a.example:80)": "gate.example.org:8443",
        "What is the XOR key? (format: 0x00)": "0xa7",
        "Which registry key does it open? (format: HKCU\\a)": "HKLM\\Software\\Acme",
        "Is the server's domain gate.example.org?": "yes",
        "Which registry key under HKCU does it open?": None,
        "What is the backup URL?": None,
        "What is the AES key?": None,
        "What is the C2's IP address?": None,
    }
    lines = asking({"a.exe": program}, *expected)
    assert {line.question: line.answer for line in lines} == expected
    assert [line.status for line in lines] == ["COMPLETE"] * 7 + ["PARTIAL"] * 4


def test_the_terminal_shows_evidence_gaps_and_inert_text(luduan, program):
    write(luduan.work, {"a.exe": program})
    (luduan.work / "list.txt").write_text("1. What is the mutex?\r\n\r\n", encoding="utf-16")
    asked = ["-q", "What command does it run?", "-q", "Who made it?", "--questions", "list.txt"]
    text = luduan(
        "ask", "a.exe", *asked, "--find", "pdb_path", "-o", "run", "--strict", status=3
    ).stdout
    for shown in (
        "m\\x1b[31m",
        "mutex passed to CreateMutexA",
        "a value is used that depends on",
        "not understood",
        "established no such value in a.exe",
        "Try next",
    ):
        assert shown in text
    assert "\x1b" not in text
    assert luduan("report", "run").stdout in text


def test_a_premise_that_the_evidence_contradicts_is_a_conflict(asking, program):
    (line,) = asking({"a.exe": program}, "Is the C2 domain other.example.org?")
    assert (line.status, line.answers) == ("PARTIAL", ())
    assert [e.supports for e in line.cited if e.id in line.conflicts[0].evidence] == [
        "gate.example.org"
    ]


def test_a_capture_is_asked_who_sent_what(asking):
    expected = {
        "Which host received the POST request?": "portal.example",
        "What was the first host visited over HTTP?": "news.example",
        "What did portal.example resolve to?": "203.0.113.5",
        "How many HTTP requests are there?": "2",
        "How many DNS queries were made?": "1",
        "What password was sent?": "s3cret",
        "What is the FTP password?": None,
        "What server does the program use?": None,
    }
    lines = asking({"a.pcap": login("s3cret")}, *expected, find="field_value:user")
    assert [line.answer for line in lines] == [*expected.values(), "ann"]


def test_a_field_that_the_apps_strings_lack_is_traced_to_the_class_that_builds_it(luduan):
    pieces = "".join(
        f"""const-string v1, "{piece}"
        invoke-virtual {{v0, v1}}, {TEXT}->concat({TEXT}){TEXT}
        move-result-object v0
        """
        for piece in ("?pass", "word=1&user=2")
    )
    main = f""".class public Lcom/example/app/Main;
        .super Landroid/app/Activity;
        .method public onCreate(Landroid/os/Bundle;)V
        .locals 2
        const-string v0, "http://portal.example/login"
        {pieces}new-instance v1, Ljava/net/URL;
        invoke-direct {{v1, v0}}, Ljava/net/URL;-><init>({TEXT})V
        return-void
        .end method"""
    launcher = f'<application><activity android:name=".Main">{LAUNCH}</activity></application>'
    app = apk({"classes.dex": assemble(luduan.work, [main])}, binary_xml(manifest_text(launcher)))
    write(luduan.work, {"in/a.apk": app, "in/a.pcap": login("s3cret")})
    run = luduan.run("ask", "in", "-q", "Which class builds the request with the password field?")
    assert run.results[0]["answer"] == "com.example.app.Main"
    steps = [o for o in run.lines("observations") if o["case"] == "q1"]
    assert [(o["operation"], o["information_gain"]) for o in steps] == [
        ("capture", "NEW_FACT"),
        ("locate", "SCOPE_REDUCTION"),
        ("evaluate", "NEW_EVIDENCE"),
    ]
    assert (steps[1]["scope"], steps[1]["query"]) == ("app-strings", "password")


def test_a_hash_is_of_the_exhibit_that_the_question_names(asking):
    first, second = build_pe(data=b"1"), build_pe(data=b"2")
    archive = zipped({"inner.zip": zipped({"a.exe": first, "b.dll": second, "c.txt": b"c"})})
    names = ("the executable", "the zip file", "b.dll", "the signing certificate", "z.exe")
    lines = asking({"x.zip": archive}, *(f"What is the SHA-256 of {name}?" for name in names))
    assert [line.answer for line in lines] == [*map(sha256, (first, archive, second)), None, None]


def test_sections_that_share_a_name_are_each_counted(asking):
    one = build_pe()
    assert one.count(b".text\0") == one.count(b".data\0") == 1
    files = {"a.exe": one, "b.exe": one.replace(b".data\0", b".text\0")}
    first, second = asking(files, *(f"How many sections does {name} have?" for name in files))
    assert first.answer == second.answer is not None


def test_a_cut_program_is_partial_with_the_cause(asking, program):
    (line,) = asking({"a.exe": program[:3000]}, "Which URL does it use?")
    assert line.status == "PARTIAL"
    assert "truncated" in line.gap.reasons[0].reason


def test_a_locked_archive_withholds_only_what_depends_on_it(asking, program):
    files = {"a.exe": program, "b.zip": zipcrypto_zip(build_pe(), b"not given away")}
    digest, named, url = asking(files, "MD5 of the executable?", "MD5 of a.exe?", "Which URL?")
    assert (digest.status, digest.answers) == ("PARTIAL", ())
    assert "--password" in digest.next_steps[0]
    assert [lead.value for lead in digest.leads] == [named.answer]
    assert url.answer == URL
    assert "b.zip" in url.caveats[0]


@pytest.mark.parametrize("source", ["note", "chinese note", "capture", "program"])
def test_a_password_found_in_one_exhibit_opens_another(asking, source):
    giving = {
        "note": lambda: b"Hello Bob,\nthe file opens with the password Tr0ub4dor&3.\nAnn\n",
        "chinese note": lambda: "解压密码是Tr0ub4dor&3，请保密。".encode(),
        "capture": lambda: login("Tr0ub4dor%263"),
        "program": lambda: build(
            "elf",
            f"{XOR} {xored('p', 'Tr0ub4dor&3', 9)}"
            f' int main() {{ printf("password=%s\\n", unxor(p, sizeof p, 9)); }}',
        ),
    }[source]()
    files = {"a.zip": zipcrypto_zip(build_pe(pdb_path="x.pdb"), b"Tr0ub4dor&3"), "b": giving}
    lines = asking(files, "What is the PDB path?", "What is the archive's password?")
    assert [line.answer for line in lines] == ["x.pdb", "Tr0ub4dor&3"]


def test_a_password_that_the_user_gave_is_never_written_down(asking, tmp_path):
    files = {"a.zip": zipcrypto_zip(build_pe(pdb_path="x.pdb"), b"hunter22")}
    questions = ("What is the PDB path?", "What is the archive's password?")
    lines = asking(files, *questions, password="hunter22", output=tmp_path / "run")
    assert [line.answer for line in lines] == ["x.pdb", None]
    assert not any(b"hunter22" in file.read_bytes() for file in (tmp_path / "run").iterdir())


def test_every_exhibit_is_looked_at_and_none_is_hidden_by_the_budget(asking):
    files = {f"{n}.exe": build_pe(pdb_path=f"{n}.pdb") for n in range(3)}
    (line,) = asking(files, "What is the PDB path?")
    assert (line.answers, line.answer) == (("0.pdb", "1.pdb", "2.pdb"), None)
    (line,) = asking(files, "What is the PDB path?", max_actions=2)
    assert (line.status, line.stop_reason, line.answers) == ("PARTIAL", "hard", ())


def test_a_question_fails_if_no_input_can_be_read(tmp_path):
    (tmp_path / "gone").symlink_to("nowhere")
    (line,) = ask(tmp_path / "gone", "What is the MD5?", home=tmp_path)
    assert line.status == "FAILED"
    assert "a link to nothing" in line.gap.reasons[0].reason


@pytest.mark.parametrize("given", [{}, {"questions": " "}, {"find": "mutx"}, {"find": "md5:x"}])
def test_a_mistake_in_what_is_asked_leaves_no_run(tmp_path, given):
    with pytest.raises(UsageError):
        ask(tmp_path, home=tmp_path / "home", **given)
    assert not (tmp_path / "home").exists()


def test_deep_triage_adds_decoded_strings_and_their_uses(luduan, program):
    write(luduan.work, {"a.exe": program})
    run = luduan.run("triage", "a.exe", "--deep")
    (line,) = run.results
    assert URL in [indicator["value"] for indicator in line["indicators"]]
    assert "{?}" not in [indicator["value"] for indicator in line["indicators"]]
    assert [f["about"]["api"] for f in line["findings"] if f["value"] == URL] == [
        "InternetOpenUrlA"
    ]
    luduan("verify", run.path)
