"""Apps written in Java beside the tests that evaluate them. All are compiled in one go."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.android import dexer
from tests.support.android.packages import (
    LAUNCH,
    NAMESPACE,
    aapt,
    apk,
    assemble,
    binary_xml,
    command,
    manifest_text,
    members_of,
    only,
    write_all,
)

# The few declarations of Android and its libraries that the apps use, a class a line.
_PLATFORM = Path(__file__).with_name("platform.txt").read_text().splitlines()
_HEAD = re.compile(r"(.*?) ([a-z0-9.]+)\.([A-Z]\w*)(.*)")
_JDK = "io math net nio nio.charset security util.concurrent util.zip util.regex"
_PACKAGES = sorted({_HEAD.match(line)[2] for line in _PLATFORM} - {"retrofit2.http"})
_IMPORTS = "".join(
    f"import {name};"
    for name in (
        *(
            f"{package}.*"
            for package in (*_PACKAGES, "java.util", "javax.crypto", "javax.crypto.spec")
        ),
        *(f"java.{package}.*" for package in _JDK.split()),
        "android.util.Base64",
    )
)
_MAIN = """public class Main extends Activity {
    public void onCreate(Bundle state) { try { go(); } catch (Exception e) {} }
    static void use(String url) { try { new URL(url); } catch (Exception e) {} }
    void go() throws Exception { %s }
    %s }"""
RESOURCES = {
    "res/values/values.xml": """<resources><string name="host">res.example.org</string>
        <string name="alias">@string/host</string><string name="hello">您好</string>
        <string-array name="parts"><item>/a</item><item>/b</item></string-array></resources>""",
    "res/values/a.xml": """<resources><string name="title">Notes</string>
        <string name="region">us.example.org</string><string name="nearest">@string/region</string>
        </resources>""",
    "res/values-zh/a.xml": """<resources><string name="title">笔记</string>
        <string name="region">cn.example.org</string></resources>""",
    "res/raw/settings.properties": "# comment\nport = 8443\nserver=raw.example.org\n",
    "res/layout/main.xml": f'<Button xmlns:android="{NAMESPACE}" android:onClick="tapped"/>',
}


@dataclass
class App:
    source: str
    components: str = ""
    application: str = ""
    files: dict = field(default_factory=dict)


APPS: dict[str, App] = {}


def app(code="", members="", classes="", **parts):
    """Give a test its app: `code` runs in the launcher's onCreate, and `use(text)` parses a URL."""

    def register(test):
        APPS[test.__name__] = App(_MAIN % (code, members) + classes, **parts)
        return test

    return register


def _declaration(line):
    kind, package, name, rest = _HEAD.match(line).groups()
    rest = re.sub(r"(?<=[{;}] )(?=[\w<])", "public ", rest)
    if "@" in kind:
        kind = (
            f"@java.lang.annotation.Retention(java.lang.annotation.RetentionPolicy.RUNTIME) {kind}"
        )
    else:
        rest = re.sub(r"public (?!abstract|void onClick)(?=[^;{]*\);)", "public native ", rest)
    return (
        f"{package.replace('.', '/')}/{name}.java",
        f"package {package};{_IMPORTS} public {kind} {name}{rest}",
    )


class Built:
    def __init__(self, folder):
        base = aapt(folder, manifest_text(package="apps"), RESOURCES)
        self.resources = members_of(base)
        del self.resources["AndroidManifest.xml"]
        sources = dict(map(_declaration, _PLATFORM))
        for name, one in APPS.items():
            sources[f"apps/{name}/Main.java"] = (
                f"package apps.{name};{_IMPORTS}import apps.R;\n{one.source}"
            )
        write_all(folder, sources)
        options = "-nowarn -source 8 -target 8 -encoding utf-8 -d classes R.java"
        command("javac", *options.split(), *sources, cwd=folder)
        self.classes = folder / "classes"
        self.dex = self.translate(folder)

    def translate(self, folder):
        classes = sorted(folder.glob("classes/apps/*/*.class"))
        return assemble(folder, [dexer.smali(path.read_bytes()) for path in classes])

    def code(self, name):
        return only(self.dex, f"Lapps/{name}/")

    def apk(self, name):
        one = APPS[name]
        launcher = f'<activity android:name=".Main">{LAUNCH}</activity>'
        inside = f"<application {one.application}>{launcher}{one.components}</application>"
        manifest = binary_xml(manifest_text(inside, f"apps.{name}"))
        return apk({"classes.dex": self.code(name)} | self.resources | one.files, manifest)
