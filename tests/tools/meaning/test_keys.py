from luduan_tools.meaning.keys import Keys, Plain
from luduan_tools.meaning.tea import DELTA, xxtea


def test_xxtea_gives_its_published_vector():
    assert xxtea(bytes(8), bytes(16)).hex() == "ab043705808c5d57"


def test_an_xxtea_key_is_found_among_the_scraps_that_a_run_reads():
    key, plain = b"k3y_of_16_bytes!", b"relay.example.net"
    scraps = [bytes([0x80 + n % 100, n // 100, *range(200, 214)]) for n in range(400)]
    buffers = [*scraps, key, xxtea(plain + bytes(3), key)]
    found = Keys(DELTA.to_bytes(4, "little"), buffers).identify(Plain(plain, after=bytes(8)))
    assert (found.algorithm, found.secrets[0].content) == ("xxtea", key)
