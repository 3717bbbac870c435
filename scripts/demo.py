"""Shows Luduan on harmless programs: the system's shell, and some that it builds."""

import os
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.capture import Capture, request, response
from tests.support.files import write, zipped
from tests.support.programs import DATA, SLOTS, TEXT, build_pe


def secretive_program() -> bytes:
    """It decodes a name and creates a mutex with it. Beside that lies a URL that it never uses."""
    name, key = b"Global\\luduan-demo\0", 0xA7
    code = bytes.fromhex("4883ec28 4c8d05")  # sub rsp, 0x28; lea r8, name
    code += struct.pack("<i", DATA - TEXT - len(code) - 4)
    code += b"\xb9" + struct.pack("<I", len(name))  # mov ecx, length
    code += bytes.fromhex(f"41807408ff{key:02x} e2f8")  # xor byte [r8 + rcx - 1], key; loop
    code += bytes.fromhex("31d2 ff15")  # xor edx, edx; call CreateMutexA
    code += struct.pack("<i", SLOTS - TEXT - len(code) - 4)
    code += bytes.fromhex("4883c428 c3")  # add rsp, 0x28; ret
    data = bytes(byte ^ key for byte in name) + b"\0https://decoy.example.net/unused\0"
    return build_pe(code, data, imports={"KERNEL32.dll": ["CreateMutexA"]})


def samples() -> dict[str, bytes]:
    visit = request("GET", "cdn.example.org", "/logo.png"), response(b"")
    notes = {"notes.txt": "The panel is at http://panel.example.net/gate", "tool.exe": build_pe()}
    return {
        "sh": Path("/bin/sh").read_bytes(),
        "invoice.pdf": build_pe(imports={"KERNEL32.dll": ["ExitProcess"]}),
        "cut-short.exe": secretive_program()[:1600],
        "attachment.zip": zipped(notes),
        "traffic.pcap": Capture().resolve("cdn.example.org", "203.0.113.9").http(*visit).pcap(),
    }


def show(work: Path, caption: str, *arguments: str) -> None:
    print(f"\n## {caption}\n$ luduan {shlex.join(arguments)}", flush=True)
    program = Path(sys.executable).with_name("luduan")
    environment = os.environ | {"LUDUAN_HOME": str(work / "home")}
    subprocess.run([program, *arguments], cwd=work, env=environment, check=True)


def main() -> None:
    work = Path(tempfile.mkdtemp(prefix="luduan-demo-"))
    write(work / "samples", samples())

    show(work, "Triage: what needs a look comes first", "triage", "samples", "-o", "triage")
    hunt = ("hunt", "samples", "--term", "hxxp://panel.example[.]net/gate", "--term", "mimikatz")
    show(work, "Hunt for two terms", *hunt, "-o", "hunt")
    show(work, "Hunt again: the index remembers each miss", *hunt, "-o", "hunt-again")
    (work / "secretive.exe").write_bytes(secretive_program())
    questions = ("-q", "Which mutex does it create?", "-q", "What server URL does it use?")
    show(work, "Ask: one answer, and one PARTIAL", "ask", "secretive.exe", *questions, "-o", "ask")
    show(work, "Derive that evidence again", "verify", "ask")
    print(f"\nThe run folders are in {work}. The command is {Path('.venv/bin/luduan').resolve()}.")


if __name__ == "__main__":
    main()
