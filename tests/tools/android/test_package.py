# ruff: noqa: E501
import re

import pytest

from tests.support.android.packages import (
    LAUNCH,
    aapt,
    apk,
    binary_xml,
    command,
    manifest_text,
    members_of,
)

MANIFEST = manifest_text(
    f"""<uses-sdk android:minSdkVersion="21" android:targetSdkVersion="28"/>
    <uses-permission android:name="android.permission.INTERNET"/>
    <uses-permission android:name="android.permission.INTERNET"/>
    <uses-permission-sdk-23 android:name="android.permission.READ_SMS"/>
    <application android:label="@string/name" android:name="Start" android:debuggable="true">
      <activity android:name=".Other"/><activity android:name="org.other.Real"/>
      <activity-alias android:name=".Door" android:targetActivity="org.other.Real">{LAUNCH}</activity-alias>
      <service android:name=".Work"/><receiver android:name=".Boot"/>
      <meta-data android:name="key" android:value="@string/key"/>
      <meta-data android:name="count" android:value="7"/>
    </application>""",
    attributes='android:versionCode="12" android:versionName="@string/version"',
)
STRINGS = {
    "res/values/s.xml": """<resources><string name="name">@string/real</string>
        <string name="real">计算器 😀</string><string name="key">K-9</string>
        <string name="version">1.2-beta</string></resources>""",
    "res/values-de/s.xml": '<resources><string name="real">Rechner</string></resources>',
}
PLAIN = manifest_text(
    f"""<uses-permission android:name="p.ONE"/><application android:label="Torch">
    <activity android:name=".Main">{LAUNCH}</activity></application>"""
)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    return aapt(tmp_path_factory.mktemp("apk"), MANIFEST, STRINGS)


def test_the_manifest_is_read_with_its_resources(run_tool, compiled):
    extra = {
        "assets/a/b.txt": b"",
        "lib/x86/libk.so": b"",
        "classes10.dex": b"",
        "classes2.dex": b"",
    }
    ran = run_tool("apk", apk(members_of(compiled) | extra))
    assert ran.conclusive
    expected = {
        "package": "com.example.app",
        "label": "计算器 😀",
        "version_name": "1.2-beta",
        "version_code": 12,
        "min_sdk": 21,
        "target_sdk": 28,
        "main_activity": "org.other.Real",
        "launchers": [{"name": "com.example.app.Door", "target": "org.other.Real"}],
        "application_class": "com.example.app.Start",
        "permissions": ["android.permission.INTERNET", "android.permission.READ_SMS"],
        "services": ["com.example.app.Work"],
        "receivers": ["com.example.app.Boot"],
        "providers": [],
        "meta_data": {"key": "K-9", "count": 7},
        "debuggable": True,
        "assets": ["assets/a/b.txt"],
        "native_libraries": ["lib/x86/libk.so"],
        "dex_files": ["classes2.dex", "classes10.dex"],
        "signers": [],
        "packer": None,
        "split": None,
        "anomalies": [],
    }
    assert {name: ran.facts[name] for name in expected} == expected


def test_a_value_whose_resource_is_lost_is_left_out(run_tool, compiled):
    members = members_of(compiled)
    ran = run_tool("apk", apk(members | {"resources.arsc": members["resources.arsc"][:90]}))
    assert ran.facts["version_code"] == 12
    assert not {"label", "version_name"} & set(ran.facts)
    assert "label could not be read" in ran.causes[0]


def test_signers_are_those_that_apksigner_prints(run_tool, compiled, tmp_path):
    new_key = "keytool -genkeypair -keystore k -storepass secret -keyalg EC -dname"
    command(*new_key.split(), "CN=张三, O=Acme, C=CN", cwd=tmp_path)
    sign = "apksigner sign --ks k --ks-pass pass:secret --out signed.apk"
    command(*sign.split(), compiled, cwd=tmp_path)
    printed = command("apksigner", "verify", "--print-certs", "signed.apk", cwd=tmp_path)
    (signer,) = run_tool("apk", (tmp_path / "signed.apk").read_bytes()).facts["signers"]
    assert signer["schemes"] == ["v1", "v2", "v3"]
    assert (signer["subject"], signer["common_name"]) == ("CN=张三, O=Acme, C=CN", "张三")
    assert [signer[d] for d in ("sha256", "sha1", "md5")] == re.findall(r"digest: (\w+)", printed)
    assert signer["validated"] is False


def test_a_damaged_signature_is_not_taken_for_none(run_tool):
    ran = run_tool("apk", apk({"META-INF/A.SF": b"", "META-INF/A.RSA": b"\x30\x82junk"}))
    assert "signers" not in ran.facts
    assert "signature is damaged" in ran.causes[0]


@pytest.mark.parametrize(
    "trick",
    [
        {"kind": 0},
        {"nameless": True},
        {"padding": 4},
        {"junk": b"\x77\x01\x10\0\x10\0\0\0" + bytes(8)},
        {"string_count": 1 << 30},
    ],
    ids=lambda trick: next(iter(trick)),
)
def test_tricks_that_android_tolerates_change_no_fact(run_tool, trick):
    ran = run_tool("apk", apk(manifest=binary_xml(PLAIN, **trick)))
    assert ran.conclusive
    assert ran.facts | {"anomalies": []} == run_tool("apk", apk(manifest=binary_xml(PLAIN))).facts
    assert (ran.facts["label"], ran.facts["main_activity"]) == ("Torch", "com.example.app.Main")


def test_elements_that_android_ignores_do_not_count(run_tool):
    inside = f"""<application><uses-permission android:name="p.INSIDE"/>
        <activity android:name=".Off" android:enabled="false">{LAUNCH}</activity>
        <activity android:name=".On">{LAUNCH}</activity></application>
        <application android:label="Second"/>"""
    facts = run_tool("apk", apk(manifest=binary_xml(manifest_text(inside)))).facts
    assert (facts["permissions"], facts["label"]) == ([], None)
    assert facts["main_activity"] == "com.example.app.On"


def test_a_false_encryption_flag_is_read_through_and_noted(run_tool):
    data = bytearray(apk(manifest=binary_xml(PLAIN)))
    data[6] |= 1
    data[data.rfind(b"PK\1\2") + 8] |= 1
    facts = run_tool("apk", bytes(data)).facts
    assert facts["label"] == "Torch"
    assert "encrypted" in facts["anomalies"][0]


def test_a_truncated_package_claims_no_absence(run_tool):
    whole = apk({"assets/big": bytes(range(256))}, binary_xml(PLAIN))
    ran = run_tool("apk", whole[: whole.find(b"PK\1\2") - 9])
    assert ran.facts["package"] == "com.example.app"
    assert not {"signers", "assets", "packer"} & set(ran.facts)
    assert not ran.conclusive


@pytest.mark.parametrize("tool", ["apk", "unpack", "dex_code", "evaluate"])
def test_no_tool_claims_to_cover_a_packed_app(run_tool, tool):
    ran = run_tool(tool, apk({"assets/libjiagu_a64.so": b"x"}))
    assert any("Qihoo 360 Jiagu" in cause for cause in ran.causes)
