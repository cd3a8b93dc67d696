/* TWI0 of the nRF51822 as the only master, at 400 kHz, on the micro:bit's P19 (SCL) and P20 (SDA). It is polled,
 * and is off between transfers, since it would otherwise keep drawing current. The board has the pull-up resistors. */
#include "phiq_bare.h"

#define TWI(offset) REGISTER(0x40003000u + (offset))
#define GPIO(offset) REGISTER(0x50000000u + (offset))

enum { STARTRX = 0x000, STARTTX = 0x008, STOP = 0x014, RESUME = 0x020 };
enum { STOPPED = 0x104, RXDREADY = 0x108, TXDSENT = 0x11C, ERROR = 0x124, SHORTS = 0x200, ENABLE = 0x500 };
enum { PSELSCL = 0x508, PSELSDA = 0x50C, RXD = 0x518, TXD = 0x51C, FREQUENCY = 0x524, ADDRESS = 0x588, POWER = 0xFFC };
enum { SUSPEND_AFTER_BYTE = 1, STOP_AFTER_BYTE = 2 };
enum { OUTCLR = 0x50C, DIRSET = 0x518, DIRCLR = 0x51C, PIN_CNF = 0x700, SCL = 0, SDA = 30 };
enum { OPEN_DRAIN_INPUT = 6 << 8 };
enum { POLLS = 2500 }; /* about 2 ms, for a chip that stretches the clock */

/* Waits for at least this many microseconds, since each turn of the loop takes four cycles or more at 16 MHz. */
static void pause_us(uint32_t us)
{
    for (uint32_t turns = 4 * us; turns > 0; turns--) {
        __asm__ volatile("");
    }
}

/* Waits for an event, and clears it. False if a chip did not acknowledge, or if the bus is stuck. */
static bool await(uint32_t event)
{
    for (uint32_t left = POLLS; left > 0 && !TWI(ERROR); left--) {
        if (TWI(event)) {
            TWI(event) = 0;
            return !TWI(ERROR);
        }
    }
    return false;
}

static bool send(const uint8_t *out, uint8_t count)
{
    bool good = true;
    TWI(STARTTX) = 1;
    for (; good && count > 0; count--) {
        TWI(TXD) = *out++;
        good = await(TXDSENT);
    }
    return good;
}

/* The TWI is suspended after each byte, so that it can be told in time to stop after the last. */
static bool receive(uint8_t *in, uint8_t count)
{
    for (uint32_t task = STARTRX; count > 0; count--, task = RESUME) {
        TWI(SHORTS) = count > 1 ? SUSPEND_AFTER_BYTE : STOP_AFTER_BYTE;
        if (task == RESUME) {
            pause_us(20); /* Nordic's anomaly 56: the TWI locks up if it is resumed too soon */
        }
        TWI(task) = 1;
        if (!await(RXDREADY)) {
            return false;
        }
        *in++ = (uint8_t)TWI(RXD);
    }
    return true;
}

static void recover(void)
{
    TWI(ERROR) = 0;
    TWI(STOP) = 1;
    await(STOPPED);
    TWI(ENABLE) = 0;
    TWI(POWER) = 0; /* which ends the lock-up of anomaly 56, and clears every event */
    pause_us(5);
    TWI(POWER) = 1;
    /* A chip that was cut off within a byte holds SDA low until it has had up to nine more clock pulses. */
    GPIO(OUTCLR) = BIT(SCL);
    for (uint8_t edges = 0; edges < 18; edges++) {
        GPIO(edges % 2 == 0 ? DIRSET : DIRCLR) = BIT(SCL);
        pause_us(5);
    }
}

bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count)
{
    bool good;
    GPIO(PIN_CNF + 4u * SCL) = OPEN_DRAIN_INPUT;
    GPIO(PIN_CNF + 4u * SDA) = OPEN_DRAIN_INPUT;
    TWI(PSELSCL) = SCL;
    TWI(PSELSDA) = SDA;
    TWI(FREQUENCY) = UINT32_C(0x06680000);
    TWI(ENABLE) = 5;
    TWI(ADDRESS) = address;
    TWI(SHORTS) = 0;
    good = (out_count == 0 || send(out, out_count)) && receive(in, in_count);
    if (good && in_count == 0) {
        TWI(STOP) = 1;
    }
    good = good && await(STOPPED);
    if (!good) {
        recover();
    }
    TWI(ENABLE) = 0;
    return good;
}
