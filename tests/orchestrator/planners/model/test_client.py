import asyncio
import base64
import json

import pytest

from luduan.errors import UsageError
from luduan.planners.model.client import ATTEMPTS, Client, tokens_in
from luduan.planners.model.endpoint import Endpoint
from luduan.planners.model.replies import Call, Fault, Trouble
from luduan.settings import Settings
from tests.support.model_server import SILENCE, ModelServer, Raw, calls, completion, error, says

KEY = "sk-test-0123456789abcdefghijklmnop"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("luduan.planners.model.client.FIRST_PAUSE", 0.001)


def talk(url, *, seconds=30, times=1, **settings):
    """The last outcome, and every exchange that was recorded."""
    exchanges = []
    endpoint = Endpoint(Settings.of(model="scripted", base_url=url, **settings))
    client = Client(endpoint, 4096, exchanges.append)

    def filling(room):
        return [{"role": "user", "content": "x" * (room * 3 - 100)}]

    async def work():
        outcomes = [await client.complete("test", filling, [], seconds) for _ in range(times)]
        await client.close()
        return outcomes[-1]

    return asyncio.run(work()), exchanges


@pytest.mark.parametrize(
    ("arguments", "read"),
    [
        ('{"a": 1}', {"a": 1}),
        ({"a": 1}, {"a": 1}),
        ('"{\\"a\\": 1}"', {"a": 1}),
        ("", {}),
        ("{}", {}),
        ('{"a": "cut', None),
        ("[]", None),
    ],
)
def test_arguments_are_read_in_any_shape_or_marked_as_broken(arguments, read):
    message = {"tool_calls": [{"function": {"name": "f", "arguments": arguments}}]}
    with ModelServer(completion(message)) as server:
        assert talk(server.url)[0].calls == (Call("f", read),)


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "slow down", retry_after="0"),
        error(500, "oops"),
        Raw(503, "<html>busy</html>"),
        Raw(200, {"error": {"message": "upstream failed"}}),
        Raw(200, {"choices": []}),
        Raw(200, "not json"),
    ],
)
def test_a_passing_fault_is_tried_again_but_not_for_ever(fault):
    with ModelServer(fault, calls("f")) as server:
        reply, exchanges = talk(server.url)
    assert reply.calls and [bool(each.fault) for each in exchanges] == [True, False]
    assert (exchanges[1].prompt_tokens, exchanges[1].completion_tokens) == (50, 7)
    with ModelServer(fault) as server:
        assert isinstance(talk(server.url, times=2)[0], Fault)
    assert len(server.requests) == ATTEMPTS


@pytest.mark.parametrize(("status", "remedy"), [(401, "LUDUAN_API_KEY"), (404, "--base-url")])
def test_a_lasting_fault_is_not_tried_again(status, remedy):
    with ModelServer(error(status, "no")) as server:
        assert remedy in talk(server.url)[0].remedy
    assert len(server.requests) == 1


def test_an_unreachable_server_is_named():
    with ModelServer() as server:
        pass
    assert f"{server.url} cannot be reached" in talk(server.url)[0].cause


def test_a_silent_server_is_given_up_at_the_deadline():
    with ModelServer(SILENCE) as server:
        assert talk(server.url, seconds=0.2)[0].trouble is Trouble.LATE


def test_an_overflowing_prompt_is_made_shorter():
    def reply(body, _):
        fits = tokens_in(body["messages"]) < 1000
        return says("fits") if fits else error(400, "request exceeds the available context size")

    with ModelServer(reply) as server:
        assert talk(server.url)[0].text == "fits"
    assert len(server.requests) == 3


def test_a_server_that_wants_the_newer_name_of_the_limit_gets_it():
    refusal = error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    with ModelServer(refusal, says("fine")) as server:
        assert talk(server.url)[0].text == "fine"
    assert server.requests[1].keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(
    "echo",
    [
        error(401, f"Incorrect key {KEY[:8]}****{KEY[-4:]}"),
        error(400, f"bad header: Bearer {KEY}"),
        Raw(500, f"failed on {KEY[:20]}..."),
        says(f"your key is {KEY}"),
    ],
)
def test_a_key_that_the_server_echoes_is_not_kept(echo):
    with ModelServer(echo) as server:
        outcome, exchanges = talk(server.url, api_key=f" {KEY}\n")
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY[:8] not in repr(outcome) + "".join(e.model_dump_json() for e in exchanges)


def test_a_password_in_the_address_is_sent_and_not_kept():
    login = base64.b64encode(b"ann:p@ss-word").decode()
    with ModelServer(error(400, f"ann:p@ss-word is {login}")) as server:
        kept = repr(talk(server.url.replace("//", "//ann:p%40ss-word@")))
    assert server.headers[0]["authorization"] == f"Basic {login}"
    assert "ss-word" not in kept and login not in kept


def test_nothing_goes_anywhere_or_along_that_the_user_did_not_name(monkeypatch):
    with ModelServer(says("other")) as other:
        variables = {
            "OPENAI_BASE_URL": other.url,
            "OPENAI_API_KEY": "ambient",
            "OPENAI_ORG_ID": "ambient",
            "OPENAI_CUSTOM_HEADERS": "X-Team: ambient",
            "http_proxy": other.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with ModelServer(Raw(307, "", {"location": f"{other.url}/chat/completions"})) as server:
            assert isinstance(talk(server.url)[0], Fault)
    assert not other.requests
    sent = json.dumps(server.headers[0])
    assert not any(word in sent for word in ("ambient", "stainless", "authorization"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "m", "base_url": "http://127.0.0.1:1/\x01"}, "HTTP address"),
        ({"model": "m"}, "needs --base-url"),
        ({"base_url": "http://127.0.0.1:1"}, "needs --model"),
        ({"model": "m", "base_url": "ann:hunter2@127.0.0.1:1"}, "HTTP address"),
        ({"model": "m", "base_url": "http://ann:hunter2/x@127.0.0.1:1"}, "HTTP address"),
        ({"model": "m", "base_url": "http://127.0.0.1:1", "api_key": "hunter2\nx"}, "character"),
    ],
)
def test_unusable_settings_are_refused_without_repeating_a_secret(settings, message):
    with pytest.raises(UsageError, match=message) as raised:
        Endpoint(Settings.of(**settings))
    assert "hunter2" not in str(raised.value)
