/* The bus of a node that is a process: phiq's emulated chips, behind the socket that PHIQ_BUS gives. */
#define _POSIX_C_SOURCE 200809L

#include "phiq_port.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum { MOST_BYTES = 32 };

/* A request is the address with its read bit, a count, and the bytes to write. A reply is whether the chip
 * acknowledged, the level of its interrupt pin, and the bytes to read. */
static bool exchange(int first, const uint8_t *out, uint8_t count, uint8_t reply[2 + MOST_BYTES])
{
    const char *const bus = getenv("PHIQ_BUS");
    uint8_t request[2 + MOST_BYTES] = {(uint8_t)first, count};
    memcpy(request + 2, out, count);
    return bus && send(atoi(bus), request, sizeof request, 0) == sizeof request &&
           recv(atoi(bus), reply, 2 + MOST_BYTES, MSG_WAITALL) == 2 + MOST_BYTES && reply[0];
}

bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count)
{
    uint8_t reply[2 + MOST_BYTES] = {0};
    const bool good = out_count <= MOST_BYTES && in_count <= MOST_BYTES &&
                      (out_count == 0 || exchange(address << 1, out, out_count, reply)) &&
                      (in_count == 0 || exchange(address << 1 | 1, out, 0, reply));
    if (good) {
        memcpy(in, reply + 2, in_count);
    }
    return good;
}
