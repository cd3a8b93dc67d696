/* Reads a pin of the nRF51822. */
#include "phiq_bare.h"

#define GPIO(offset) REGISTER(0x50000000u + (offset))

enum { IN = 0x510, PIN_CNF = 0x700, PULLED_UP = 3 << 2 };

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    GPIO(PIN_CNF + 4u * pin) = pull_up ? PULLED_UP : 0; /* the two lowest bits make it an input, and connect it */
    return (GPIO(IN) & BIT(pin)) != 0;
}
