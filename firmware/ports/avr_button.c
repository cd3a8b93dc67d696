/* Reads a pin, which is numbered as in avr.c. */
#include "phiq_port.h"

#include <avr/io.h>
#include <util/atomic.h>

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    const uint8_t port = pin >> 4, mask = (uint8_t)(1u << (pin & 7u));
    volatile uint8_t *const registers = &_SFR_MEM8(port < 7 ? 0x20u + 3u * port : 0x100u + 3u * (port - 7u));
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        registers[1] &= (uint8_t)~mask;
        registers[2] = (uint8_t)(pull_up ? registers[2] | mask : registers[2] & ~mask);
    }
    return (registers[0] & mask) != 0;
}
