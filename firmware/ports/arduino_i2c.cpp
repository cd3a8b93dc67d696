/* The I2C bus of any board with an Arduino core, at 400 kHz. */
#include <Arduino.h>
#include <Wire.h>

#include "phiq_node.h"

#ifndef PHIQ_WIRE /* build_flags can name another, as in -DPHIQ_WIRE=Wire1 */
#define PHIQ_WIRE Wire
#if defined(__AVR__) && defined(TWCR) /* these two cores never clear the bus themselves */
#define CLOCK_PIN SCL
#elif defined(ARDUINO_ARCH_SAMD)
#define CLOCK_PIN PIN_WIRE_SCL
#endif
#endif

/* Cores differ in how a time-out is set. The compiler takes the first of these that the core has. */
template <typename Bus> static auto set_timeout(Bus &bus, int) -> decltype(bus.setWireTimeout(0, true), void())
{
    bus.setWireTimeout(3000, true); /* AVR and Renesas */
}

template <typename Bus> static auto set_timeout(Bus &bus, long) -> decltype(bus.setTimeOut(0), void())
{
    bus.setTimeOut(3); /* ESP32 */
}

template <typename Bus> static auto set_timeout(Bus &bus, long) -> decltype(bus.setTimeout(0, true), void())
{
    bus.setTimeout(3, true); /* arduino-pico */
}

template <typename Bus> static void set_timeout(Bus &, ...) {}

template <typename Bus> static void begin(Bus &bus)
{
    bus.begin();
    bus.setClock(400000);
    set_timeout(bus, 0);
}

template <typename Bus>
static bool transfer(Bus &bus, bool &begun, uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in,
                     uint8_t in_count)
{
    if (!begun) {
        begin(bus);
        begun = true;
    }
    if (out_count > 0) {
        bus.beginTransmission(address);
        bus.write(out, out_count);
        if (bus.endTransmission(in_count == 0) != 0) {
            return false;
        }
    }
    /* With any other types than two ints, the call is ambiguous on some core. */
    if (in_count > 0 && bus.requestFrom(static_cast<int>(address), static_cast<int>(in_count)) != in_count) {
        return false;
    }
    for (uint8_t i = 0; i < in_count; i++) {
        in[i] = static_cast<uint8_t>(bus.read());
    }
    return true;
}

bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count)
{
    static bool begun;
#ifdef PHIQ_OWN_WIRE
    static bool own_begun;
    if (PHIQ_IS_ON_OWN_WIRE(address)) {
        return transfer(PHIQ_OWN_WIRE, own_begun, address, out, out_count, in, in_count);
    }
#endif
    const bool good = transfer(PHIQ_WIRE, begun, address, out, out_count, in, in_count);
#ifdef CLOCK_PIN
    if (!good) { /* a chip that was cut off within a byte holds SDA low until it has had up to nine more pulses */
        PHIQ_WIRE.end();
        for (uint8_t edges = 0; edges < 18; edges++) {
            pinMode(CLOCK_PIN, edges % 2 == 0 ? OUTPUT : INPUT);
            delayMicroseconds(5);
        }
        begin(PHIQ_WIRE); /* at once, since a library may share the bus */
    }
#endif
    return good;
}
