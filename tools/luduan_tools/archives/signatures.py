"""The marks by which a file's type is told. The first that fits wins."""

# fmt: off
# What a file starts with.
PREFIXES: dict[str, tuple[bytes, ...]] = {
    "elf": (b"\x7fELF",),
    "pcap": (
        b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d",
        b"\x34\xcd\xb2\xa1", b"\xa1\xb2\xcd\x34",
    ),
    "zip": (b"PK\3\4", b"PK\5\6", b"PK\7\x08", b"PK00PK"),
    "7z": (b"7z\xbc\xaf\x27\x1c",),
    "rar": (b"Rar!\x1a\x07",),
    "cab": (b"MSCF\0\0\0\0",),
    "gzip": (b"\x1f\x8b\x08",),
    "xz": (b"\xfd7zXZ\0",),
    "zstd": (b"\x28\xb5\x2f\xfd",),
    "ar": (b"!<arch>\n",),
    "rpm": (b"\xed\xab\xee\xdb",),
    "szdd": (b"SZDD\x88\xf0\x27\x33",),
    "wim": (b"MSWIM\0\0\0",),
    "xar": (b"xar!\0",),
    "ole": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",),
    "pdf": (b"%PDF-",),
    "rtf": (b"{\\rt",),  # Word asks for no more
    "onenote": (b"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d", b"\xa1\x2f\xff\x43\xd9\xef\x76\x4c"),
    "chm": (b"ITSF\3\0\0\0", b"ITOLITLS"),
    "lnk": (b"L\0\0\0\x01\x14\x02\0",),
    "macho": (b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf", b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"),
    "odex": (b"dey\n0", b"vdex0", b"cdex001\0"),
    "encoded_script": (b"#@~^", b"\xff\xfe#\0@\0~\0^\0", b"\xa3\x48\x4b\xbe\x98\x6c\x4a\xa9"),
    "outlook": (b"!BDN", b"\x78\x9f\x3e\x22"),
    "disk": (
        b"conectix", b"vhdxfile", b"KDMV", b"COWD", b"QFI\xfb", b"EVF\x09\r\n\xff\0", b"EVF2\r\n",
        b"LVF\x09\r\n\xff\0", b"ADSEGMENTEDFILE", b"AFF10\r\n", b"\x3a\xff\x26\xed", b"ANDROID!",
        b"\x45\x3d\xcd\x28", b"\x28\xcd\x3d\x45", b"UBI#", b"\x31\x18\x10\x06", b"XFSB",
        b"\x27\x05\x19\x56", b"\0" + b"\xff" * 10 + b"\0",
    ),
    "lz4": (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18", b"mozLz40\0", b"XALZ", b"bv41"),
    "archive": (
        b"LZIP\1", b"\x89LZO\0\r\n", b"ALZ\1", b"EGGA\0\1", b"7kSt", b"zPQ\1", b"zPQ\2", b"ArC\1",
        b"SIT!\0", b"StuffIt (c)", b"KWAJ\x88\xf0", b"ISc(", b"ANDROID BACKUP\n", b"LRZI", b"bvx2",
        b"\xff\x06\0\0sNaPpY", b"pbzx", b"RE~^", b"UHA\6", b"PYZ\0", b"MAM\4", b"UnityFS\0",
        b"\xca\xfe\xd0\x0d", b"\xce\xb2\xcf\x81", b"zlb\x1a", b"idska32\x1a", b"ActiveMime\0",
        b"\x37\xe4\x53\x96\xc9\xdb\xd6\x07", b"PAR1\x15", b"Obj\1", b"PACK\0\0\0\2",
        b"LPKSHHRH", b"HIBR\x09\0", b"HIBR\0\0", b"hibr\0\0",
    ),
    "other_capture": (b"snoop\0\0\0", b"GMBU\0", b"XCP\0", b"btsnoop\0"),
    "encrypted": (
        b"Salted__", b"U2FsdGVkX1", b"age-encryption.org/", b"LUKS\xba\xbe", b"\x03\xd9\xa2\x9a",
        b"AES\2\0", b"AES\3\0", b"encrcdsa", b"$ANSIBLE_VAULT;",
    ),
    "image": (
        b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*", b"8BPS\0",
        b"\0\0\0\x0cjP  ", b"\0\0\0\x0cJXL ",
    ),
    "media": (
        b"ID3\2", b"ID3\3", b"ID3\4", b"OggS\0", b"fLaC", b"\x1a\x45\xdf\xa3", b"FLV\1", b"MThd\0",
        b"#!AMR", b"\x30\x26\xb2\x75", b"wOFF", b"wOF2", b"OTTO\0", b"ttcf\0",
    ),
    "script": (b"#!/", b"#! /", b"<?php"),
}

# Marks that need more context to be sure of, as regular expressions matched at the start.
PATTERNS = (
    ("dex", rb"dex\n\d\d\d\0"),
    ("pcapng", rb"\n\r\r\n....(?:\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)"),
    ("bzip2", rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    ("zstd", rb"[\x50-\x5f]\x2a\x4d\x18"),  # a skippable frame comes first
    ("compress", rb"\x1f\x9d[\x09-\x10\x89-\x90]"),
    ("cpio", rb"07070[127][0-9A-Fa-f]{70}"),
    ("cpio", rb"(?:\xc7\x71.{18}[^\0]\0|\x71\xc7.{18}\0[^\0])....[ -~]+\0"),
    ("lzh", rb"..-l[hz][0-9ds]-.{13}[\0-\x03]"),
    ("arj", rb"\x60\xea.[\0-\x0a][\x1e-\x40].....\x02"),
    ("archive", rb"begin(?:-base64)? [0-7]{3} "),  # uuencode
    ("ace", rb".{7}\*\*ACE\*\*"),
    ("squashfs", rb"(?:hsqs|sqsh|shsq|qshs).{24}(?:[\x01-\x04]\0|\0[\x01-\x04])"),
    ("macho", rb"\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]"),  # in a Java class, 45 or more
    ("swf", rb"[CZF]WS[\x01-\x32]...\0"),
    ("encrypted", rb"\s*-----BEGIN (?:PGP MESSAGE|AGE ENCRYPTED FILE)"),
    # OpenPGP session key packets, from a password or a public key: RFC 9580, 5.1 and 5.3
    ("encrypted", rb"[\x8c\xc3].\x04[\x01-\x0d](?:[\0\x01\x03][\x01-\x0b]|\x04)"),
    ("encrypted", rb"[\x8c\xc3].\x05[\x07-\x0d][\x01-\x03]\x03"),
    ("encrypted", rb"[\x8c\xc3].\x06.[\x07-\x0d][\x01-\x03][\x0b\x14][\x03\x04]"),
    ("encrypted", rb"(?:\x84.|\x85[\0-\x04].|\xc1[\xc0-\xc3]?.)\x03.{8}[\x01\x02\x10\x12\x19]"),
    ("image", rb"RIFF....WEBP|BM....\0\0\0\0|\0\0\x01\0[\x01-\x20]\0...\0[\0\x01]\0"),
    ("image", rb"\0...ftyp(?:hei[cx]|avif|mif1)"),
    ("media", rb"RIFF....(?:WAVE|AVI )|\0...ftyp|\xff[\xfb\xf3][\x10-\xef]"),
    ("media", rb"\0\x01\0\0\0[\x05-\x20]\0"),
)

# Marks that lie further in, or before the end. Such a file may start with anything.
AT_OFFSET = (
    ("iso", 0x8001, b"CD001"),
    ("iso", 0x8001, b"BEA01"),
    ("dmg", -512, b"koly\0\0\0\4"),
    ("disk", -512, b"conectix"),
    ("archive", 4, b"\xef\xcd\xab\x89"),  # ESE and LevelDB, which compress their records
    ("archive", -8, b"\x57\xfb\x80\x8b\x24\x75\x47\xdb"),
)

# Disks and file systems, whose marks are weak enough to be tried last.
DISKS = (
    rb".{512}EFI PART|.{4096}EFI PART|.{64}\x7f\x10\xda\xbe|.{32}NXSB",
    rb"[\xeb\xe9]..(?:NTFS    |EXFAT   |-FVE-FS-|.{51}FAT|.{79}FAT32)",
    rb".{446}(?:[\0\x80].{15}){4}\x55\xaa",  # a master boot record
    rb".{1024}(?:H\+\0\x04|HX\0\x05|\xe2\xe1\xf5\xe0|\x10\x20\xf5\xf2)",  # HFS+, EROFS, F2FS
    rb".{1080}\x53\xef[\0-\x07]\0[\0-\x03]\0",  # ext2 to ext4
    rb"\x85\x19[\x01\x03][\xe0\x20]..\0\0|\x19\x85[\xe0\x20][\x01\x03]\0\0",  # JFFS2
)

_DOS_STUBS = (b"MZ\x90\0\3\0\0\0", b"MZP\0\2\0\0\0", b"MZx\0\1\0\0\0")  # Microsoft, Borland, LLVM

# Containers that are looked for at any offset of a file of no other type: the type, the literal
# with which its mark starts, and a regular expression for the rest.
INSIDE = (
    ("7z", b"7z\xbc\xaf\x27\x1c\0", rb"[\x02-\x04]"),
    ("rar", b"Rar!\x1a\x07", rb"(?:\0..\x73|\x01\0.....?[\x01\x04])"),
    ("cab", b"MSCF\0\0\0\0", rb".{16}\x03\x01"),
    ("xz", b"\xfd7zXZ\0\0", rb"[\0\x01\x04\x0a]"),
    *(("bzip2", b"BZh%d1AY&SY" % level, rb"....[\0-\x06]") for level in range(1, 10)),
    ("gzip", b"\x1f\x8b\x08", rb"[\0-\x1f]....[\0\x02\x04][\0-\x0d\x13\xff]"),
    # A frame's header in each of its lengths, then that of a block: RFC 8878, 3.1.1
    ("zstd", b"\x28\xb5\x2f\xfd", rb"(?:[\0\x04\x20\x24].|[\x60\x64]..|[\x40\x44]...|[\xa0\xa4]...."
                                  rb"|[\x80\x84].....)(?!\0\0)..[\0-\x10]"),
    ("lz4", b"\x04\x22\x4d\x18", rb"[\x40-\x7d][\x40\x50\x60\x70]"),
    ("squashfs", b"hsqs", rb".{16}[\x01-\x06]\0[\x0c-\x14]\0....\x04\0\0\0"),
    *(("pe", stub, rb".{52}.[\0-\x03]\0\0") for stub in _DOS_STUBS),
    ("pdf", b"%PDF-", rb"[12]\.\d.{0,64}?[\r\n]\d+ 0 obj"),
    ("archive", b"begin ", rb"[0-7]{3} [^\n]{1,255}\nM[ -`]{60}\r?\n"),  # uuencode
)

# The same for what text holds in encoded form: a file that needs a reader, by the first digits
# of its base64; what a script decodes; and the body of a MIME part, as in a bounce.
_FILES_IN_BASE64 = (
    *(b"UEsDB", b"N3q8ryc", b"UmFyIRoH", b"TVNDRgAAAA"),  # zip, 7z, RAR, CAB
    *(b"H4sIA", b"H4sIC", b"/Td6WFo"),  # gzip, xz
    *(b"TVqQAAMA", b"TVpQAAIA", b"TVp4AAEA", b"f0VMRg"),  # PE, ELF
    *(b"0M8R4KGx", b"QWN0aXZlTWltZQ", b"JVBERi0", b"TAAAAAEUAg"),  # OLE, macros, PDF, LNK
)
_DECODERS = (b"ase64String(", b"ase64string(", b"base64_decode(", b"b64decode(", b"atob(")
_UTF16_IN_BASE64 = rb"(?:[\w+/][AQgw][AB][\w+/]A[A-H][048AEIMQUYcgkosw]A){3}"
_TO_THE_BODY = rb"[ \t]*\r?\n(?:[^\r\n]{1,998}\r?\n){0,20}\r?\n"
ENCODED = (
    *(("base64", head, rb"(?<![A-Za-z0-9+/].{%d})[\w+/-]{48}" % len(head))
      for head in _FILES_IN_BASE64),
    *(("script base64", call, rb"""\s*b?["']{1,2}(?=[\w+/]{16})""") for call in _DECODERS),
    ("script base64", b"echo ", rb"""(?:-n )?["']?(?=[\w+/]{16,}+=*["']?\s*\|\s*base64 -+[dD])"""),
    ("utf-32", b"\xff\xfe\0\0", rb"(?<!.....)(?:..[\0-\2]\0){2}"),  # only at the file's start
    ("utf-32", b"\0\0\xfe\xff", rb"(?<!.....)(?:\0[\0-\2]..){2}"),
    # PowerShell takes any start of `-EncodedCommand`, and `-ec`.
    *(("argument base64", flag, rb"""[A-Za-z]{0,13} +["']?(?=%b)""" % _UTF16_IN_BASE64)
      for flag in (b" -e", b" -E", b" /e", b" /E")),
    *(("mime base64", b"ncoding: " + name, _TO_THE_BODY + rb"(?=[A-Za-z0-9+/]{16})")
      for name in (b"base64", b"Base64", b"BASE64")),
    *(("quoted-printable", b"ncoding: " + name, _TO_THE_BODY)
      for name in (b"quoted-printable", b"Quoted-Printable", b"QUOTED-PRINTABLE")),
)

# The class of an OLE file's root, less its first byte, when it is an installer, patch or transform.
INSTALLER_CLASS = b"\x10\x0c\0\0\0\0\0\xc0\0\0\0\0\0\0\x46"

MAIL_HEADERS = frozenset({
    b"from", b"to", b"cc", b"subject", b"date", b"received", b"return-path", b"message-id",
    b"mime-version", b"content-type", b"content-transfer-encoding", b"delivered-to", b"reply-to",
    b"dkim-signature", b"arc-seal", b"authentication-results",
})
# fmt: on
