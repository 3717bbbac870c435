"""Runs a process's threads in turn, and passes their calls to the models."""

from collections.abc import Generator, Sequence
from itertools import count

from luduan_tools.emulation.apis import linux, signals
from luduan_tools.emulation.call import Call
from luduan_tools.emulation.cpu import lacking
from luduan_tools.emulation.cpu.blocks import Instruction
from luduan_tools.emulation.cpu.machine import Interrupt
from luduan_tools.emulation.cpu.memory import Cause, Fault, Trap
from luduan_tools.emulation.process import Exit, Frame, Invoke, Jump, Process, Routine, Thread
from luduan_tools.meaning.ciphers import Unsupported

_TURN = 20_000  # steps before a thread that never waits gives way
_TURN_TIME = 100  # milliseconds that such a turn takes, for threads that sleep
_SYSTEM_CALL = {"x86": 0x80, "x86-64": 0x80, "arm64": 2}  # the interrupt's number
# By whether the processor is ARM64, and the interrupt's number.
_CAUSES = {(False, 0): Cause.DIVISION, (False, 3): Cause.BREAKPOINT, (True, 7): Cause.BREAKPOINT}
_MARGIN = 256  # below the stack pointer, clear of the red zone


class Scheduler:
    def __init__(self, process: Process, allowance: int) -> None:
        self.process, self.program = process, process.program
        self.machine, self.memory = process.machine, process.memory
        self.cpu = self.machine.convention
        self.begun = self.advanced = self.machine.steps
        self.deadline = self.begun + allowance
        self.exhausted = False

    def run(self) -> None:
        process, uc = self.process, self.machine.uc
        threads, running, turns = process.threads, None, count(1)
        while ready := [t for t in threads if not t.done and (not t.awaits or t.awaits.done)]:
            thread = process.current = min(ready, key=lambda t: (t.wakes, t.turn))
            if thread is not running:
                if running and not running.done:
                    running.context = uc.context_save()
                uc.context_restore(thread.context or process.context or self.program.context)
                running = thread
            thread.wakes = process.elapsed = max(process.elapsed, thread.wakes)
            thread.turn = next(turns)
            self._take_turn(thread)
            if self.exhausted:
                return

    def _take_turn(self, thread: Thread) -> None:
        try:
            self._advance(thread)
        except Exit:
            thread.done = True
        except (Fault, Unsupported) as fault:
            thread.done = True
            self.process.run.broken |= thread is self.process.threads[0]
            cause = f"a path ended near {self.machine.last - self.program.bias:#x}, where {fault}"
            self.process.run.causes[cause] = None

    def _advance(self, thread: Thread) -> None:
        machine, process = self.machine, self.process
        thread.awaits = None
        pc = thread.pc or self._resume(thread, None)
        end, progress = machine.steps + _TURN, 0
        while pc and (machine.steps < end or machine.stepping):
            try:
                pc = self._slice(thread, pc)
            except Trap as trap:
                sp = machine.get(self.cpu.sp)
                call = Call(process, "a fault", False, sp, machine.last - self.program.bias)
                pc = self._return(thread, signals.deliver(call, trap), sp, 0, 0)
            if progress != (now := process.novelty + len(machine.visits)):
                if progress:
                    self.advanced = machine.steps
                progress = now
        thread.pc = pc
        if pc and len(process.threads) > 1:
            thread.wakes = min(self._next_alarm(), process.elapsed + _TURN_TIME)
        self.exhausted = machine.steps > self.deadline

    def _next_alarm(self) -> int:
        """When the next thread that sleeps will wake; now, if none does."""
        now, threads = self.process.elapsed, self.process.threads
        return min((t.wakes for t in threads if not t.done and t.wakes > now), default=now)

    def _slice(self, thread: Thread, pc: int) -> int:
        machine = self.machine
        stop = machine.run(pc)
        if isinstance(stop, int):
            return self._call(thread, stop) if stop in self.program.stubs else stop
        if isinstance(stop, Interrupt):
            return self._interrupt(thread, stop.number)
        if stop is not None:
            return self._instruction(thread, stop)
        if machine.block_at(machine.last).spins:
            raise Fault("it loops without end")
        return machine.get(self.cpu.pc)

    def _abandon(self, thread: Thread, sp: int) -> None:
        """Drop the routines that the program has jumped out of."""
        frames = thread.frames
        while len(frames) > 1 and frames[-1].sp <= sp <= frames[0].sp:
            frames.pop().routine.close()

    def _call(self, thread: Thread, stub: int) -> int:
        machine, cpu = self.machine, self.cpu
        sp = machine.get(cpu.sp)
        self._abandon(thread, sp)
        if stub == self.program.resume:
            return self._resume(thread, machine.get(cpu.result))
        if machine.observer:
            machine.observer.settle()
        api = self.program.api_at(stub)
        back = machine.get(cpu.link) if cpu.link else self.memory.number(sp)
        site = self.program.site_before(back)
        self.process.run.called.add(api.name)
        result = api.perform(Call(self.process, api.name, api.wide, sp, site))
        pops = 0 if cpu.link else cpu.word * (1 + self.program.popped(api, site, back))
        return self._return(thread, result, sp, back, pops)

    def _return(
        self, thread: Thread, result: Routine | int | None, sp: int, back: int, pops: int
    ) -> int:
        if isinstance(result, Generator):
            thread.frames.append(Frame(result, sp, back, pops))
            return self._resume(thread, None)
        machine, cpu = self.machine, self.cpu
        if result is not None:
            machine.set(cpu.result, result % (1 << 8 * cpu.word))
            if cpu.high and pops:
                machine.set(cpu.high, result >> 32 & 0xFFFF_FFFF)
        machine.set(cpu.sp, sp + pops)
        return back

    def _resume(self, thread: Thread, result: int | None) -> int:
        """Go on with the top routine, and give the address to run next, or 0 to give way."""
        routine, sp, back, pops = thread.frames[-1]
        self.machine.steps += 15
        try:
            request = routine.send(result)  # type: ignore[arg-type]
        except StopIteration as finished:
            thread.frames.pop()
            if not thread.frames:
                thread.result = finished.value
                raise Exit from None
            return self._return(thread, finished.value, sp, back, pops)
        if isinstance(request, Jump):
            thread.frames.pop().routine.close()
            self.machine.restore(request.registers)
            if not request.registers[self.cpu.pc]:
                raise Fault("it called a null pointer")
            return request.registers[self.cpu.pc]
        if not isinstance(request, Invoke):
            thread.awaits = request.thread
            polls = not request.thread and not request.milliseconds
            thread.wakes = (
                self._next_alarm() if polls else self.process.elapsed + request.milliseconds
            )
            return 0
        if len(thread.frames) > 200:
            raise Fault("callbacks were nested too deeply")
        if not request.function:
            raise Fault("it called a null pointer")
        self._prepare(sp, request.arguments)
        if request.stack:
            self.machine.set(self.cpu.sp, request.stack)
        return request.function

    def _prepare(self, sp: int, arguments: Sequence[int]) -> None:
        machine, cpu = self.machine, self.cpu
        for register, value in zip(cpu.arguments, arguments, strict=False):
            machine.set(register, value % (1 << 64))
        words = [0] * cpu.home + list(arguments[len(cpu.arguments) :])
        sp = sp - _MARGIN - len(words) * cpu.word & ~15
        if cpu.link:
            machine.set(cpu.link, self.program.resume)
        else:
            words.insert(0, self.program.resume)
            sp -= cpu.word
        self.memory.write(sp, self.memory.pack(words))
        machine.set(cpu.sp, sp)

    def _interrupt(self, thread: Thread, number: int) -> int:
        if cause := _CAUSES.get((bool(self.cpu.link), number)):
            raise Trap("the program raised an exception", cause)
        if self.program.windows or number != _SYSTEM_CALL[self.cpu.architecture]:
            raise Fault("the program raised an exception")
        return self._system_call(thread, self.machine.get(self.cpu.pc))

    def _instruction(self, thread: Thread, instruction: Instruction) -> int:
        address, size, name, _ = instruction
        if name == "syscall" and not self.program.windows:
            return self._system_call(thread, address + size)
        lacking.execute(self.process, instruction)
        return address + size

    def _system_call(self, thread: Thread, back: int) -> int:
        sp = self.machine.get(self.cpu.sp)
        number, *arguments = map(self.machine.get, self.cpu.system_call)
        site = back - self.program.bias - (4 if self.cpu.link else 2)
        call = Call(self.process, "", False, sp, site)
        result = linux.system_call(call, number, arguments)
        return self._return(thread, result, call.sp, back, 0)
