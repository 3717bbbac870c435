"""The file types that Luduan tells apart, and what each needs beyond a raw scan."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    title: str
    extensions: str = ""  # the usual ones, parted by spaces
    opener: str | None = None  # a module with `members(data, params)`, which `unpack` calls
    opaque: bool = False  # it hides content from a raw scan, and nothing opens it yet
    structured: bool = False  # a tool reads its structure

    @property
    def plain(self) -> bool:
        """Whether a raw scan covers it."""
        return not (self.opener or self.opaque or self.structured)


_PE = "exe dll sys scr ocx cpl drv efi pyd com mui ax acm tlb node winmd"

_FORMATS = (
    Format("empty", "empty file"),
    Format("data", "data of no known format"),
    Format("text", "text", "txt log csv json xml md ini"),
    Format("image", "picture", "png jpg jpeg gif bmp webp ico"),
    Format("pe", "Windows program", _PE, "programs.pe.embedded", structured=True),
    Format("dotnet", ".NET assembly", _PE, "programs.pe.embedded", structured=True),
    Format("elf", "ELF program", "so elf o ko", "programs.elf_embedded", structured=True),
    Format("dex", "Dalvik code", "dex", structured=True),
    Format("apk", "Android package", "apk", "archives.zip", structured=True),
    Format("zip", "zip archive", "zip jar whl apks xapk apkm aar nupkg", "archives.zip"),
    Format("pcap", "packet capture", "pcap cap dmp", "capture.files", structured=True),
    Format("pcapng", "packet capture", "pcapng pcap ntar", "capture.files", structured=True),
    Format("pdf", "PDF document", "pdf", opaque=True),
)

FORMATS = {entry.name: entry for entry in _FORMATS}
