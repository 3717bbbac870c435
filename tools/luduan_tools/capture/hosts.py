"""The machines in a capture: their addresses, MACs and DHCP names."""

from collections import Counter
from socket import AF_INET, AF_INET6, inet_ntop

from luduan_tools.capture.record import Record, known, text

MAX_PAIRS = 200_000

_UNROUTED = (1, 64, 128, 255)  # hop limits that systems start from
_NOBODY = ("0.0.0.0", "::")
_PRIVATE = (
    *("10.", "127.", "169.254.", "192.168.", "fe80:"),
    *(f"172.{second}." for second in range(16, 32)),
)
_DOTS = bytes.maketrans(bytes(range(0x21)), b"." * 0x21)
_DHCP_COOKIE = b"\x63\x82\x53\x63"
_HOST_NAME, _DOMAIN, _MESSAGE_TYPE, _SEARCH, _FULL_NAME, _END = 12, 15, 53, 119, 81, 255
_ADDRESS_OPTIONS = (3, 6, 42, 44, 50, 54)  # routers, servers and the address asked for
_ACKNOWLEDGE = b"\5"


def address_text(raw: bytes) -> str:
    return inet_ntop(AF_INET if len(raw) == 4 else AF_INET6, raw)


def _is_private(address: str) -> bool:
    local_v6 = address.startswith(("fc", "fd")) and address.find(":") == 4
    return address.startswith(_PRIVATE) or address == "::1" or local_v6


def _is_group(address: str) -> bool:
    if ":" in address:
        return address.startswith("ff") and address.find(":") == 4
    return int(address.partition(".")[0]) >= 224


class Hosts:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.pairs: dict[bytes, tuple[str, str]] = {}  # source and destination, as bytes and text
        self._first: dict[str, int] = {}
        self._senders: dict[str, tuple[bytes, bool]] = {}  # the MAC, and whether it was unrouted
        self._tied: dict[str, dict[bytes, None]] = {}
        self._names: dict[bytes, str] = {}  # by MAC
        self._asked: dict[bytes, str] = {}

    def meet(self, pair: bytes, mac: bytes, hops: int, packet: int) -> tuple[str, str]:
        """Take the first packet from one address to another."""
        half = len(pair) // 2
        source, destination = both = address_text(pair[:half]), address_text(pair[half:])
        if len(self.pairs) < MAX_PAIRS:
            self.pairs[pair] = both
            self._senders.setdefault(source, (mac, hops in _UNROUTED))
            self._first.setdefault(source, packet)
            self._first.setdefault(destination, packet)
        else:
            self._record.skip(f"packets past the limit of {MAX_PAIRS:,} address pairs", packet)
        return both

    def arp(self, message: bytes, packet: int) -> None:
        """RFC 826, for IPv4 on links with 48-bit addresses."""
        if len(message) >= 28 and message[2:6] == b"\x08\0\6\4":
            self._tie(address_text(message[14:18]), message[8:14], packet)
            self._record.note(address_text(message[24:28]).encode())

    def dhcp(self, message: bytes, packet: int) -> bool:
        """RFC 2131 and 2132. Say whether it was one."""
        if message[236:240] != _DHCP_COOKIE:
            return False
        options = _options(message[240:])
        mac, held, given = message[28:34], message[12:16], message[16:20]
        self._record.note(mac.hex(":").encode())
        listed = message[12:28] + b"".join(options.get(code, b"") for code in _ADDRESS_OPTIONS)
        for at in range(0, len(listed) - 3, 4):
            if any(listed[at : at + 4]):
                self._record.note(address_text(listed[at : at + 4]).encode())
        full_name = dotted(options.get(_FULL_NAME, b"")[3:])
        for content in (full_name, dotted(options.get(_SEARCH, b"")), options.get(_DOMAIN, b"")):
            self._record.note(content)
        if message[0] == 1:
            if name := text(options.get(_HOST_NAME, full_name).rstrip(b"\0")):
                self._names.setdefault(mac, name)
            self._tie(address_text(held), mac, packet)
            if len(wanted := options.get(50, b"")) == 4:
                self._asked[mac] = address_text(wanted)
                self._first.setdefault(self._asked[mac], packet)
        elif options.get(_MESSAGE_TYPE) == _ACKNOWLEDGE:
            self._tie(address_text(given), mac, packet)
        return True

    def _tie(self, address: str, mac: bytes, packet: int) -> None:
        if address not in _NOBODY and len(self._tied) < MAX_PAIRS:
            self._first.setdefault(address, packet)
            self._tied.setdefault(address, {})[mac] = None
        elif address not in _NOBODY:
            self._record.skip(f"packets past the limit of {MAX_PAIRS:,} machines", packet)

    def close(self) -> None:
        # A router, or a virtual machine's NAT, puts its MAC on packets from many addresses.
        shared = Counter(
            (mac, ":" in address)
            for address, (mac, _) in self._senders.items()
            if not address.startswith("fe80:") and address not in _NOBODY
        )
        # The server's answer may not have been captured; a request is then the best there is.
        leased = {mac for macs in self._tied.values() for mac in macs}
        asked = {address: mac for mac, address in self._asked.items() if mac not in leased}
        for address, packet in self._first.items():
            self._record.note(address.encode())
            if address in _NOBODY or _is_group(address):
                continue
            self._record.indicate("ip", address, packet)
            if address.endswith(".255") and address not in self._senders:
                continue  # a broadcast
            private = _is_private(address)
            sender, unrouted = self._senders.get(address, (b"", False))
            own = any(sender) and unrouted and (private or shared[sender, ":" in address] == 1)
            for mac in self._tied.get(address) or [sender if own else asked.get(address, b"")]:
                self._record.note(mac.hex(":").encode())
                name = self._names.get(mac)
                about = known(address=address, mac=mac.hex(":"), host_name=name, private=private)
                self._record.state("host", address, packet, None, about)
        for mac, _ in shared:
            self._record.note(mac.hex(":").encode())


def _options(raw: bytes) -> dict[int, bytes]:
    options: dict[int, bytes] = {}
    at = 0
    while at + 1 < len(raw) and (code := raw[at]) != _END:
        end = at + 2 + raw[at + 1] if code else at + 1
        options[code] = options.get(code, b"") + raw[at + 2 : end]  # RFC 3396 splits long ones
        at = end
    return options


def dotted(labels: bytes) -> bytes:
    """A name in DNS label form, or already in text, as text."""
    return labels.translate(_DOTS).strip(b".")
