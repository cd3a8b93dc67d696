/* The FE310 of the HiFive1, on its 16 MHz crystal. UART0 goes to the USB interface, and mtime is the clock. */
#include "phiq_bare.h"

#define CLINT(offset) REGISTER(0x02000000u + (offset))
#define PLIC(offset) REGISTER(0x0C000000u + (offset))
#define PRCI(offset) REGISTER(0x10008000u + (offset))
#define GPIO(offset) REGISTER(0x10012000u + (offset))
#define UART(offset) REGISTER(0x10013000u + (offset))
#define SET_CSR(name, bits) __asm__ volatile("csrs " name ", %0" : : "r"(bits) : "memory")
#define CLEAR_CSR(name, bits) __asm__ volatile("csrc " name ", %0" : : "r"(bits) : "memory")

enum { MTIMECMP = 0x4000, MTIME = 0xBFF8, ENABLES = 0x2000, THRESHOLD = 0x200000, CLAIM = 0x200004, UART_SOURCE = 3 };
enum { HFROSC = 0x00, HFXOSC = 0x04, PLLCFG = 0x08, PLLDIV = 0x0C };
enum { OUTPUT_EN = 0x08, OUTPUT_VAL = 0x0C, IOF_EN = 0x38, IOF_SEL = 0x3C };
enum { TXDATA = 0x00, RXDATA = 0x04, TXCTRL = 0x08, RXCTRL = 0x0C, IE = 0x10, DIV = 0x18 };
enum { INTERRUPTS = 1 << 3, TIMER_INTERRUPT = 1 << 7, EXTERNAL_INTERRUPT = 1 << 11 };

__asm__(".pushsection .start, \"ax\"\n"
        ".global phiq_reset\n"
        "phiq_reset: csrci mstatus, 8\n"
        "    la sp, phiq_stack\n"
        "    j phiq_start\n"
        ".popsection");

__attribute__((interrupt, aligned(4))) static void on_trap(void)
{
    int32_t cause;
    uint32_t source, data;
    __asm__ volatile("csrr %0, mcause" : "=r"(cause));
    if (cause >= 0) { /* a fault: a node in the field is better restarted than hung */
        __asm__ volatile("j phiq_reset");
    }
    source = PLIC(CLAIM);
    while (!((data = UART(RXDATA)) & BIT(31))) {
        phiq_bare_store((uint8_t)data);
    }
    PLIC(CLAIM) = source;
}

static void use_crystal(void)
{
    PRCI(HFROSC) |= BIT(30); /* the core runs on this while the PLL changes */
    phiq_bare_await(&PRCI(HFROSC), BIT(31), BIT(31));
    PRCI(PLLCFG) &= ~BIT(16);
    PRCI(HFXOSC) = BIT(30);
    phiq_bare_await(&PRCI(HFXOSC), BIT(31), BIT(31));
    PRCI(PLLCFG) |= BIT(17) | BIT(18); /* from the crystal, bypassed */
    PRCI(PLLDIV) = BIT(8);             /* and undivided */
    PRCI(PLLCFG) |= BIT(16);
}

void phiq_port_init(void)
{
    use_crystal();
    UART(DIV) = (16000000 + PHIQ_BAUD / 2) / PHIQ_BAUD - 1;
    UART(TXCTRL) = 1;
    UART(RXCTRL) = 1;
    UART(IE) = BIT(1); /* whenever a byte waits */
    GPIO(IOF_SEL) &= ~(BIT(16) | BIT(17));
    GPIO(IOF_EN) |= BIT(16) | BIT(17);

    PLIC(4 * UART_SOURCE) = 1; /* none of these four has a value from reset */
    PLIC(ENABLES) = BIT(UART_SOURCE);
    PLIC(ENABLES + 4) = 0;
    PLIC(THRESHOLD) = 0;
    __asm__ volatile("csrw mtvec, %0" : : "r"(on_trap));
    __asm__ volatile("csrw mie, %0" : : "r"(EXTERNAL_INTERRUPT));
    SET_CSR("mstatus", INTERRUPTS);
}

void phiq_port_send(uint8_t byte)
{
    while (UART(TXDATA) & BIT(31)) {
    }
    UART(TXDATA) = byte;
}

uint16_t phiq_port_millis(void)
{
    return (uint16_t)(CLINT(MTIME) * 125u >> 12); /* mtime counts at 32,768 Hz */
}

uint32_t phiq_port_micros(void)
{
    static uint64_t ticks;
    ticks += CLINT(MTIME) - (uint32_t)ticks;
    return (uint32_t)(ticks * 15625u >> 9);
}

void phiq_port_idle(uint16_t ms)
{
    const uint32_t high = CLINT(MTIME + 4), low = CLINT(MTIME); /* a carry between these only wakes it early */
    const uint32_t until = low + ms * 32u;
    CLEAR_CSR("mstatus", INTERRUPTS);
    CLINT(MTIMECMP + 4) = high + (until < low);
    CLINT(MTIMECMP) = until;
    SET_CSR("mie", TIMER_INTERRUPT);
    if (!phiq_bare_waiting()) {
        __asm__ volatile("wfi"); /* a masked interrupt still ends it */
    }
    CLEAR_CSR("mie", TIMER_INTERRUPT);
    SET_CSR("mstatus", INTERRUPTS);
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    (void)input;
    *code = 0;
    return false; /* the chip has none */
}

void phiq_port_output(uint8_t pin, bool high)
{
    GPIO(OUTPUT_VAL) = high ? GPIO(OUTPUT_VAL) | BIT(pin) : GPIO(OUTPUT_VAL) & ~BIT(pin);
    GPIO(IOF_EN) &= ~BIT(pin);
    GPIO(OUTPUT_EN) |= BIT(pin);
}

uint8_t phiq_port_level(uint8_t pin)
{
    return (GPIO(OUTPUT_EN) & BIT(pin % 32u)) ? (GPIO(OUTPUT_VAL) & BIT(pin % 32u)) != 0 : PHIQ_LEVEL_FLOATING;
}
