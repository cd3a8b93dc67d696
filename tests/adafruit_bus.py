"""The I2C bus that Adafruit's Python drivers expect."""


class AdafruitBus:
    """`transfer(address, out, count)` writes and then reads, and gives None if nothing acknowledged."""

    def __init__(self, transfer):
        self._transfer = transfer

    def try_lock(self):
        return True

    def unlock(self):
        pass

    def writeto(self, address, out, *, start=0, end=None):
        self.writeto_then_readfrom(address, out, bytearray(), out_start=start, out_end=end)

    def readfrom_into(self, address, into, *, start=0, end=None):
        self.writeto_then_readfrom(address, b"", into, in_start=start, in_end=end)

    def writeto_then_readfrom(self, address, out, into, *, out_start=0, out_end=None, in_start=0, in_end=None):
        count = len(into[in_start:in_end])
        if (read := self._transfer(address, bytes(out[out_start:out_end]), count)) is None:
            raise OSError(f"nothing acknowledged at 0x{address:02X}")
        into[in_start : in_start + count] = read[:count]
