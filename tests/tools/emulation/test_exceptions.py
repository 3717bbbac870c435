"""A path goes on through an exception or a `longjmp`, as the real program would."""

import pytest

from tests.support.native import XOR, build, xored

NAME = "Local\\heron_41"
HIDDEN = f"""{xored("name", NAME, 0x95)} {XOR}
#define REVEAL unxor(name, sizeof name, 0x95)
"""
TAKE = "CreateMutexA(0, 0, (char *)name);"
PRINT = r'printf("mutex %s\n", name);'

VECTORED = f"""LONG WINAPI handle(EXCEPTION_POINTERS *raised) {{
    if (raised->ExceptionRecord->ExceptionCode == EXCEPTION_INT_DIVIDE_BY_ZERO) REVEAL;
    raised->ContextRecord->Eip += 2;
    return EXCEPTION_CONTINUE_EXECUTION; }}
int main() {{
    AddVectoredExceptionHandler(1, handle);
    asm volatile("ud2; ud2; xor %%ecx, %%ecx; div %%ecx" ::: "eax", "ecx", "edx", "memory");
    {TAKE} }}"""
LINKED = f"""int handle(EXCEPTION_RECORD *record, void *frame, CONTEXT *context) {{
    REVEAL; context->Eip++; return 0; }}
int main() {{
    void *volatile frame[] = {{(void *)__readfsdword(0), handle}};
    __writefsdword(0, (DWORD)frame);
    asm volatile("int3" ::: "memory");
    {TAKE} }}"""
SCOPED = rf"""int filter(EXCEPTION_POINTERS *raised) {{
    return raised->ExceptionRecord->ExceptionInformation[1] == 8; }}
__attribute__((noipa)) void fail(int *place) {{ volatile char room[300] = {{1}}; *place = *room; }}
void reveal() {{ REVEAL; }}
void guarded(void);
asm(".text; .seh_proc guarded; guarded: sub $40, %rsp; .seh_stackalloc 40; .seh_endprologue\n"
    "1: mov $8, %ecx; call fail; jmp 3f; 2: call reveal; 3: add $40, %rsp; ret\n"
    ".seh_handler __C_specific_handler, @except; .seh_handlerdata\n"
    ".long 1; .rva 1b, 2b, filter, 2b; .text; .seh_endproc");
int main() {{ guarded(); {TAKE} }}"""
JUMP = f"""jmp_buf mark;
int compare(const void *one, const void *other) {{ REVEAL; longjmp(mark, 5); }}
int main() {{ if (setjmp(mark) != 5) qsort(name, 2, 1, compare); else {PRINT} }}"""
SIGNAL = f"""sigjmp_buf mark;
void handle(int number) {{ REVEAL; siglongjmp(mark, 1); }}
int main() {{
    signal(SIGSEGV, handle); if (!sigsetjmp(mark, 1)) *(volatile int *)8 = 1; {PRINT} }}"""
THROWN = f"""#include <stdexcept>
struct Refused : std::runtime_error {{ using runtime_error::runtime_error; }};
struct Guard {{ ~Guard() {{ REVEAL; }} }};
__attribute__((noipa)) void fail() {{ Guard guard; throw Refused("_x"); }}
int main() {{
    try {{ try {{ fail(); }}
        catch (std::logic_error &) {{ return 1; }} catch (Refused &) {{ throw; }} }}
    catch (std::exception &error) {{ if (error.what()[1] == 'x') {PRINT} }} }}"""


@pytest.mark.parametrize(
    ("target", "source", "flags"),
    [
        ("pe32", VECTORED, "-O1"),
        ("pe32", LINKED, "-O1"),
        ("pe64", SCOPED, "-O1"),
        ("arm64", JUMP, "-O2"),
        ("elf", SIGNAL, "-O2"),
        ("elf++", THROWN, "-O2"),
        ("pe64++", THROWN, "-O2 -static -s"),
    ],
    ids=["vectored", "linked", "scoped", "longjmp", "signal", "shared C++", "static C++"],
)
def test_the_handler_runs_and_the_path_goes_on(run_tool, target, source, flags):
    ran = run_tool("emulate", build(target, HIDDEN + source, flags, headers="setjmp signal"))
    assert ran.values("mutex", "used") == [NAME]


def test_a_fault_that_a_guess_may_have_caused_is_not_given_to_the_program(run_tool):
    source = """void handle(int number) { puts("mutex M_fallback1"); _exit(1); }
    int main() { signal(SIGSEGV, handle); return ***(int ***)getprotobyname("tcp"); }"""
    ran = run_tool("emulate", build("elf", source, headers="signal"))
    assert ran.values("mutex") == []
    assert "read memory that is not there" in ran.causes[0]
