/* The nRF51822 of the micro:bit v1, on its 16 MHz crystal. UART0 goes to the USB interface, and TIMER0 is the clock. */
#include "phiq_bare.h"

#define CLOCK(offset) REGISTER(0x40000000u + (offset))
#define UART(offset) REGISTER(0x40002000u + (offset))
#define ADC(offset) REGISTER(0x40007000u + (offset))
#define TIMER(offset) REGISTER(0x40008000u + (offset))
#define TIMER1(offset) REGISTER(0x40009000u + (offset))
#define GPIO(offset) REGISTER(0x50000000u + (offset))

enum { START = 0x000, CAPTURE0 = 0x040, SHORTS = 0x200, INTENSET = 0x304, ENABLE = 0x500, HFCLKSTARTED = 0x100 };
enum { STARTTX = 0x008, RXDRDY = 0x108, TXDRDY = 0x11C, PSELTXD = 0x50C, PSELRXD = 0x514, RXD = 0x518, TXD = 0x51C };
enum { BAUDRATE = 0x524, COMPARE0 = 0x140, PRESCALER = 0x510, CC0 = 0x540, END = 0x100, CONFIG = 0x504, RESULT = 0x508 };
enum { OUT = 0x504, OUTSET = 0x508, OUTCLR = 0x50C, DIR = 0x514, DIRSET = 0x518, PIN_CNF = 0x700 };
enum { UART_IRQ = 2, TIMER_IRQ = 8, TX_PIN = 24, RX_PIN = 25 };

static volatile uint16_t milliseconds;

static void on_receive(void)
{
    while (UART(RXDRDY)) {
        UART(RXDRDY) = 0; /* first, for reading RXD brings on the next byte's event */
        phiq_bare_store((uint8_t)UART(RXD));
    }
}

static void on_tick(void)
{
    if (TIMER(COMPARE0)) { /* the clearing is slow, and may let the interrupt come twice */
        TIMER(COMPARE0) = 0;
        milliseconds++;
    }
}

VECTORS = {
    [RESET_VECTOR] = phiq_start,
    [NMI_VECTOR] = phiq_bare_restart,
    [FAULT_VECTOR] = phiq_bare_restart,
    [IRQ(UART_IRQ)] = on_receive,
    [IRQ(TIMER_IRQ)] = on_tick,
};

void phiq_port_init(void)
{
    CLOCK(START) = 1; /* the internal oscillator is too loose for a UART */
    phiq_bare_await(&CLOCK(HFCLKSTARTED), 1, 1);

    phiq_port_output(TX_PIN, true);
    GPIO(PIN_CNF + 4u * RX_PIN) = 3u << 2; /* an input, connected and pulled up */
    UART(PSELTXD) = TX_PIN;
    UART(PSELRXD) = RX_PIN;
    /* The rate as a fraction of 16 MHz, of which the top 20 bits count. */
    UART(BAUDRATE) = (uint32_t)((((uint64_t)PHIQ_BAUD << 20) + 8000000u) / 16000000u) << 12;
    UART(ENABLE) = 4;
    UART(INTENSET) = BIT(2);
    UART(STARTTX) = 1;
    UART(START) = 1;

    TIMER(PRESCALER) = 4; /* 1 MHz */
    TIMER(CC0) = 1000;
    TIMER(SHORTS) = 1; /* clear on the match */
    TIMER(INTENSET) = BIT(16);
    TIMER(START) = 1;
    NVIC_ISER(0) = BIT(UART_IRQ) | BIT(TIMER_IRQ);
}

void phiq_port_send(uint8_t byte)
{
    UART(TXDRDY) = 0;
    UART(TXD) = byte;
    while (!UART(TXDRDY)) {
    }
}

uint16_t phiq_port_millis(void)
{
    return milliseconds;
}

void phiq_port_skip(uint16_t ms)
{
    milliseconds = (uint16_t)(milliseconds + ms); /* the timer is stopped */
}

uint32_t phiq_port_micros(void)
{
    static uint32_t micros;
    static bool started;
    if (!started) { /* TIMER1 runs free, at 1 MHz and 16 bits */
        TIMER1(PRESCALER) = 4;
        TIMER1(START) = 1;
        started = true;
    }
    TIMER1(CAPTURE0) = 1;
    micros += (uint16_t)(TIMER1(CC0) - micros);
    return micros;
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    bool finished;
    ADC(CONFIG) = 2u | 2u << 2 | 3u << 5 | BIT(8u + input); /* 10 bits; a third of the input against a third of VDD */
    ADC(ENABLE) = 1;
    ADC(END) = 0;
    ADC(START) = 1;
    finished = phiq_bare_await(&ADC(END), 1, 1);
    *code = (uint16_t)ADC(RESULT);
    ADC(ENABLE) = 0;
    return finished;
}

void phiq_port_output(uint8_t pin, bool high)
{
    GPIO(high ? OUTSET : OUTCLR) = BIT(pin);
    GPIO(DIRSET) = BIT(pin);
}

uint8_t phiq_port_level(uint8_t pin)
{
    return (GPIO(DIR) & BIT(pin % 32u)) ? (GPIO(OUT) & BIT(pin % 32u)) != 0 : PHIQ_LEVEL_FLOATING;
}
