from pathlib import Path

import pytest

from luduan import UsageError
from luduan.settings import Settings


def test_variables_saved_on_windows_mean_the_same(monkeypatch):
    saved = {"HOME": "/data", "STRICT": "true", "RULES": "a:~/b:", "LOG": "INFO", "PASSWORD": " p"}
    for name, value in saved.items():
        monkeypatch.setenv(f"LUDUAN_{name}", f"{value}\r")
    chosen = Settings.of()
    assert (chosen.home, chosen.strict, chosen.log) == (Path("/data"), True, "info")
    assert (chosen.rules, chosen.passwords) == ((Path("a"), Path.home() / "b"), (" p",))


def test_a_variable_left_blank_on_windows_is_unset(monkeypatch):
    names = ("HOME", "OUTPUT", "JOBS", "TOKEN", "MAX_SIZE", "RULES", "STRICT")
    for name in names:
        monkeypatch.delenv(f"LUDUAN_{name}", raising=False)
    unset = Settings.of().model_dump()
    for name in names:
        monkeypatch.setenv(f"LUDUAN_{name}", "\r")
    assert Settings.of().model_dump() == unset


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"max_size": "1,5GB"}, "^--max-size .*no comma"),
        ({"token": "short"}, "^LUDUAN_TOKEN: .*16 characters"),
        ({"password": "\udcff"}, "^--password .*not UTF-8"),
        ({"job": 2}, "no setting named `job`"),
    ],
)
def test_a_setting_that_could_be_misread_is_refused_by_name(given, message):
    with pytest.raises(UsageError, match=message):
        Settings.of(**given)


def test_a_tilde_that_names_no_user_is_a_folders_name():
    assert Settings.of(output="~no such user").output == Path.cwd() / "~no such user"
