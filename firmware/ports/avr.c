/* The ATmega328P and its kin: USART0 is the serial line and Timer0 the clock. */
#include "phiq_port.h"

#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>

/* In double-speed mode the rate is F_CPU / (8 * (UBRR + 1)). At 16 MHz, 115200 baud comes out 2.1% fast,
 * as it does in the Uno's bootloader. */
#define DIVISOR ((F_CPU + 4UL * PHIQ_BAUD) / (8UL * PHIQ_BAUD))
#if DIVISOR < 1 || DIVISOR > 4096
#error "PHIQ_BAUD is out of reach at this F_CPU"
#elif F_CPU / (8 * DIVISOR) * 100 > PHIQ_BAUD * 103UL || F_CPU / (8 * DIVISOR) * 100 < PHIQ_BAUD * 97UL
#error "PHIQ_BAUD would be over 3% off at this F_CPU; choose another rate"
#endif

#if F_CPU <= 256 * 64000UL /* a millisecond must fit Timer0's 8 bits */
#define PRESCALE 64
#define CLOCK_SELECT (_BV(CS01) | _BV(CS00))
#else
#define PRESCALE 256
#define CLOCK_SELECT _BV(CS02)
#endif

#if PHIQ_RX_BUFFER & (PHIQ_RX_BUFFER - 1)
#error "PHIQ_RX_BUFFER must be a power of two"
#endif

#ifndef USART0_RX_vect /* a chip with one USART does not number it */
#define USART0_RX_vect USART_RX_vect
#endif

/* The USART holds two bytes, and more than that arrive while a reply goes out. */
static volatile uint8_t ring[PHIQ_RX_BUFFER];
static volatile uint16_t stored, taken, milliseconds;

ISR(USART0_RX_vect)
{
    const uint8_t byte = UDR0; /* reading it clears the interrupt, so read it even to drop it */
    const uint16_t at = stored;
    if (at - taken < PHIQ_RX_BUFFER) {
        ring[at % PHIQ_RX_BUFFER] = byte;
        stored = at + 1;
    }
}

ISR(TIMER0_COMPA_vect)
{
    milliseconds++;
}

void phiq_port_init(void)
{
    /* A watchdog reset, which is how some bootloaders leave, keeps the watchdog on while WDRF is set. */
    MCUSR = 0;
    wdt_disable();

    UCSR0A = _BV(U2X0);
    UBRR0 = DIVISOR - 1;
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UCSR0B = _BV(RXCIE0) | _BV(RXEN0) | _BV(TXEN0);

    TCCR0A = _BV(WGM01); /* clear on a match with OCR0A */
    TCCR0B = CLOCK_SELECT;
    OCR0A = F_CPU / PRESCALE / 1000 - 1;
    TIMSK0 = _BV(OCIE0A);

    SMCR = SLEEP_MODE_IDLE; /* any deeper sleep stops the USART's clock */
    sei();
}

int phiq_port_receive(void)
{
    int byte = -1;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        if (taken != stored) {
            byte = ring[taken++ % PHIQ_RX_BUFFER];
        }
    }
    return byte;
}

void phiq_port_send(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

uint16_t phiq_port_millis(void)
{
    uint16_t now = 0;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        now = milliseconds;
    }
    return now;
}

void phiq_port_idle(void)
{
    cli();
    if (taken == stored) {
        sleep_enable();
        sei(); /* takes effect after the next instruction, so no byte slips in before the sleep */
        sleep_cpu();
        sleep_disable();
    }
    sei();
}
