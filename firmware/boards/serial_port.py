"""Opening a board's serial port, and saying plainly why it would not open."""

import errno
import re
import time

import serial

from phiq.core.errors import DeviceError, InputError

OPEN_SECONDS = 3.0  # a USB port vanishes for a moment after an upload
READ_SECONDS = 0.05
WRITE_SECONDS = 5.0
_EXAMPLES = "ports look like /dev/ttyACM0, COM3 or socket://HOST:PORT"


def open_port(url: str, baud: int, dtr: bool = True, rts: bool = True) -> serial.Serial:
    """Open a serial device or any pyserial URL, with a time-out on every read and write."""
    try:
        port = serial.serial_for_url(url, baud, timeout=READ_SECONDS, exclusive=True, do_not_open=True)
    except (ValueError, OSError) as error:
        raise InputError(f"{url}: not a port or a pyserial URL ({error}); {_EXAMPLES}") from error
    port.dtr, port.rts = dtr, rts  # before it opens, so that neither stays asserted
    if not url.lower().startswith("rfc2217:"):  # which refuses this setting, and has a limit of its own
        port.write_timeout = WRITE_SECONDS
    deadline = time.monotonic() + OPEN_SECONDS
    while True:
        try:
            port.open()
            return port
        except (OSError, ValueError) as error:
            if time.monotonic() >= deadline:
                raise DeviceError(f"{url}: {_why_closed(error)}") from error
        time.sleep(READ_SECONDS)


def uploader_port(port: str, baud: int) -> str:
    """Return the port as the uploader names it. A dead or busy port fails here, sooner than in the uploader."""
    if remote := re.fullmatch(r"socket://([\w.-]+:\d+)/?", port):
        return f"net:{remote[1]}"  # not opened first, because a bridge may take only one connection
    if "://" in port or not re.fullmatch(r"[\w/\\.][\w/\\.:@+=#,-]*", port):  # it will pass through a shell
        raise InputError(f"{port}: cannot flash through this; give a serial device, or socket://HOST:PORT")
    open_port(port, baud).close()
    return port


def _why_closed(error: Exception) -> str:
    number = getattr(error, "errno", None)
    # On Windows pyserial gives no number, and "access denied" means that another program has the port.
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return "the port is busy; close the serial monitor or other program that holds it"
    if number == errno.ENOENT or "FileNotFoundError" in str(error):
        return "no such port; plug the board in, and find its port with `phiq doctor`"
    if number == errno.EACCES:
        return "no permission to open the port; on Linux, join the group that owns it (dialout or uucp)"
    return f"cannot open the port ({error}); {_EXAMPLES}"
