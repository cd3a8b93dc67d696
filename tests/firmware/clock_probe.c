/* Polls the microsecond clock for 300 ms, then sends its longest step and how far it went, as 32 bits each. */
#include "phiq_port.h"

static void send(uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8) {
        phiq_port_send((uint8_t)(value >> shift));
    }
}

int main(void)
{
    phiq_port_init();
    const uint16_t began = phiq_port_millis();
    const uint32_t first = phiq_port_micros();
    uint32_t last = first, longest = 0;
    while ((uint16_t)(phiq_port_millis() - began) < 300) {
        const uint32_t now = phiq_port_micros();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    send(longest);
    send(last - first);
    for (;;) {
        phiq_port_idle(1);
    }
}
