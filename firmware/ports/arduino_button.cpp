/* Reads a pin, by the core's own name for it. */
#include <Arduino.h>

#include "phiq_port.h"

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    static int configured = -1; /* pinMode is slow on some cores */
    if (pin != configured) {
        pinMode(pin, pull_up ? INPUT_PULLUP : INPUT);
        configured = pin;
    }
    return digitalRead(pin) == HIGH;
}
