"""Recognises files that are in no format that phiq reads, so that they are not taken for text."""

import codecs
import json
import re
from typing import NamedTuple

from phiq.logs.formats.format import HEAD_BYTES, LogFile

STRAY = 0.35  # A file is binary if more than this share of its bytes are not text. Serial noise spoils far fewer.
PIECES = 8


class Kind(NamedTuple):
    name: str
    remedy: str


_EXPORT = "export its samples as CSV or Parquet"
_TO_WAV = "convert it to WAV, as with `ffmpeg -i IN OUT.wav`"
_NO_LOG = "give the log of the readings themselves"

BINARY = Kind("a binary file", _EXPORT)
_IMAGE = Kind("an image", _NO_LOG)
_ARCHIVE = Kind("an archive", "unpack it, and give the logs inside")
_XML = Kind("XML or HTML", _EXPORT)
_NESTED_JSON = Kind("nested or indented JSON", "save it with one object on each line, as `jq -c '.[]'` does, or as CSV")

# Each pattern is long enough that neither text nor a few stray bytes can match it.
_SIGNATURES = {
    rb"%PDF-\d": Kind("a PDF", _NO_LOG),
    rb"\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef]|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP": _IMAGE,
    rb"PK(\x03\x04|\x05\x06)": Kind("a zip archive, or a workbook that is not .xlsx", "unpack it, or save it as CSV"),
    rb"\xd0\xcf\x11\xe0": Kind("an old Office file, such as an .xls workbook", "save it as .xlsx or CSV"),
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|\x1f\x8b\x08|.{257}ustar[\0 ]": _ARCHIVE,
    rb"\x89HDF\r\n": Kind("HDF5", _EXPORT),
    rb"CDF[\x01\x02\x05]": Kind("NetCDF", _EXPORT),
    rb"TDS[mh].\0\0\0": Kind("LabVIEW's TDMS", _EXPORT),
    rb"MDF {5}\d": Kind("an MDF measurement", _EXPORT),
    rb"ARROW1\0|FEA1.{0,7}\0": Kind("Arrow or Feather", _EXPORT),
    rb"\x89MCAP|#ROSBAG": Kind("a ROS bag", _EXPORT),
    rb"SQLite format 3\0": Kind("an SQLite database", _EXPORT),
    rb"\x80([\x04\x05]\x95.{4}\0{4}|[\x02\x03]([]}]q\0|c\w+[.\n]))": Kind("a Python pickle", _EXPORT),
    rb"ID3[\x02-\x04]\0": Kind("MP3 audio", _TO_WAV),
    rb"fLaC[\0\x80]": Kind("FLAC audio", _TO_WAV),
    rb"OggS\0": Kind("Ogg audio", _TO_WAV),
    rb"FORM.{4}AIF[FC]": Kind("AIFF audio", _TO_WAV),
    rb"\0.{3}ftyp": Kind("MP4 audio or video", _TO_WAV),
}
_KINDS = [(re.compile(pattern, re.DOTALL), kind) for pattern, kind in _SIGNATURES.items()]
_MP3_FRAME = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_MARKUP = re.compile(r"<(\?xml|!doctype|!--|html)|<([a-z][\w:.-]*)(\s[^<>]*)?>\s*<[a-z]", re.IGNORECASE)
_JSON_START = re.compile(r'\{\s*"|\[\s*([\[{"]|-?\d[\d.eE+-]*\s*,)')
_INDENTED_JSON = re.compile(r'^(?:[ \t]*[][{}]+,?\r?$|[ \t]+"[^"\n]*" ?:)', re.MULTILINE)
_CONTROL = bytes({*range(1, 32), 127} - {*b"\x02\x03\t\n\r\x1b"})  # STX and ETX may frame each line


def kind_of(file: LogFile) -> Kind | None:
    """Return the kind of unreadable file that this is, or None if it is plain text."""
    if kind := binary_kind(file):
        return kind
    if _MARKUP.match(file.head):
        return _XML
    if "{" in file.head and 4 * len(_INDENTED_JSON.findall(file.head)) > 3 * file.head.count("\n") > 9:
        return _NESTED_JSON
    return _NESTED_JSON if _JSON_START.match(file.head) and _is_one_document("\n".join(file.lines).strip()) else None


def binary_kind(file: LogFile) -> Kind | None:
    if kind := next((kind for pattern, kind in _KINDS if pattern.match(file.data)), None):
        return kind
    if not _is_binary(file):
        return None
    return Kind("MP3 audio", _TO_WAV) if _MP3_FRAME.match(file.data) else BINARY


def _is_binary(file: LogFile) -> bool:
    """Whether too many of the file's bytes are not text. Zeros do not count: loggers pad reserved space with them."""
    data = file.data
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and 4 * data.count(0, 0, 400) > len(data[:400]):
        return False
    starts = range(0, len(data), max(len(data) // PIECES, HEAD_BYTES))
    some = b"".join(data[start : start + HEAD_BYTES] for start in starts).replace(b"\0", b"")
    controls = len(some) - len(some.translate(None, _CONTROL))
    invalid = 0 if some.isascii() else some.decode(errors="replace").count("\ufffd")
    # Text in an old code page is invalid as UTF-8 too, but it has lines of digits and no control bytes.
    textual = 50 * controls < len(some) and 10 * len(re.findall(rb"\d", some[:HEAD_BYTES])) > len(some[:HEAD_BYTES])
    return controls + invalid > STRAY * len(some) and not textual


def _is_one_document(text: str) -> bool:
    """Whether the text is one JSON value, even a damaged one, and not a log of one value after another."""
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except json.JSONDecodeError as error:
        return "\n" not in text or (error.lineno > 1 and not re.search(r"\n[{\[]", text))
    except (ValueError, RecursionError):
        return True
    return end == len(text)
