import pytest

from luduan_workers.fleet.connection import AddressError, parameters


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://lab", {"host": "lab"}),
        (" redis://lab:7000/3\r\n", {"port": 7000, "db": 3}),
        ("redis://me:p@ss@[::1]/", {"username": "me", "password": "p@ss", "host": "::1"}),
        (
            "rediss://:a%2Fb@lab?ssl_ca_certs=/ca.pem",
            {"password": "a/b", "ssl_ca_certs": "/ca.pem"},
        ),
    ],
)
def test_a_url_is_read_as_typed(url, expected):
    assert expected.items() <= parameters(url).items()


@pytest.mark.parametrize(
    "url",
    [
        "lab:6379",
        "http://:5ecret@lab",
        "redis://:5ecret/x@lab",
        "redis://me:5#5ecret@lab",
        "redis://me:5?5ecret@lab",
        "redis://me:5ecret",
        "redis://:5ecret@lab/first",
        "redis://:5ecret@lab?ssl_ca_certs=/ca.pem",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(url):
    with pytest.raises(AddressError) as refusal:
        parameters(url)
    assert "5ecret" not in str(refusal.value)
