"""Opens an APK for `unpack`, and says when its members hide the app's code."""

from collections.abc import Iterator

from luduan_tools.android.apk import open_apk
from luduan_tools.archives import zip as zip_reader
from luduan_tools.archives.unpack import Params
from luduan_tools.contract.findings import Item, Skipped


def members(data: bytes, params: Params) -> Iterator[Item]:
    if packer := open_apk(data).packer:
        yield Skipped(packer.cause)
    yield from zip_reader.members(data, params)
