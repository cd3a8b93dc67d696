/* Any board with an Arduino core. Pins have the core's own names. */
#include <Arduino.h>

#include "phiq_node.h"

#ifdef USE_TINYUSB /* Adafruit's cores link Serial only if this is included */
#include <Adafruit_TinyUSB.h>
#endif
#ifdef __AVR__
#include <avr/sleep.h>
#endif

#ifndef PHIQ_SERIAL /* build_flags can name another, as in -DPHIQ_SERIAL=Serial1 */
#define PHIQ_SERIAL Serial
#endif

#if defined(PHIQ_ADC_BITS) && PHIQ_ADC_BITS == 10
static inline void analogReadResolution(...) {} /* chosen only on a core that has none, and so gives 10 bits */
#endif

void phiq_port_init(void)
{
    PHIQ_SERIAL.begin(PHIQ_BAUD);
#ifdef PHIQ_ADC_BITS
    analogReadResolution(PHIQ_ADC_BITS);
#endif
}

int phiq_port_receive(void)
{
    return PHIQ_SERIAL.available() > 0 ? PHIQ_SERIAL.read() : -1;
}

void phiq_port_send(uint8_t byte)
{
    PHIQ_SERIAL.write(byte);
}

#ifdef PHIQ_LOW_POWER
static uint16_t skipped_ms;

void phiq_port_skip(uint16_t ms)
{
    skipped_ms = static_cast<uint16_t>(skipped_ms + ms);
}
#else
static const uint16_t skipped_ms = 0;
#endif

uint16_t phiq_port_millis(void)
{
    return static_cast<uint16_t>(millis() + skipped_ms);
}

uint32_t phiq_port_micros(void)
{
    return static_cast<uint32_t>(micros());
}

void phiq_port_idle(uint16_t)
{
    if (PHIQ_SERIAL.available() <= 0) {
#ifdef SMCR
        SMCR = _BV(SE); /* idle, from which the core's clock wakes it every millisecond */
        sleep_cpu();
        SMCR = 0;
#else
        delay(1); /* which sleeps on the cores that have a scheduler */
#endif
    }
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    *code = static_cast<uint16_t>(analogRead(input));
#ifdef PHIQ_ADC_BITS
    return *code < 1UL << PHIQ_ADC_BITS; /* or something has changed the width since, and no threshold holds */
#else
    return true;
#endif
}

void phiq_port_output(uint8_t pin, bool high)
{
    static int configured[] = {-1, -1}; /* the last two, since on some cores pinMode resets the level */
    if (pin != configured[0] && pin != configured[1]) {
        pinMode(pin, OUTPUT);
        configured[1] = configured[0];
        configured[0] = pin;
    }
    digitalWrite(pin, high ? HIGH : LOW);
}

uint8_t phiq_port_level(uint8_t)
{
    return PHIQ_LEVEL_UNKNOWN; /* on some cores, digitalRead makes an output an input */
}
