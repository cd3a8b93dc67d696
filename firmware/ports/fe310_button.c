/* Reads a pin of the FE310. */
#include "phiq_bare.h"

#define GPIO(offset) REGISTER(0x10012000u + (offset))

enum { INPUT_VAL = 0x00, INPUT_EN = 0x04, OUTPUT_EN = 0x08, PULLUP_EN = 0x10, IOF_EN = 0x38 };

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    GPIO(IOF_EN) &= ~BIT(pin);
    GPIO(OUTPUT_EN) &= ~BIT(pin);
    GPIO(PULLUP_EN) = pull_up ? GPIO(PULLUP_EN) | BIT(pin) : GPIO(PULLUP_EN) & ~BIT(pin);
    GPIO(INPUT_EN) |= BIT(pin);
    return (GPIO(INPUT_VAL) & BIT(pin)) != 0;
}
