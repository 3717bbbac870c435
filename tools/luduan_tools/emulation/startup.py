"""What the system does before a program's first instruction, and where it then calls it."""

from luduan_tools.emulation.apis import environment, java, modules, ostreams
from luduan_tools.emulation.apis.files import own_path
from luduan_tools.emulation.apis.runtime import each
from luduan_tools.emulation.call import Call, to_bytes
from luduan_tools.emulation.cpu.memory import PAGE, aligned
from luduan_tools.emulation.cpu.threads import set_thread_pointer
from luduan_tools.emulation.process import Invoke, Process, Routine, Thread, Wait
from luduan_tools.emulation.world import ACCOUNT, RANDOMNESS, VERSION
from luduan_tools.programs.elf_layout import Elf
from luduan_tools.programs.pe.layout import Directory, Pe

_PROCESS_ATTACH = 1
_PT_TLS = 7
_MAX_THREAD_DATA = 1 << 20


def begin(process: Process) -> None:
    """Give the process its first threads."""
    first = process.spawn(_boot(process))
    if process.world.script.start.functions:
        process.spawn(_call_functions(process, first))


def _boot(process: Process) -> Routine:
    program = process.program
    call = Call(process, "start-up", False, 0, 0)
    file = program.image.file
    if isinstance(file, Pe):
        _windows(call, file)
    elif isinstance(file, Elf) and not program.static:
        _linux(call, file)
    ostreams.prepare(process)
    process.current.local.block = process.new_block() if process.new_block else 0
    process.context = process.machine.uc.context_save()
    environment.arguments(process)
    environment.variables(process)
    process.values["given at the start"] = len(process.world.draws)
    if process.world.script.start.midway and not program.library:
        return None
    entry = [program.image.entry + program.bias] if program.image.entry else []
    if program.windows:
        yield from each([*program.initialisers, *entry], program.memory.start, _PROCESS_ATTACH, 0)
    elif program.library:
        yield from each(program.initialisers, 0, process.cell("nothing"), process.cell("nothing"))
        if "JNI_OnLoad" in program.exports:
            yield Invoke(program.exports["JNI_OnLoad"], [java.virtual_machine(process), 0])
    elif entry and isinstance(file, Elf):
        yield Invoke(entry[0], stack=_first_stack(call, file))
    return None


def _call_functions(process: Process, first: Thread) -> Routine:
    yield Wait(first)
    process.run.guessed = True
    program, start = process.program, process.world.script.start
    natives = {function: key for key, function in process.state(java.Natives).items()}
    for function in start.functions:
        name = program.image.names.get(function - program.bias, f"{function - program.bias:#x}")
        name = natives[function][1] if function in natives else name
        source = f"the arguments of {name[:80]}" if not start.midway else "a start in mid-program"
        given = [process.unknown(source, str(index)) for index in range(8)]
        if function in natives or name.startswith("Java_"):
            yield from java.enter(process, function, name, given[1:])
        else:
            yield Invoke(function, given)
    return None


def _thread_data(call: Call, address: int, size: int, room: int) -> bytes:
    size, room = min(size, _MAX_THREAD_DATA), min(room, _MAX_THREAD_DATA)
    stored = call.memory.is_mapped(address)
    return (call.read(address, size) if stored else b"").ljust(room, b"\0")


def _windows(call: Call, pe: Pe) -> None:
    process, memory, word = call.process, call.memory, call.word
    variables = b""
    if (
        memory.is_mapped(table := memory.start + pe.directories[Directory.TLS][0])
        and table != memory.start
    ):
        start, end = memory.number(table), memory.number(table + word)
        variables = _thread_data(call, start, end - start, end - start + PAGE)
    # RTL_USER_PROCESS_PARAMETERS, as far as the program's path and command line.
    parameters = bytes(0x38 if word == 4 else 0x60)
    for text in (own_path(process), environment.command_line(process)):
        parameters += modules.unicode_string(process, text)
    heap, loader = process.cell("GetProcessHeap"), modules.list_libraries(process)
    block = memory.pack(
        [0, 0, memory.start, loader, process.store(parameters + bytes(1024)), 0, heap]
    )
    peb = process.store(block.ljust(PAGE, b"\0"))
    memory.put(peb + (0x64 if word == 4 else 0xB8), process.world.processors(), 4)
    ranges = {"major": (5, 10), "minor": (0, 3), "build": (2_600, 26_100)}
    version = [process.world.number(VERSION, *ends, name) for name, ends in ranges.items()]
    memory.write(peb + (0xA4 if word == 4 else 0x118), memory.pack(version, 4))
    session = process.world.number(ACCOUNT, 0, 9, "session")
    memory.put(peb + (0x1D4 if word == 4 else 0x2C0), session, 4)
    number = process.world.process_number()

    def new_block() -> int:
        teb, own = process.allocate(2 * PAGE), number + 4 * process.ordinal("blocks")
        slots = process.store(memory.pack([process.store(variables)]))
        fields = -1, memory.heap, memory.stacks, 0, 0, 0, teb, 0, number, own, 0, slots, peb
        memory.write(teb, memory.pack(fields))
        set_thread_pointer(process.machine, teb, windows=True)
        return teb

    process.new_block = new_block
    cells = process.program.data_symbols
    memory.put(cells.get("_acmdln", 0), call.new_text(environment.command_line(process)))
    wide_line = to_bytes(environment.command_line(process) + "\0", wide=True)
    memory.put(cells.get("_wcmdln", 0), process.store(wide_line))
    memory.put(cells.get("__mb_cur_max", 0), 1, 4)


def _linux(call: Call, elf: Elf) -> None:
    """What the dynamic loader and the C library would have set up."""
    process, memory = call.process, call.memory
    canary = int.from_bytes(process.world.noise(RANDOMNESS, call.word, "canary"))
    header = next((h for h in elf.program_headers if h.type == _PT_TLS), None)
    alignment = min(max(header.alignment, 1), PAGE) if header else 1
    variables = b""
    if header:
        room = aligned(header.virtual_size, alignment)
        variables = _thread_data(call, header.address + process.program.bias, header.size, room)

    def new_block() -> int:
        pointer = process.allocate(2 * aligned(len(variables)) + 2 * PAGE, True, PAGE)
        pointer += aligned(len(variables))
        # ARM64 keeps a thread's variables after its control block, and x86 before it.
        after = process.machine.convention.link
        block = pointer + aligned(16, alignment) if after else pointer - len(variables)
        memory.write(block, variables)
        memory.put(pointer, pointer)
        if not after:
            memory.put(pointer + 5 * call.word, canary)
        set_thread_pointer(process.machine, pointer, windows=False)
        return block

    process.new_block = new_block
    cells = process.program.data_symbols
    for name, cell in cells.items():
        if name in ("stdin", "stdout", "stderr"):
            memory.put(cell, process.handle())
        elif name == "__stack_chk_guard":
            memory.put(cell, canary)
        elif "environ" in name:
            memory.put(cell, environment.initial_environment(call))
        elif name.startswith(("__progname", "program_invocation")):
            memory.put(cell, call.new_text(own_path(process)))


def _first_stack(call: Call, elf: Elf) -> int:
    """argc, argv, the environment and the auxiliary vector (System V ABI)."""
    process, memory = call.process, call.memory
    arguments = [call.new_text(word) for word in environment.arguments(process)]
    variables = [call.new_text(text) for text in environment.variables(process)]
    headers = memory.start + memory.number(memory.start + 24 + call.word)
    auxiliary = {
        3: headers,
        4: 56 if call.word == 8 else 32,
        5: len(elf.program_headers),
        6: PAGE,
        9: elf.entry + process.program.bias,
        17: 100,
        25: process.store(process.world.noise(RANDOMNESS, 16)),
        31: arguments[0],
        0: 0,
    }
    words = [
        len(arguments),
        *arguments,
        0,
        *variables,
        0,
        *(n for p in auxiliary.items() for n in p),
    ]
    memory.write(sp := process.threads[0].frames[0].sp, memory.pack(words))
    return sp
