/* Power-down between samples, woken by the watchdog. Its oscillator is 10% off or more, and moves with the supply
 * and the temperature, so it is timed against the crystal about once a minute. */
#include "phiq_node.h"

#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/delay.h>

enum { LONGEST = 9, SLOWEST_STEP_MS = 24 }; /* the watchdog waits for a step of about 16 ms, doubled up to 9 times */
#define TRIM_EVERY_US UINT32_C(60000000)

static volatile bool woken;

ISR(WDT_vect)
{
    woken = true;
}

#ifdef PHIQ_WAKES_ON_MOTION
/* In power-down, only a low level can wake every kind of AVR. The pin has no pull-up, which would feed a 3.3 V chip. */
#ifdef INT4
#define MOTION_VECTOR INT4_vect
#define MOTION_INTERRUPT _BV(INT4)
#define MOTION_PIN_IS_LOW bit_is_clear(PINE, 4)
#else
#define MOTION_VECTOR INT0_vect
#define MOTION_INTERRUPT _BV(INT0)
#define MOTION_PIN_IS_LOW bit_is_clear(PIND, 2)
#endif

static volatile bool signalled;

ISR(MOTION_VECTOR)
{
    EIMSK &= (uint8_t)~MOTION_INTERRUPT; /* or it would come again for as long as the pin is low */
    signalled = true;
}

void phiq_port_watch(bool on)
{
    EIMSK &= (uint8_t)~MOTION_INTERRUPT;
    signalled = false;
    if (on) {
        EIMSK |= MOTION_INTERRUPT;
    }
}

bool phiq_port_signalled(void)
{
    return signalled || MOTION_PIN_IS_LOW;
}
#else
static const bool signalled = false;
#endif

static void set_watchdog(uint8_t control)
{
    cli();
    wdt_reset();
    woken = false;
    /* The second write must come within four cycles of the first. */
    __asm__ volatile("sts %0, %1\n\tsts %0, %2"
                     :
                     : "n"(_SFR_MEM_ADDR(WDTCSR)), "r"((uint8_t)(_BV(WDCE) | _BV(WDE))), "r"(control));
    sei();
}

/* Motion ends a power-down too. Any other interrupt is served, and the chip goes back to sleep. */
static void await_watchdog(uint8_t mode, uint8_t doublings)
{
    set_watchdog((uint8_t)(_BV(WDIE) | (doublings & 7u) | (doublings & 8u ? _BV(WDP3) : 0)));
    SMCR = (uint8_t)(mode | _BV(SE));
    cli();
    while (!woken && !(signalled && mode == SLEEP_MODE_PWR_DOWN)) {
#ifdef BODS
        sleep_bod_disable();
#endif
        sei();
        sleep_cpu();
        cli();
    }
    SMCR = SLEEP_MODE_IDLE;
    set_watchdog(0);
}

void phiq_port_sleep(uint16_t ms)
{
    static uint32_t since_trim_us = TRIM_EVERY_US;
    static uint16_t step_us, uncounted_us;
    const uint8_t clock = TCCR0B, line = UCSR0B;
    uint8_t doublings = 0;
    uint32_t slept_us;
    if (since_trim_us >= TRIM_EVERY_US && ms > SLOWEST_STEP_MS) {
        const uint32_t began = phiq_port_micros();
        await_watchdog(SLEEP_MODE_IDLE, 0);
        step_us = (uint16_t)(phiq_port_micros() - began);
        since_trim_us = 0;
        return;
    }
    if (step_us == 0 || step_us > ms * UINT32_C(1000)) {
        phiq_port_idle(ms);
        return;
    }
    for (slept_us = step_us; doublings < LONGEST && 2 * slept_us <= ms * UINT32_C(1000); doublings++) {
        slept_us *= 2;
    }
    loop_until_bit_is_set(UCSR0A, UDRE0);
    _delay_us(11e6 / PHIQ_BAUD); /* for the last byte to leave */
    UCSR0B = _BV(TXEN0);
    TCCR0B = 0;
    await_watchdog(SLEEP_MODE_PWR_DOWN, doublings);
    since_trim_us += slept_us;
    slept_us += uncounted_us;
    uncounted_us = (uint16_t)(slept_us % 1000);
    phiq_port_skip((uint16_t)(slept_us / 1000));
    TCCR0B = clock;
    UCSR0B = line;
}
