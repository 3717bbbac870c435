"""The file types that Luduan tells apart, and what each needs beyond a raw scan."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    title: str
    extensions: str = ""  # the usual ones, parted by spaces
    opener: str | None = None  # a module with `members(data, params)`, which `unpack` calls
    opaque: bool = False  # it hides content from a raw scan, and nothing reads all of that yet
    structured: bool = False  # a tool reads its structure

    @property
    def plain(self) -> bool:
        """Whether a raw scan covers it."""
        return not (self.opener or self.opaque or self.structured)


# How linkers begin a program. A planner may go by this, and spare itself a round.
USUAL_STARTS = dict.fromkeys((b"MZ\x90\0", b"MZP\0", b"MZx\0", b"MZ\0\0", b"MZ\x80\0"), "pe")
USUAL_STARTS[b"\x7fELF"] = "elf"

_PE = "exe dll sys scr ocx cpl drv efi pyd com mui ax acm tlb node winmd xll"
_OLE = "doc dot xls xlt ppt pps msg pub vsd wps et dps hwp"
_OOXML = "docx docm dotx dotm xlsx xlsm xlsb xlam pptx pptm ppsx ppam vsdx xps"
_ZIP, _STREAM, _NATIVE = "archives.zip", "archives.compressed", "archives.native"

_FORMATS = (
    Format("empty", "empty file"),
    Format("data", "data of no known format"),
    Format("text", "text", "txt log csv json xml md ini htm html css js svg"),
    Format("script", "script", "sh py pl rb php"),
    Format("image", "picture", "png jpg jpeg gif bmp webp ico tif tiff heic avif"),
    Format("media", "sound, video or font", "mp3 mp4 m4a wav ogg flac avi mov mkv webm ttf otf"),
    # Programs and traffic
    Format("pe", "Windows program", _PE, "programs.pe.embedded", structured=True),
    Format("dotnet", ".NET assembly", _PE, "programs.pe.embedded", structured=True),
    Format("elf", "ELF program", "so elf o ko", "programs.elf_embedded", structured=True),
    Format("dex", "Dalvik code", "dex", structured=True),
    Format("apk", "Android package", "apk", "android.contents", structured=True),
    Format("pcap", "packet capture", "pcap cap dmp", "capture.files", structured=True),
    Format("pcapng", "packet capture", "pcapng pcap ntar", "capture.files", structured=True),
    # Containers that are opened
    Format("zip", "zip archive", "zip zipx whl aar nupkg epub ipa xpi crx vsix appx", _ZIP),
    Format("jar", "Java archive", "jar war ear", _ZIP),
    Format("apk_bundle", "bundle of Android packages", "apks xapk apkm aab", _ZIP),
    Format("tar", "tar archive", "tar ova", "archives.tar"),
    Format("gzip", "gzip stream", "gz tgz svgz", _STREAM),
    Format("bzip2", "bzip2 stream", "bz2 tbz2 tbz", _STREAM),
    Format("xz", "xz stream", "xz txz", _STREAM),
    Format("lzma", "LZMA stream", "lzma", _STREAM),
    Format("zstd", "Zstandard stream", "zst tzst", _STREAM),
    Format("zlib", "zlib stream", "zlib zz", _STREAM),
    Format("7z", "7z archive", "7z", _NATIVE),
    Format("rar", "RAR archive", "rar", _NATIVE),
    Format("cab", "cabinet archive", "cab msu", _NATIVE),
    Format("iso", "optical disc image", "iso udf img", _NATIVE),
    Format("cpio", "cpio archive", "cpio", _NATIVE),
    Format("ar", "ar archive", "a ar deb lib", _NATIVE),
    Format("rpm", "RPM package", "rpm", _NATIVE),
    Format("compress", "Unix compress stream", "z", _NATIVE),
    Format("szdd", "MS-DOS compress stream", "", _NATIVE),
    Format("lzh", "LHA archive", "lzh lha", _NATIVE),
    Format("arj", "ARJ archive", "arj", _NATIVE),
    Format("wim", "Windows image", "wim esd", _NATIVE),
    Format("xar", "xar archive", "xar pkg", _NATIVE),
    Format("squashfs", "SquashFS image", "squashfs sqsh snap", _NATIVE),
    Format("eml", "e-mail message", "eml mht mhtml", "archives.mail"),
    Format("mbox", "mailbox", "mbox", "archives.mail"),
    Format("carrier", "file with an archive inside", "", "archives.carrier"),
    # Recognised, and never fully covered
    Format("ooxml", "Office document", _OOXML, _ZIP, opaque=True),
    Format("odf", "OpenDocument file", "odt ods odp odg", _ZIP, opaque=True),
    Format("ole", "Office or other OLE document", _OLE, opaque=True),
    Format("msi", "Windows installer", "msi msp mst", opaque=True),
    Format("pdf", "PDF document", "pdf", opaque=True),
    Format("rtf", "RTF document", "rtf doc", opaque=True),
    Format("onenote", "OneNote file", "one", opaque=True),
    Format("chm", "compiled help file", "chm", opaque=True),
    Format("lnk", "Windows shortcut", "lnk", opaque=True),
    Format("swf", "Flash file", "swf", opaque=True),
    Format("macho", "Mach-O program", "dylib", opaque=True),
    Format("odex", "optimised Dalvik code", "odex vdex cdex", opaque=True),
    Format("encoded_script", "encoded script", "vbe jse a3x", opaque=True),
    Format("outlook", "Outlook mail store", "pst ost tnef", opaque=True),
    Format("disk", "disk image", "img dd vhd vhdx vmdk vdi qcow2 e01 iso", opaque=True),
    Format("dmg", "Apple disk image", "dmg", opaque=True),
    Format("lz4", "LZ4 stream", "lz4", opaque=True),
    Format("ace", "ACE archive", "ace", opaque=True),
    Format("archive", "archive or compressed stream", "lz lzo alz egg zpaq sit ab", opaque=True),
    Format("other_capture", "packet capture of a rare kind", "cap snoop", opaque=True),
    Format("encrypted", "encrypted file", "gpg pgp age kdbx", opaque=True),
)

FORMATS = {entry.name: entry for entry in _FORMATS}

# An extension of one of these tells a person what to expect. Others, such as .dat, promise nothing.
_TELLING = ("text", "image", "media", "pdf", "rtf", "ole", "ooxml", "odf", "zip", "rar", "7z")
_EXPECTED = {e: name for name in _TELLING for e in FORMATS[name].extensions.split()} | {
    "exe": "pe",
    "dll": "pe",
    "apk": "apk",
}


def misleading(name: str, kind: str) -> str | None:
    """A short note if the extension of `name` gives a wrong idea of a file of this type."""
    _, dot, extension = name.rpartition(".")
    extension = extension.strip().lower()
    found = FORMATS[kind]
    if not dot or extension not in _EXPECTED or extension in found.extensions.split():
        return None
    expected = FORMATS[_EXPECTED[extension]]
    if found.plain and (expected.plain or kind in ("empty", "data")):
        return None
    if expected.name == "zip" and (found.opener == _ZIP or kind == "apk"):
        return None
    if kind in ("eml", "mbox") and expected.name == "text":
        return None
    return f"named .{extension}, but its content is of another type: {found.title}"


_VOLUME = re.compile(r"\.(?:(?:7z|zip|rar|tar|gz|tgz|xz|bz2|zst|wim|exe)\.\d{3}|[rz]\d\d)$", re.I)


def later_volume(name: str, kind: str) -> str | None:
    """Why a raw scan does not cover a later piece of a split archive, which only its name shows."""
    if FORMATS[kind].plain and kind != "empty" and _VOLUME.search(name):
        return "by its name, one volume of a split archive, which Luduan does not join"
    return None
