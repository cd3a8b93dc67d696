/* Reads rows of codes from USART0, and answers each with DECIDE's decision and cycles. */
#include <avr/interrupt.h>

uint8_t DECIDE(const void *codes);

static uint8_t codes[BYTES];
static volatile uint16_t overflows;

ISR(TIMER1_OVF_vect)
{
    overflows++;
}

static void send(uint8_t byte)
{
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

int main(void)
{
    UCSR0B = _BV(RXEN0) | _BV(TXEN0);
    TIMSK1 = _BV(TOIE1);
    TCCR1B = _BV(CS10);
    send(0);
    for (;;) {
        for (uint8_t i = 0; i < sizeof codes; i++) {
            loop_until_bit_is_set(UCSR0A, RXC0);
            codes[i] = UDR0;
        }
        TCNT1 = 0;
        TIFR1 = _BV(TOV1); /* an overflow from the wait must not be served during the count */
        overflows = 0;
        sei();
        const uint8_t decision = DECIDE(codes);
        cli();
        const uint16_t low = TCNT1;
        const uint32_t cycles = (uint32_t)overflows << 16 | low;
        send(decision);
        for (uint8_t shift = 0; shift < 32; shift += 8) {
            send((uint8_t)(cycles >> shift));
        }
    }
}
