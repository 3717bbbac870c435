"""Questions about apps, captures and programs, alone and together."""

import pytest

from luduan import ask
from tests.support import native
from tests.support.android.packages import (
    LAUNCH,
    aapt,
    apk,
    assemble,
    manifest_text,
    members_of,
)
from tests.support.archives import zipcrypto_zip
from tests.support.capture import Capture, dns, request, response
from tests.support.files import sha256, write
from tests.support.programs import build_pe

URL, VENDORS = "http://api.example.org/in", "http://stats.example.net/hit"
FORM = "application/x-www-form-urlencoded"
MANIFEST = f"""<application android:debuggable="false">
    <activity android:name=".Main"><intent-filter><data android:scheme="shop"/></intent-filter>
    </activity><activity-alias android:name=".Door" android:targetActivity=".Main">{LAUNCH}
    </activity-alias>
    <receiver android:name=".Idle"/><receiver android:name=".Boot"><intent-filter>
      <action android:name="android.intent.action.BOOT_COMPLETED"/></intent-filter></receiver>
    <provider android:name=".Store" android:authorities="com.example.store"/></application>"""


def opening(name, url, more=""):
    return f""".class public L{name};
        .super Landroid/app/Activity;
        .method public onCreate(Landroid/os/Bundle;)V
        .locals 2
        const-string v0, "{url}"
        new-instance v1, Ljava/net/URL;
        invoke-direct {{v1, v0}}, Ljava/net/URL;-><init>(Ljava/lang/String;)V
        {more}
        return-void
        .end method"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    strings = {"res/values/s.xml": '<resources><string name="zip_pwd">K9!x</string></resources>'}
    members = members_of(aapt(folder, manifest_text(MANIFEST), strings))
    call = """new-instance v0, Lorg/acme/Stats;
        invoke-virtual {v0, p1}, Lorg/acme/Stats;->onCreate(Landroid/os/Bundle;)V"""
    classes = [opening("com/example/app/Main", URL, call), opening("org/acme/Stats", VENDORS)]
    manifest = members.pop("AndroidManifest.xml")
    return apk(members | {"classes.dex": assemble(folder, classes)}, manifest)


@pytest.fixture
def check(tmp_path):
    def put(files, expected, **options):
        write(tmp_path / "in", files)
        lines = ask(tmp_path / "in", list(expected), home=tmp_path / "home", **options)
        assert {line.question: line.answer for line in lines} == expected

    return put


def test_a_manifests_filters_and_strings_are_asked_for(check, app):
    expected = {
        "Which receiver starts at boot?": "com.example.app.Boot",
        "Which receiver handles SMS?": None,
        "How many receivers are exported?": "1",
        "What is the provider's authority?": "com.example.store",
        "What is the deep link scheme?": "shop",
        "What does R.string.zip_pwd contain?": "K9!x",
        "What is the launcher alias?": "com.example.app.Door",
        "Which activity does the alias start?": "com.example.app.Main",
        "Is the app debuggable?": "no",
    }
    check({"a.apk": app}, expected)


def test_an_apps_own_code_is_told_from_a_vendors(check, app):
    expected = {
        "Which URL does the app's own code use?": URL,
        "Which URL does the app use?": None,
        "Is the URL malicious?": None,
    }
    check({"a.apk": app}, expected)


def test_a_program_in_a_capture_is_told_from_the_request_that_brought_it(check, app):
    capture = Capture().resolve("cdn.example", "203.0.113.5")
    capture.resolve("api.example.org", "203.0.113.7")
    capture.http(request("GET", "cdn.example", "/"), response(b"hi", Content_Type="text/html"))
    capture.http(request("GET", "cdn.example", "/a.apk"), response(app))
    expected = {
        "From which URL was the app downloaded?": "http://cdn.example/a.apk",
        "Which host served the APK?": "cdn.example",
        "What is the SHA-256 of the downloaded file?": sha256(app),
        "What is the SHA-256 of the capture file?": sha256(capture.pcap()),
        "What is the package name of the downloaded app?": "com.example.app",
        "What IP address did the app's server resolve to?": "203.0.113.7",
    }
    check({"a.pcap": capture.pcap()}, expected)


def test_a_request_is_picked_by_its_field_and_a_value_by_its_direction(check):
    body = b"xm=%D5%C5%C8%FD&note=aGkgdGhlcmU%3D"
    post = request("POST", "a.example", "/", body, Content_Type=FORM, Authorization="Bearer B1")
    reply = response(b'{"token": "T2"}', Content_Type="application/json", Set_Cookie="s=C3")
    capture = Capture().http(post, reply).http(request("GET", "b.example", "/?x=1"), response())
    expected = {
        "Which host received the request with the field note?": "a.example",
        "Which host received the request with the field src?": None,
        "What was sent in the field xm?": "张三",
        "What is the Base64-decoded value of the field note?": "hi there",
        "What bearer token did the client send?": "B1",
        "What token did the server return?": "T2",
        "What cookie did the server set?": "C3",
        "What is the SHA-256 of the downloaded file?": None,
    }
    check({"a.pcap": capture.pcap()}, expected)


def test_equal_counts_in_two_captures_are_not_their_total(check):
    files = {f"{name}.pcap": Capture().resolve(name, "203.0.113.5").pcap() for name in "ab"}
    check(files, {"How many packets are there?": None, "How many packets are in a.pcap?": "2"})


@pytest.mark.parametrize("source", ["resource", "header", "page", "record"])
def test_an_archive_opens_with_a_password_from_an_app_or_traffic(check, app, source):
    page = response(b"<p>Password: <b>K9!x</b></p>", Content_Type="text/html")
    record = dns("k.example", [("k.example", 16, b"\7pw=K9!x")], 16)
    giving = {
        "resource": app,
        "header": Capture().http(request("GET", "a", "/", X_Unlock="K9!x"), response()).pcap(),
        "page": Capture().http(request("GET", "a", "/"), page).pcap(),
        "record": Capture().datagrams(53, dns("k.example", kind=16), record).pcap(),
    }[source]
    files = {"a.zip": zipcrypto_zip(build_pe(), b"K9!x"), "b": giving}
    check(files, {"What is the archive's password?": "K9!x"})


def test_the_rules_that_were_given_say_which_of_them_match(check, tmp_path):
    write(tmp_path, {"r.yar": b'rule marked { strings: $a = "a mark" condition: $a }'})
    files = {"a.exe": build_pe(data=b"a mark"), "b.exe": build_pe()}
    expected = {"Which YARA rule matches a.exe?": "marked", "Which YARA rule matches b.exe?": None}
    check(files, expected, rules=[tmp_path / "r.yar"])


def test_a_server_is_not_given_as_a_page_that_the_browser_opens(tmp_path):
    calls = f'InternetOpenUrlA(0, "{URL}", 0, 0, 0, 0);'
    calls += f'ShellExecuteA(0, "open", "{VENDORS}", 0, 0, 1);'
    program = native.build(
        "pe32", f"int main() {{ {calls} }}", libraries="wininet shell32", headers="wininet shellapi"
    )
    (path := tmp_path / "a.exe").write_bytes(program)
    (result,) = ask(path, "Which URL does it open in the browser?", home=tmp_path / "home")
    assert result.answers == (VENDORS,)


def test_a_mutex_that_is_only_opened_is_not_one_that_is_created(tmp_path):
    absent = '!OpenMutexA(1, 0, "theirs") && !OpenMutexA(1, 0, "ours")'
    source = f'int main() {{ if ({absent}) CreateMutexA(0, 0, "ours"); }}'
    (path := tmp_path / "a.exe").write_bytes(native.build("pe32", source))
    questions = [f"Which mutex does it {verb}?" for verb in ("create", "open")]
    created, opened = ask(path, questions, home=tmp_path / "home")
    assert (created.answers, set(opened.answers)) == (("ours",), {"ours", "theirs"})
