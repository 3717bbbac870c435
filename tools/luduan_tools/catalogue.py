"""Every tool, one entry each. Importing this loads no parser.

A tool's module defines `Params` and `run(data, params)`. One that takes a rule set or term list also
defines `prepare(asset)`, which runs once in the zygote, and takes its result as a third argument.
"""

from dataclasses import dataclass

from luduan_tools.formats import FORMATS


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    module: str
    family: str  # with a scope, this is a strategy
    summary: str
    reads: tuple[str, ...] = ()  # the file types that it reads; none named means any
    query: tuple[str, ...] = ()  # the parameters that say what is searched for
    search: bool = False  # its misses go into the no-match index
    mandatory: bool = False  # triage runs it on every sample that it reads
    heavy: bool = False
    takes_passwords: bool = False

    def can_read(self, kind: str) -> bool:
        return not self.reads or kind in self.reads


_PE = ("pe", "dotnet")
_NATIVE = ("pe", "elf")
_DALVIK = ("apk", "dex")
_CAPTURES = ("pcap", "pcapng")
_CONTAINERS = tuple(kind.name for kind in FORMATS.values() if kind.opener or kind.opaque)
_TERMS = ("terms", "hex", "regex")

# fmt: off
_TOOLS = (
    Tool("identify", "scan.identify", "identity", "Type by content, size and hashes", mandatory=True),
    Tool("indicators", "scan.indicators", "strings", "URLs, hosts, addresses, keys and paths among the strings", mandatory=True),
    Tool("yara", "scan.rules", "rules", "Match the run's YARA rules", search=True, mandatory=True),
    Tool("strings", "scan.strings", "strings", "List the strings in a scope", query=("containing",)),
    Tool("locate", "scan.locate", "search", "Find text, hex or regular expressions in a scope", query=_TERMS, search=True),
    Tool("peek", "scan.peek", "bytes", "Show a few bytes as hex"),
    Tool("decode", "scan.decode", "decode", "Decode a range as base64, hex, XOR or zlib", query=("key", "crib", "text", "alphabet")),
    Tool("unpack", "archives.unpack", "members", "Read the files inside a container", _CONTAINERS, search=True, takes_passwords=True),
    Tool("pe", "programs.pe.structure", "structure", "Headers, sections, imports, exports, resources and signer", _PE, mandatory=True),
    Tool("dotnet", "programs.dotnet", "structure", "Assembly identity, user strings, P/Invoke and resources", ("dotnet",), mandatory=True),
    Tool("elf", "programs.elf", "structure", "Headers, sections, segments, symbols and libraries", ("elf",), mandatory=True),
    Tool("disassemble", "programs.disassemble", "code", "Disassemble a range or function", _NATIVE),
    Tool("references", "programs.references", "code", "Find the code that refers to a string or import", _NATIVE, query=("target",), search=True),
    Tool("apk", "android.package", "structure", "Manifest, signers, assets, libraries and packer marks", ("apk",), mandatory=True),
    Tool("dex", "android.overview", "structure", "Version, classes and packages of Dalvik code", ("dex",), mandatory=True),
    Tool("dex_code", "android.listing", "code", "List const-strings and calls by class and method", _DALVIK, query=("containing",)),
    Tool("capture", "capture.traffic", "structure", "Packets, DNS, HTTP, TLS names and FTP logins", _CAPTURES, mandatory=True),
    Tool("emulate", "emulation.emulate", "run-time", "Emulate native code; report the values that reach APIs", _NATIVE, heavy=True),
    Tool("evaluate", "android.evaluate", "run-time", "Evaluate Dalvik code; report the values that reach APIs", _DALVIK, heavy=True),
    Tool("floss", "outside.floss", "outside", "Strings that FLOSS decodes, if it is installed; leads only", ("pe",), heavy=True),
    Tool("capa", "outside.capa", "outside", "Capabilities that capa sees, if it is installed; leads only", (*_PE, "elf"), heavy=True),
)
# fmt: on

CATALOGUE = {tool.name: tool for tool in _TOOLS}
OUTSIDE = frozenset(tool.name for tool in _TOOLS if tool.family == "outside")  # optional programs


def module_of(tool: Tool) -> str:
    return f"{__package__}.{tool.module}"
