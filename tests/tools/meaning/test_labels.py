import pytest

from luduan_tools.meaning.kinds import VALUE_KINDS
from luduan_tools.meaning.labels import _DATA, kind_of, labelled

URL = "https://a.example.net/x?a=1&b=2"


@pytest.mark.parametrize(
    ("label", "value", "kind"),
    [
        ("server", "a.example.net", "host"),
        ("server", URL, "url"),
        ("c2_host", "203.0.113.5", "host"),
        ("C2Server2", "a.example.net", "host"),
        ("[*] Connecting to ", "a.example.net", "host"),
        ("the server is", "a.example.net", "host"),
        ("server port", "8443", "port"),
        ("apiKey", "abc123", "token"),
        ("AES_KEY", "abc123", "key"),
        ("服务器端口：", "8080", "port"),
        ("服务器地址为", URL, "url"),
        ("address", "bc1qar0srrr7xfkvy5l643lydnw9re59gtzzwf5mdq", "wallet"),
        ("licence_url", URL, None),
        ("帮助链接", URL, None),
        ("listen port", "80", None),
        ("server error", "a.example.net", None),
        ("server", "not responding", None),
        ("target", "setup.exe", None),
        ("port", "70000", None),
        ("transport", "80", None),
    ],
)
def test_the_label_and_the_shape_decide_the_kind(label, value, kind):
    assert kind_of(label, value) == kind


@pytest.mark.parametrize(
    "text",
    [
        "server=a.example.net;port=81",
        "server=a.example.net port=81",
        "host=a.example.net&port=81",
        "[net]\r\nhost = a.example.net\r\nport = 81\r\n",
        "GET / HTTP/1.1\r\nHost: a.example.net:81\r\n\r\n",
        '{"c2": {"host": "a.example.net", "port": 81}, "help": {"host": "b.example.net"}}',
        "<config><server>a.example.net</server><port>81</port></config>",
        "服务器：a.example.net，端口：81",
    ],
)
def test_pairs_are_read_from_the_usual_layouts(text):
    assert [(k, v) for k, _, v in labelled(text)] == [("host", "a.example.net"), ("port", "81")]


def test_a_url_keeps_its_query():
    assert list(labelled(f"licence={URL}\nserver={URL}")) == [("url", "server", URL)]


def test_the_vocabulary_names_only_known_kinds():
    assert {kind for group in _DATA["group"] for kind in group["kinds"]} <= VALUE_KINDS.keys()
