"""Every failure that a user can cause or meet. A message gives the place, the fault and the way out."""

from pydantic import ValidationError


class PhiqError(Exception):
    """Base of all phiq errors; `exit_code` is what the command line exits with."""

    exit_code = 1


class InputError(PhiqError, ValueError):
    """A log, spec, design file or option cannot be used."""

    exit_code = 2


class DeviceError(PhiqError):
    """Trouble with a device, its link or a toolchain. It says nothing of whether the firmware is right."""

    exit_code = 3


def first_fault(error: Exception, *within: str) -> str:
    """Describe a failed validation in one line: the first bad key, after those that it is `within`, and its fault."""
    if not isinstance(error, ValidationError):
        return str(error)
    fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        message = "no such key"
    place = ".".join(map(str, (*within, *fault["loc"])))
    return f"{place}: {message}" if place else message
