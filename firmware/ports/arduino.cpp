/* Any board with an Arduino core. Pins have the core's own names. */
#include <Arduino.h>

#include "phiq_port.h"

#ifdef USE_TINYUSB /* Adafruit's cores link Serial only if this is included */
#include <Adafruit_TinyUSB.h>
#endif
#ifdef __AVR__
#include <avr/sleep.h>
#endif

void phiq_port_init(void)
{
    Serial.begin(PHIQ_BAUD);
}

int phiq_port_receive(void)
{
    return Serial.available() > 0 ? Serial.read() : -1;
}

void phiq_port_send(uint8_t byte)
{
    Serial.write(byte);
}

uint16_t phiq_port_millis(void)
{
    return static_cast<uint16_t>(millis());
}

uint32_t phiq_port_micros(void)
{
    return static_cast<uint32_t>(micros());
}

void phiq_port_idle(uint16_t)
{
    if (Serial.available() <= 0) {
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
    return true;
}

void phiq_port_output(uint8_t pin, bool high)
{
    static int configured = -1; /* on some cores pinMode resets the level */
    if (pin != configured) {
        pinMode(pin, OUTPUT);
        configured = pin;
    }
    digitalWrite(pin, high ? HIGH : LOW);
}

uint8_t phiq_port_level(uint8_t)
{
    return PHIQ_LEVEL_UNKNOWN; /* on some cores, digitalRead makes an output an input */
}
