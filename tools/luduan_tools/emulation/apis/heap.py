"""Allocation, and calls that copy and fill memory."""

from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import U32, Call
from luduan_tools.emulation.cpu.memory import HEAP_SIZE, PAGE, Fault, aligned

MODELS = Models()

_HEAP_ZERO_MEMORY, _GMEM_ZEROINIT = 0x8, 0x40
_GRANULARITY = 0x10000


@MODELS.add("malloc CoTaskMemAlloc CRYPTO_malloc CryptMemAlloc valloc")
@MODELS.add("aligned_alloc memalign ExAllocatePool ExAllocatePoolWithTag", "alignment size")
@MODELS.add("aligned_malloc")
def malloc(c: Call, size: int, alignment: int) -> int:
    aligns = "align" in c.name and 16 < alignment <= _GRANULARITY
    return c.process.allocate(size, False, alignment if aligns else 16)


@MODELS.add("posix_memalign")
def posix_memalign(c: Call, out: int, alignment: int, size: int) -> int:
    c.memory.put(out, malloc(c, size, alignment))
    return 0


@MODELS.add("calloc")
def calloc(c: Call, count: int, size: int) -> int:
    return c.process.allocate(count * size)


@MODELS.add("HeapAlloc RtlAllocateHeap", "_ flags size")
@MODELS.add("LocalAlloc GlobalAlloc")
def heap_alloc(c: Call, flags: U32, size: int) -> int:
    return c.process.allocate(size, bool(flags & (_HEAP_ZERO_MEMORY | _GMEM_ZEROINIT)))


@MODELS.add("realloc LocalReAlloc GlobalReAlloc CoTaskMemRealloc")
@MODELS.add("HeapReAlloc RtlReAllocateHeap", "_ _ block size")
def realloc(c: Call, block: int, size: int) -> int:
    if moved := c.process.allocate(size):
        c.write(moved, c.read(block, min(size, c.process.sizes.get(block, 0))))
        c.process.free(block)
    return moved


@MODELS.add("reallocarray recalloc")
def reallocarray(c: Call, block: int, count: int, size: int) -> int:
    return realloc(c, block, count * size)


@MODELS.add("free LocalFree GlobalFree CoTaskMemFree munmap aligned_free")
def free(c: Call, block: int) -> int:
    c.process.free(block)
    return 0


@MODELS.add("HeapFree RtlFreeHeap", "_ _ block")
@MODELS.add("VirtualFree")
def heap_free(c: Call, block: int) -> int:
    c.process.free(block)
    return 1


@MODELS.add("msize malloc_usable_size LocalSize GlobalSize")
@MODELS.add("HeapSize RtlSizeHeap", "_ _ block")
def size_of(c: Call, block: int) -> int:
    return c.process.sizes.get(block, 0)


@MODELS.add("VirtualAlloc")
@MODELS.add("VirtualAllocEx VirtualAllocExNuma", "_ address size")
def virtual_alloc(c: Call, address: int, size: int) -> int:
    if address:  # to commit what was reserved; nothing can be put at an address of its choice
        return address if c.memory.is_writable(address) else c.fail(487)
    return c.process.allocate(aligned(size), True, _GRANULARITY)


@MODELS.add("NtAllocateVirtualMemory", "_ address _ size")
def nt_allocate(c: Call, address: int, size: int) -> int:
    c.memory.put(address, virtual_alloc(c, c.memory.number(address), c.memory.number(size)))
    return 0


@MODELS.add("VirtualProtect", "address size rights old")
@MODELS.add("VirtualProtectEx", "_ address size rights old")
@MODELS.add("mprotect", "address size rights")
def protect(c: Call, address: int, size: int, rights: U32, old: int) -> int:
    # Rights are only ever added, and the heap and stacks have them all.
    writes, runs = (0xCC, 0xF0) if c.windows else (2, 4)
    c.memory.permit(address, size, "w" * bool(rights & writes) + "x" * bool(rights & runs))
    c.memory.put(old, 0x20, 4)
    return int(c.windows)


@MODELS.add("VirtualQuery")
def virtual_query(c: Call, address: int, out: int, size: int) -> int:
    memory, page = c.memory, address - address % PAGE
    inside = memory.start <= address < memory.end
    protection = (4 if memory.is_writable(address) else 2) << 4 * memory.is_code(address)
    # MEMORY_BASIC_INFORMATION. A region runs to the image's end so that it is unprotected whole.
    head = page, memory.start if inside else page, protection, memory.end - page if inside else PAGE
    state = 0x1000 if memory.is_mapped(address) else 0x10000
    c.write(out, memory.pack(head) + memory.pack([state, protection, 0x1000000 * inside], 4))
    return size


@MODELS.add("memcpy memmove mempcpy RtlMoveMemory RtlCopyMemory ^wmemcpy ^wmemmove")
@MODELS.add("memcpy_s memmove_s", "target _ source count")
@MODELS.add("bcopy", "source target count")
def memcpy(c: Call, target: int, source: int, count: int) -> int:
    c.write(target, c.read(source, count * c.width))
    return 0 if c.name.endswith("_s") else target + count * ("mempcpy" in c.name)


@MODELS.add("memset ^wmemset")
@MODELS.add("bzero explicit_bzero RtlZeroMemory OPENSSL_cleanse", "target count")
@MODELS.add("RtlFillMemory", "target count value")
def memset(c: Call, target: int, value: int, count: int) -> int:
    if count * c.width > HEAP_SIZE:
        raise Fault("a call was to fill more memory than there is")
    c.write(target, c.memory.pack([value], c.width) * count)
    return target


@MODELS.add("InterlockedIncrement InterlockedDecrement")
def interlocked_step(c: Call, target: int) -> int:
    value = c.memory.number(target, 4) + (1 if "Inc" in c.name else -1)
    c.memory.put(target, value, 4)
    return value


@MODELS.add("InterlockedExchange InterlockedExchangeAdd InterlockedCompareExchange")
def interlocked_exchange(c: Call, target: int, value: U32, expected: U32) -> int:
    held = c.memory.number(target, 4)
    if "Compare" not in c.name or held == expected:
        c.memory.put(target, value + held * ("Add" in c.name), 4)
    return held
