/* The ATmega328P, 1281 and 2560: USART0 is the serial line and Timer0 the clock. */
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
#if PHIQ_RX_BUFFER <= 128
typedef uint8_t count_t;
#else
typedef uint16_t count_t;
#endif
static volatile count_t stored, taken;
static volatile uint16_t milliseconds;

ISR(USART0_RX_vect)
{
    const uint8_t byte = UDR0; /* reading it clears the interrupt, so read it even to drop it */
    const count_t at = stored;
    if ((count_t)(at - taken) < PHIQ_RX_BUFFER) {
        ring[at % PHIQ_RX_BUFFER] = byte;
        stored = (count_t)(at + 1);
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

    ACSR = _BV(ACD);        /* the comparator draws current even asleep */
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

void phiq_port_skip(uint16_t ms)
{
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        milliseconds += ms;
    }
}

uint32_t phiq_port_micros(void)
{
    /* Timer0's period in microseconds, and its tick in 64ths of a microsecond. */
    const uint16_t lap = (F_CPU / PRESCALE / 1000 * PRESCALE * 1000000ULL + F_CPU / 2) / F_CPU;
    const uint16_t step = PRESCALE * 64000000ULL / F_CPU;
    static uint32_t micros;
    uint16_t laps = 0;
    uint8_t steps = 0;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        laps = milliseconds;
        steps = TCNT0;
        if (bit_is_set(TIFR0, OCF0A)) { /* a period has ended, and its interrupt has yet to count it */
            laps++;
            steps = TCNT0;
        }
    }
    micros += (uint16_t)(laps * lap + (steps * step >> 6) - (uint16_t)micros);
    return micros;
}

void phiq_port_idle(uint16_t ms)
{
    (void)ms; /* the clock wakes it every millisecond */
    cli();
    if (taken == stored) {
        sleep_enable();
        sei(); /* takes effect after the next instruction, so no byte slips in before the sleep */
        sleep_cpu();
        sleep_disable();
    }
    sei();
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    ADMUX = (uint8_t)(_BV(REFS0) | (input & 7u));
#ifdef MUX5
    ADCSRB = input & 8u ? _BV(MUX5) : 0;
#endif
    /* Full resolution needs 50 to 200 kHz. The first conversion after enabling also gives the input time to settle. */
    ADCSRA = _BV(ADEN) | _BV(ADSC) | (F_CPU > 12800000UL ? 7 : F_CPU > 3200000UL ? 6 : 4);
    loop_until_bit_is_clear(ADCSRA, ADSC);
    *code = ADC;
    ADCSRA = 0;
    return true;
}

/* A pin is 16 times its port's place in ABCDEFGHJKL, plus its bit. Each port has PINx, DDRx and PORTx in a row. */
static volatile uint8_t *registers_of(uint8_t pin)
{
    const uint8_t port = pin >> 4;
    return &_SFR_MEM8(port < 7 ? 0x20u + 3u * port : 0x100u + 3u * (port - 7u));
}

void phiq_port_output(uint8_t pin, bool high)
{
    const uint8_t mask = (uint8_t)(1u << (pin & 7u));
    volatile uint8_t *const registers = registers_of(pin);
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        registers[2] = (uint8_t)(high ? registers[2] | mask : registers[2] & ~mask);
        registers[1] |= mask;
    }
}

uint8_t phiq_port_level(uint8_t pin)
{
    const uint8_t mask = (uint8_t)(1u << (pin & 7u));
    const volatile uint8_t *const registers = registers_of(pin);
    return (registers[1] & mask) ? (registers[2] & mask) != 0 : PHIQ_LEVEL_FLOATING;
}
