"""Any log, compressed with gzip."""

import gzip
import io

from phiq.logs.formats.format import Container, LogFile, check_unpacked_size, parsing


def _unpack(file: LogFile) -> bytes:
    unpacked = io.BytesIO()
    with parsing(file, "gzip", "copy it again"), gzip.open(io.BytesIO(file.data)) as packed:
        while unpacked.write(packed.read(1 << 24)):
            check_unpacked_size(file, unpacked.tell())
    return unpacked.getvalue()


GZIP = Container("gzip", (), lambda file: file.data.startswith(b"\x1f\x8b"), _unpack)
