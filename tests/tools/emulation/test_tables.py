"""The calls that are described as data."""

from luduan_tools.emulation.apis.table import SIGNATURES, lookup
from luduan_tools.emulation.record import LABELLED, SENT
from luduan_tools.meaning.kinds import VALUE_KINDS


def test_every_argument_is_of_a_known_kind():
    kinds = {sink.kind for signature in SIGNATURES.values() for sink in signature.sinks}
    assert kinds <= {*VALUE_KINDS, LABELLED, SENT}


def test_no_call_has_more_arguments_than_windows_gives_it():
    for name, signature in SIGNATURES.items():
        used = [place[0] for place in (*signature.sinks, *signature.outputs, *signature.callbacks)]
        if words := lookup(name).stack_words:
            assert max(used, default=0) < words, name


def test_every_unknown_answer_names_its_source():
    for name, signature in SIGNATURES.items():
        answers = [o.result for o in signature.outcomes] + [form for _, form in signature.outputs]
        if any(".." in a or a.lstrip("&").startswith(("text", "bytes", "record")) for a in answers):
            assert signature.source, name


def test_decorated_names_find_their_model():
    for name in ("__isoc99_sscanf", "fopen64", "__strcpy_chk", "_wfopen", "_Znwm", "ZwClose"):
        api = lookup(name)
        assert api.model or api.signature, name
