"""Finding out that a port is dead or busy before the uploader spends a minute on it."""

import errno
import re

import serial

from phiq.core.errors import DeviceError, InputError


def uploader_port(port: str, baud: int) -> str:
    """The port as the uploader names it."""
    if remote := re.fullmatch(r"socket://([\w.-]+:\d+)/?", port):
        return f"net:{remote[1]}"  # untried, for a bridge may take only one connection
    if "://" in port or not re.fullmatch(r"[\w/\\.][\w/\\.:@+=#, -]*", port):  # it will pass through a shell
        raise InputError(f"{port}: cannot flash through this; give a serial device, or socket://HOST:PORT")
    try:
        serial.Serial(port, baud, exclusive=True).close()
    except serial.SerialException as error:
        raise DeviceError(f"{port}: {error}") from error
    return port
