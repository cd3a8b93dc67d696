/* Counting cycles, where a chip can do it exactly. PHIQ_COUNTS_CYCLES says whether this one can. */
#ifndef PHIQ_CYCLES_H
#define PHIQ_CYCLES_H

#include <stdint.h>

#ifdef __AVR__
#include <avr/interrupt.h>
#include <avr/io.h>
#endif

#if defined(TCNT1H) && defined(TIFR1)
#define PHIQ_COUNTS_CYCLES

/* Returns the cycles that `work` takes plus a constant, or UINT16_MAX if too many to count. It uses Timer1. */
__attribute__((noinline)) static uint16_t phiq_cycles(void (*work)(void))
{
    const uint8_t status = SREG, mode = TCCR1A, clock = TCCR1B;
    uint16_t cycles;
    cli();
    TCCR1A = 0;
    TCCR1B = _BV(CS10);
    TCNT1 = 0;
    TIFR1 = _BV(TOV1);
    work();
    cycles = TCNT1;
    if (TIFR1 & _BV(TOV1)) {
        cycles = UINT16_MAX;
    }
    TCCR1B = clock;
    TCCR1A = mode;
    SREG = status;
    return cycles;
}
#endif

#endif
