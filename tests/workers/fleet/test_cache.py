import pytest

from luduan_workers.fleet.cache import Cache
from luduan_workers.fleet.pipes import TransferError
from tests.support.files import sha256


def add(cache, content):
    return cache.add(sha256(content), len(content), [content])


def test_the_least_recently_used_go_first():
    cache = Cache(10, in_use=0)
    first = add(cache, b"used")
    add(cache, b"idle")
    cache.used(first)
    add(cache, b"next")
    assert cache.get(sha256(b"used")).read() == b"used" and not cache.get(sha256(b"idle"))
    assert cache.size == 8


def test_a_sample_larger_than_the_cache_stays_only_while_it_is_in_use():
    for in_use in (0, 600):
        cache = Cache(4, in_use)
        large = add(cache, b"a large sample")
        add(cache, b"next")
        assert bool(cache.get(large.sha256)) == bool(in_use)
        assert large.read() == b"a large sample"


@pytest.mark.parametrize("sent", [b"lies", b"tru", b"true!"])
def test_other_bytes_than_those_named_are_never_kept(sent):
    cache = Cache(100)
    with pytest.raises(TransferError):
        cache.add(sha256(b"true"), 4, [sent])
    assert not cache.get(sha256(b"true"))
