"""Opening, reading, writing and mapping files, through C, POSIX and Windows."""

from luduan_tools.emulation.apis.files import CONSOLE, INPUT, Mode, Stream, open_file, stream_of
from luduan_tools.emulation.apis.models import Models
from luduan_tools.emulation.call import I32, U32, Call, signed, to_bytes
from luduan_tools.emulation.cpu.memory import PAGE, Fault, aligned

MODELS = Models()

_NOT_FOUND = 2  # both ENOENT and ERROR_FILE_NOT_FOUND
_ACCESS_DENIED = 5
_GENERIC_WRITE = 0x5000_0006  # with GENERIC_ALL, FILE_WRITE_DATA and FILE_APPEND_DATA
_APPEND_DATA = 4
# CREATE_NEW, CREATE_ALWAYS, OPEN_ALWAYS and TRUNCATE_EXISTING.
_DISPOSITIONS = {1: Mode.EMPTY, 2: Mode.EMPTY, 4: Mode.CREATE, 5: Mode.EMPTY}
_LETTERS = {"w": Mode.WRITE | Mode.EMPTY, "a": Mode.WRITE | Mode.CREATE | Mode.APPEND}
_MAP_FIXED, _MAP_ANONYMOUS = 0x10, 0x20
_REGULAR, _TERMINAL = 0o100644, 0o020620
# Where `struct stat` has the mode and the size, and where its times end.
_STAT = {"x86-64": (24, 48, 120), "arm64": (16, 48, 120), "x86": (16, 44, 88)}


@MODELS.add("fopen ^wfopen fsopen ^wfsopen freopen")
def fopen(c: Call, path: int, mode: int) -> int:
    how = c.text(mode)
    given = _LETTERS.get(how[:1], Mode.READ) | (Mode.WRITE if "+" in how else Mode.READ)
    stream = open_file(c, path, given)
    return c.process.handle(stream) if stream else c.fail(_NOT_FOUND)


@MODELS.add("fopen_s ^wfopen_s")
def fopen_s(c: Call, out: int, path: int, mode: int) -> int:
    c.memory.put(out, handle := fopen(c, path, mode))
    return 0 if handle else _NOT_FOUND


@MODELS.add("open ^wopen sopen creat")
@MODELS.add("openat", "_ path flags")
def posix_open(c: Call, path: int, flags: U32) -> int:
    bits = (3, 0x100, 0x200, 0x8) if c.windows else (3, 0x40, 0x200, 0x400)
    mode = Mode(sum(part.value for part, bit in zip(Mode, bits, strict=True) if flags & bit))
    mode |= Mode.WRITE if Mode.CREATE in mode else Mode.READ
    stream = open_file(c, path, _LETTERS["w"] if c.name.endswith("creat") else mode)
    return c.process.descriptor(stream) if stream else c.fail(_NOT_FOUND, -1)


@MODELS.add("CreateFile*", "path access _ _ disposition")
@MODELS.add("^CreateFile2", "path access _ disposition")
def create_file(c: Call, path: int, access: U32, disposition: U32) -> int:
    mode = _DISPOSITIONS.get(disposition, Mode.READ)
    mode |= Mode.WRITE if access & _GENERIC_WRITE else Mode.READ
    mode |= Mode.APPEND if access & _GENERIC_WRITE == _APPEND_DATA else Mode.READ
    stream = open_file(c, path, mode)
    return c.process.handle(stream) if stream else c.fail(_NOT_FOUND, -1)


@MODELS.add("popen ^wpopen")
def popen(c: Call, command: int) -> int:
    c.use_text("command", command)
    return c.process.handle(Stream(source="what a command prints"))


@MODELS.add("fmemopen")
def fmemopen(c: Call, buffer: int, size: int, mode: int) -> int:
    if c.text(mode).rstrip("b") != "r":
        raise Fault("it writes to memory through a stream, which is not modelled")
    return c.process.handle(Stream(c.read(buffer, size)))


@MODELS.add("pipe pipe2", "reader")
@MODELS.add("CreatePipe")
def pipe(c: Call, reader: int, writer: int) -> int:
    content = bytearray()
    ends = Stream(content, source="another process"), Stream(content)
    for place, end in zip((reader, writer or reader + 4), ends, strict=True):
        c.memory.put(place, c.process.descriptor(end), c.word if writer else 4)
    return bool(writer)


@MODELS.add("fdopen get_osfhandle")
def another_handle(c: Call, handle: int) -> int:
    return c.process.handle(c.process.find(handle, Stream))


@MODELS.add("CreateFileMapping*", "handle _ _ _ size name")
def create_mapping(c: Call, handle: int, size: U32, name: int) -> int:
    if name and c.choose():  # a shared name may take a privilege
        return c.fail(_ACCESS_DENIED)
    return c.process.handle(c.process.find(handle, Stream) or _mapped(c, Stream(), 0, size))


@MODELS.add("fileno dup open_osfhandle")
def another_descriptor(c: Call, handle: int) -> int:
    stream = c.process.find(handle, Stream)
    return c.process.descriptor(stream) if stream else CONSOLE


@MODELS.add("read recv SSL_read")
def read(c: Call, handle: int, buffer: int, size: U32) -> int:
    content = stream_of(c, handle).read(c, size)
    c.write(buffer, content)
    return len(content)


@MODELS.add("pread pwrite")
def at_offset(c: Call, handle: int, buffer: int, size: U32, offset: int) -> int:
    stream, move = stream_of(c, handle), read if "read" in c.name else write
    before, stream.position = stream.position, offset
    count, stream.position = move(c, handle, buffer, size), before
    return count


@MODELS.add("fread")
@MODELS.add("__fread_chk fread_s", "buffer _ size count handle")
def fread(c: Call, buffer: int, size: int, count: int, handle: int) -> int:
    return read(c, handle, buffer, size * count) // max(size, 1)


@MODELS.add("ReadFile InternetReadFile WinHttpReadData")
def read_file(c: Call, handle: int, buffer: int, size: U32, done: int) -> int:
    c.memory.put(done, read(c, handle, buffer, size), 4)
    return 1


def _line(c: Call, handle: int, size: int) -> bytes:
    stream = stream_of(c, handle)
    ahead = stream.whole(c)[stream.position : stream.position + size]
    return stream.read(c, ahead.find(b"\n") + 1 or size)


@MODELS.add("fgets ^fgetws")
@MODELS.add("__fgets_chk", "buffer _ size handle")
@MODELS.add("gets", "buffer")
def fgets(c: Call, buffer: int, size: I32, handle: int) -> int:
    line = _line(c, handle, (size or 256) - 1)
    if line:
        c.write(buffer, (c.encode(line.decode("latin-1")) if c.wide else line) + bytes(c.width))
    return buffer if line else 0


@MODELS.add("getline")
@MODELS.add("getdelim", "out size _ handle")
def getline(c: Call, out: int, size: int, handle: int) -> int:
    line = _line(c, handle, 1 << 16)
    c.memory.put(out, c.process.store(line + b"\0"))
    c.memory.put(size, len(line) + 1)
    return len(line) or -1


@MODELS.add("fgetc getc uflow filbuf")
@MODELS.add("getchar getch", "_")
def fgetc(c: Call, handle: int) -> int:
    return next(iter(stream_of(c, handle or INPUT).read(c, 1)), -1)


@MODELS.add("ungetc")
def ungetc(c: Call, code: I32, handle: int) -> int:
    stream = stream_of(c, handle)
    stream.position -= code >= 0 and stream.position > 0
    return code


@MODELS.add("write send SSL_write")
def write(c: Call, handle: int, buffer: int, size: U32) -> int:
    return stream_of(c, handle).write(c, c.read(buffer, size))


@MODELS.add("writev")
def writev(c: Call, handle: int, vectors: int, count: I32) -> int:
    places = range(vectors, vectors + min(count, 64) * 2 * c.word, 2 * c.word)
    return sum(write(c, handle, c.memory.number(at), c.memory.number(at + c.word)) for at in places)


@MODELS.add("fwrite")
def fwrite(c: Call, buffer: int, size: int, count: int, handle: int) -> int:
    write(c, handle, buffer, size * count)
    return count


@MODELS.add("WriteFile InternetWriteFile WinHttpWriteData WriteConsole*")
def write_file(c: Call, handle: int, buffer: int, size: U32, done: int) -> int:
    stream_of(c, handle).write(c, to_bytes(c.counted(buffer, size)))
    c.memory.put(done, size, 4)
    return 1


@MODELS.add("fputs ^fputws")
def fputs(c: Call, text: int, handle: int) -> int:
    return stream_of(c, handle).write(c, to_bytes(c.text(text)))


@MODELS.add("puts ^putws cputs perror OutputDebugString*")
@MODELS.add("__android_log_write", "_ _ text")
def puts(c: Call, text: int) -> int:
    return stream_of(c, CONSOLE).write(c, to_bytes(c.text(text) + "\n"))


@MODELS.add("fputc putc ^fputwc ^putwc flsbuf")
@MODELS.add("putchar ^putwchar", "code")
@MODELS.add("overflow", "handle code")
def fputc(c: Call, code: U32, handle: int) -> int:
    stream_of(c, handle).write(c, to_bytes(chr(code & 0xFFFF)) if c.wide else bytes([code & 0xFF]))
    return code


def _seek(c: Call, handle: int, offset: int, whence: int) -> int:
    stream = stream_of(c, handle)
    start = len(stream.whole(c)) if whence == 2 else stream.position * (whence == 1)
    if start + offset < 0:
        return -1
    stream.position = start + offset
    return stream.position


@MODELS.add("fseek fseeko fseeki64 lseek lseeki64 SetFilePointerEx")
def seek(c: Call, handle: int) -> int:
    rest = c.rest(1)
    offset = next(rest)
    long = c.name.endswith(("64", "Ex"))
    if long and c.word == 4:
        offset |= next(rest) << 32
    offset = signed(offset, 64 if long or (c.word == 8 and not c.windows) else 32)
    out = next(rest) if c.name.endswith("Ex") else None
    position = _seek(c, handle, offset, signed(next(rest)))
    if out is not None:
        c.memory.put(out, position, 8)
        return position >= 0
    return min(position, 0) if "fseek" in c.name else position


@MODELS.add("llseek")
def llseek(c: Call, handle: int, high: I32, low: U32, out: int, whence: I32) -> int:
    c.memory.put(out, _seek(c, handle, high << 32 | low, whence), 8)
    return 0


@MODELS.add("SetFilePointer", "handle offset _ whence")
@MODELS.add("rewind", "handle")
def set_file_pointer(c: Call, handle: int, offset: I32, whence: I32) -> int:
    return _seek(c, handle, offset, whence)


@MODELS.add("ftell ftello ftelli64 tell")
def ftell(c: Call, handle: int) -> int:
    return stream_of(c, handle).position


@MODELS.add("feof eof")
def feof(c: Call, handle: int) -> int:
    tried = stream_of(c, handle).ended or "feof" not in c.name
    return tried and ftell(c, handle) >= file_size(c, handle, 0)


@MODELS.add("filelength filelengthi64", "handle")
@MODELS.add("GetFileSize")
def file_size(c: Call, handle: int, high: int) -> int:
    c.memory.put(high, 0, 4)
    return len(stream_of(c, handle).whole(c))


@MODELS.add("GetFileSizeEx")
def file_size_ex(c: Call, handle: int, out: int) -> int:
    c.memory.put(out, file_size(c, handle, 0), 8)
    return 1


@MODELS.add("InternetQueryDataAvailable WinHttpQueryDataAvailable")
def available(c: Call, handle: int, out: int) -> int:
    c.memory.put(out, max(0, file_size(c, handle, 0) - ftell(c, handle)), 4)
    return 1


@MODELS.add("GetFileType")
def file_type(c: Call, handle: int) -> int:
    return 1 if c.process.find(handle, Stream) else 2  # FILE_TYPE_DISK or _CHAR


def _describe(c: Call, stream: Stream | None, out: int, name: str = "") -> int:
    if not c.windows:
        at_mode, at_size, end = _STAT[c.process.machine.convention.architecture]
    else:  # the `_stat` structures differ in the width of the size, and of the times after it
        at_mode, at_size, end = (
            (6, 24, 44) if c.name.endswith(("stat64", "stati64")) else (6, 20, 36)
        )
    c.write(out, c.world.binary("the file system", end, name) if stream else bytes(end))
    c.memory.put(out + at_size, len(stream.whole(c)) if stream else 0, 4 if at_size == 20 else 8)
    if not c.windows:
        c.write(out + at_size + 8, c.memory.pack([4096, 1]))
    c.memory.put(out + at_mode, _REGULAR if stream else _TERMINAL, 2)
    return 0


@MODELS.add("fstat fstat64i32 fstati64 fstat32")
@MODELS.add("fxstat", "_ handle out")
def fstat(c: Call, handle: int, out: int) -> int:
    return _describe(c, c.process.find(handle, Stream), out)


@MODELS.add("stat lstat ^wstat stat64i32 stati64 stat32", "path out")
@MODELS.add("xstat lxstat", "_ path out")
@MODELS.add("fstatat", "handle path out")
def stat(c: Call, handle: int, path: int, out: int) -> int:
    if not c.text(path):
        return fstat(c, handle, out)
    stream = open_file(c, path)
    return _describe(c, stream, out, c.text(path)[:80]) if stream else c.fail(_NOT_FOUND, -1)


def _mapped(c: Call, stream: Stream | None, offset: int, size: int) -> int:
    whole = (stream or Stream(source="memory that other programs share")).whole(c)
    content = bytes(whole[offset : offset + size if size else None])
    address = c.process.allocate(aligned(size or len(content) or PAGE * 16), True, PAGE)
    if address:
        c.write(address, content)
    return address


@MODELS.add("mmap", "address size _ flags handle offset")
def mmap(c: Call, address: int, size: int, flags: U32, handle: int, offset: int) -> int:
    if flags & _MAP_FIXED:
        if not c.memory.is_writable(address):
            return c.fail(12, -1)
        return address
    stream = Stream() if flags & _MAP_ANONYMOUS else c.process.find(handle, Stream)
    return _mapped(c, stream, offset, size) or c.fail(12, -1)


@MODELS.add("MapViewOfFile MapViewOfFileEx", "handle _ _ offset size")
def map_view(c: Call, handle: int, offset: U32, size: int) -> int:
    if address := c.process.find(handle, int):  # of no file, so that its views are one
        return address + offset
    return _mapped(c, c.process.find(handle, Stream), offset, size)
