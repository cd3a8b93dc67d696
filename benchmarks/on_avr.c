/* Reads rows of 16-bit codes from USART0, and answers each with DECIDE's decision and cycles. */
#include "phiq_cycles.h"

uint8_t DECIDE(const void *codes);

static uint8_t codes[2 * CHANNELS], decision;

static void work(void)
{
    decision = DECIDE(codes);
}

static void send(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

int main(void)
{
    UCSR0B = _BV(RXEN0) | _BV(TXEN0);
    send(0);
    for (;;) {
        uint16_t cycles;
        for (uint8_t i = 0; i < sizeof codes; i++) {
            loop_until_bit_is_set(UCSR0A, RXC0);
            codes[i] = UDR0;
        }
        cycles = phiq_cycles(work);
        send(decision);
        send((uint8_t)cycles);
        send((uint8_t)(cycles >> 8));
    }
}
