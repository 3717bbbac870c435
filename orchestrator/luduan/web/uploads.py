"""Streams a submission's files to disk, under names of the server's own."""

import asyncio
import hashlib
import io
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, get_origin

from fastapi import HTTPException, Request
from pydantic import ValidationError
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from luduan.errors import UsageError
from luduan.web.models import Options, Submission, Ticket, Upload

MAX_PARTS = 100_000
MAX_TEXT = 16 << 20  # all fields that are not files, together
MAX_NAME = 1024

_FILE_FIELDS = ("files", "rules", "terms")
_HASHES = ("sha256", "sha1", "md5")


def upload_path(folder: Path, number: int) -> Path:
    return folder / f"upload-{number + 1}"


async def receive(request: Request, folder: Path, limit: int) -> tuple[Ticket, list[str]]:
    """Gives the ticket and, apart from it, the passwords."""
    too_large = HTTPException(413, f"An upload may hold {limit:,} bytes; see --max-upload.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    if media_type != b"multipart/form-data" or not parameters.get(b"boundary"):
        raise HTTPException(415, "Send multipart/form-data, as `curl -F files=@sample` does.")
    size = 0
    try:
        with closing(_Form(folder, parameters[b"boundary"])) as form:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limit:
                    raise too_large
                await asyncio.to_thread(form.parser.write, chunk)
    except FormParserError as error:
        raise HTTPException(400, f"The form is malformed: {error}") from None
    if not form.whole:
        raise HTTPException(400, "The upload was cut short.")
    passwords = form.fields.pop("password", [])
    options = _options(form.fields)
    ticket = Ticket(options=options, uploads=tuple(form.uploads), had_passwords=bool(passwords))
    return ticket, passwords


def _options(fields: dict[str, list[str]]) -> Options:
    given: dict[str, str | list[str]] = {}
    for name, values in fields.items():
        repeats = get_origin(Options.model_fields[name].annotation) is list
        if len(values) > 1 and not repeats:
            raise UsageError(f"Give `{name}` only once.")
        given[name] = values if repeats else values[0]
    try:
        return Options.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"`{fault['loc'][0]}`: {fault['msg']}.") from None


class _Form:
    def __init__(self, folder: Path, boundary: bytes) -> None:
        self.fields: dict[str, list[str]] = {}
        self.uploads: list[Upload] = []
        self.whole = False
        self._folder = folder
        self._parts = self._text_size = 0
        self._header, self._value, self._disposition = b"", b"", b""
        self._sink: BinaryIO = io.BytesIO()
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_field,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_part_end": self._on_part_end,
                "on_end": self._on_end,
            },
        )

    def close(self) -> None:
        self._sink.close()

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header = self._value = b""

    def _on_headers_finished(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise HTTPException(413, f"A form may hold {MAX_PARTS:,} files and fields.")
        parameters, self._disposition = parse_options_header(self._disposition)[1], b""
        self._field = parameters.get(b"name", b"").decode(errors="backslashreplace")
        name = parameters.get(b"filename")
        if self._field not in Submission.model_fields:
            known = ", ".join(Submission.model_fields)
            raise UsageError(f"The form has no field `{self._field}`. It has {known}.")
        if self._field not in _FILE_FIELDS:
            self._sink = io.BytesIO()
            return
        if name is None:
            raise UsageError(f"`{self._field}` takes a file's content, never a path or a URL.")
        self._name = name.decode(errors="backslashreplace")[-MAX_NAME:]
        self._hashes = [hashlib.new(kind, usedforsecurity=False) for kind in _HASHES]
        self._sink = upload_path(self._folder, len(self.uploads)).open("wb")

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        piece = memoryview(data)[start:end]
        if self._field in _FILE_FIELDS:
            for digest in self._hashes:
                digest.update(piece)
        else:
            self._text_size += len(piece)
            if self._text_size > MAX_TEXT:
                raise HTTPException(413, f"Text fields may hold {MAX_TEXT:,} bytes together.")
        self._sink.write(piece)

    def _on_part_end(self) -> None:
        if isinstance(self._sink, io.BytesIO):
            try:
                if text := self._sink.getvalue().decode():
                    self.fields.setdefault(self._field, []).append(text)
            except UnicodeDecodeError:
                raise UsageError(f"`{self._field}` is not UTF-8 text.") from None
        elif self._name or self._sink.tell():  # a browser sends a blank part for an unused picker
            digests = {digest.name: digest.hexdigest() for digest in self._hashes}
            self.uploads.append(Upload(field=self._field, name=self._name or "unnamed", **digests))
        self._sink.close()

    def _on_end(self) -> None:
        self.whole = True
