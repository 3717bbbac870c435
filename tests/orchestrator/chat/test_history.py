import json
from pathlib import Path

import pytest

from luduan.chat.conversation import Asked, Conversation, Typed
from luduan.chat.history import NEVER_RAN, History
from luduan.errors import LuduanError

STORED = Path(__file__).with_name("conversation-1.jsonl")


def test_a_conversation_of_format_1_opens():
    conversation = Conversation(STORED)
    assert (len(conversation.entries), conversation.damaged) == (10, 0)
    assert conversation.sittings[0].system_paths == ["/cases/样本.exe"]


def test_turns_that_no_journal_bears_out_give_way_to_a_note_from_the_users_side(tmp_path):
    history = History(Conversation(STORED), tmp_path)
    messages = [message for group in history.messages() for message in group]
    assert [m["content"] for m in messages if m["role"] == "assistant"] == ["A named lock."]
    assert sum(NEVER_RAN in message["content"] for message in messages) == history.dropped == 3
    assert "heron" not in json.dumps(messages)
    assert history.requests == {Asked(question="mutex", exact=True): None}


def test_a_torn_line_costs_only_itself(tmp_path):
    path = tmp_path / "torn.jsonl"
    path.write_bytes(STORED.read_bytes()[:-20])
    Conversation(path).add(Typed(text="go on"))
    reopened = Conversation(path)
    assert (reopened.damaged, reopened.typed[-1], len(reopened.entries)) == (1, "go on", 10)


def test_a_newer_format_is_refused(tmp_path):
    path = tmp_path / "newer.jsonl"
    path.write_text(STORED.read_text().replace('"format":1', '"format":2'))
    with pytest.raises(LuduanError, match="newer"):
        Conversation(path)
