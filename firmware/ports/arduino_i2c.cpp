/* The I2C bus of any board with an Arduino core, at 400 kHz. */
#include <Arduino.h>
#include <Wire.h>

#include "phiq_port.h"

#ifndef PHIQ_WIRE /* build_flags can name another, as in -DPHIQ_WIRE=Wire1 */
#define PHIQ_WIRE Wire
#endif

/* Cores differ in how a time-out is set. The compiler takes the first of these that the core has. */
template <typename Bus> static auto set_timeout(Bus &bus, int) -> decltype(bus.setWireTimeout(0, true), void())
{
    bus.setWireTimeout(3000, true);
}

template <typename Bus> static auto set_timeout(Bus &bus, long) -> decltype(bus.setTimeOut(0), void())
{
    bus.setTimeOut(3);
}

template <typename Bus> static void set_timeout(Bus &, ...) {}

bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count)
{
    static bool begun;
    bool good = true;
    if (!begun) {
        PHIQ_WIRE.begin();
        PHIQ_WIRE.setClock(400000);
        set_timeout(PHIQ_WIRE, 0);
        begun = true;
    }
    if (out_count > 0) {
        PHIQ_WIRE.beginTransmission(address);
        PHIQ_WIRE.write(out, out_count);
        good = PHIQ_WIRE.endTransmission(in_count == 0) == 0;
    }
    if (good && in_count > 0) {
        good = PHIQ_WIRE.requestFrom(address, in_count) == in_count;
        for (uint8_t i = 0; good && i < in_count; i++) {
            in[i] = static_cast<uint8_t>(PHIQ_WIRE.read());
        }
    }
#ifdef TWCR
    if (!good) { /* a chip that was cut off within a byte holds SDA low until it has had up to nine more pulses */
        PHIQ_WIRE.end();
        for (uint8_t edges = 0; edges < 18; edges++) {
            pinMode(SCL, edges % 2 == 0 ? OUTPUT : INPUT);
            delayMicroseconds(5);
        }
        begun = false;
    }
#endif
    return good;
}
