/* How to sleep deeply differs on every core, so that is left to phiq_sleep, which you may define. */
#include <Arduino.h>

#include "phiq_port.h"

#ifndef PHIQ_SERIAL
#define PHIQ_SERIAL Serial
#endif

__attribute__((weak)) uint16_t phiq_sleep(uint16_t ms)
{
    phiq_port_idle(ms);
    return 0;
}

void phiq_port_sleep(uint16_t ms)
{
    PHIQ_SERIAL.flush();
    phiq_port_skip(phiq_sleep(ms));
}
