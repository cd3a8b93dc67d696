/* The TWI as the only master, at up to 400 kHz. It is polled, and is off between transfers.
 * The lines need pull-up resistors, which sensor boards have; the chip's own could overdrive a 3.3 V sensor. */
#include "phiq_port.h"

#include <avr/io.h>
#include <util/delay.h>
#include <util/twi.h>

#ifdef __AVR_ATmega328P__
#define SCL_DIRECTION DDRC
#define SCL_BIT _BV(5)
#else
#define SCL_DIRECTION DDRD
#define SCL_BIT _BV(0)
#endif

#define POLLS (F_CPU / 4000) /* about 2 ms, for a chip that stretches the clock */

static bool good; /* whether every action of this transfer has had the status that it should */

/* Starts one action, unless an earlier one has failed, and waits for it. */
static void act(uint8_t control, uint8_t status)
{
    if (good) {
        TWCR = (uint8_t)(control | _BV(TWINT) | _BV(TWEN));
        for (uint16_t left = POLLS; left > 0 && bit_is_clear(TWCR, TWINT); left--) {
        }
        good = bit_is_set(TWCR, TWINT) && TW_STATUS == status;
    }
}

bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count)
{
    TWBR = F_CPU > 6400000UL ? (F_CPU + 799999UL) / 800000UL - 8 : 0;
    good = true;
    address = (uint8_t)(address << 1);
    if (out_count > 0) {
        act(_BV(TWSTA), TW_START);
        TWDR = address;
        act(0, TW_MT_SLA_ACK);
        for (uint8_t left = out_count; left > 0; left--) {
            TWDR = *out++;
            act(0, TW_MT_DATA_ACK);
        }
    }
    if (in_count > 0) {
        act(_BV(TWSTA), out_count > 0 ? TW_REP_START : TW_START);
        TWDR = address | TW_READ;
        act(0, TW_MR_SLA_ACK);
        while (--in_count > 0) {
            act(_BV(TWEA), TW_MR_DATA_ACK);
            *in++ = TWDR;
        }
        act(0, TW_MR_DATA_NACK);
        *in = TWDR;
    }
    TWCR = _BV(TWSTO) | _BV(TWINT) | _BV(TWEN);
    for (uint8_t left = UINT8_MAX; left > 0 && bit_is_set(TWCR, TWSTO); left--) {
    }
    TWCR = 0;
    /* A chip that was cut off within a byte holds SDA low until it has had up to nine more clock pulses. */
    for (uint8_t edges = good ? 0 : 18; edges > 0; edges--) {
        SCL_DIRECTION ^= SCL_BIT;
        _delay_us(5);
    }
    return good;
}
