/* Between samples, only RTC0 runs. The micro:bit has no slow crystal, so the RC oscillator clocks it, and the chip
 * trims that against the fast crystal about once a minute. */
#include "phiq_bare.h"

#define CLOCK(offset) REGISTER(0x40000000u + (offset))
#define UART(offset) REGISTER(0x40002000u + (offset))
#define TIMER(offset) REGISTER(0x40008000u + (offset))
#define RTC(offset) REGISTER(0x4000B000u + (offset))
#define NVIC_ICER REGISTER(0xE000E180u)
#define NVIC_ICPR REGISTER(0xE000E280u)

enum { START = 0x000, STOP = 0x004, STARTTX = 0x008, STOPTX = 0x00C, SHUTDOWN = 0x010, ENABLE = 0x500 };
enum { LFCLKSTART = 0x008, CAL = 0x010, HFCLKSTARTED = 0x100, LFCLKSTARTED = 0x104, DONE = 0x10C };
enum { COMPARE0 = 0x140, INTENSET = 0x304, COUNTER = 0x504, CC0 = 0x540, RTC_IRQ = 11 };
enum { SHORTEST_MS = 8, WAKING_MS = 2, TRIM_EVERY_MS = 60000, COUNTER_MASK = 0xFFFFFF };

/* Returns false if the RTC does not count, as on QEMU, which has none. Nothing would then end a sleep. */
static bool start_rtc(void)
{
    CLOCK(LFCLKSTART) = 1;
    phiq_bare_await(&CLOCK(LFCLKSTARTED), 1, 1);
    RTC(INTENSET) = BIT(16);
    RTC(START) = 1;
    return phiq_bare_await(&RTC(COUNTER), 2, 2);
}

static void await_rtc(void)
{
    __asm__ volatile("cpsid i" ::: "memory"); /* its interrupt ends the wait, and is never taken */
    NVIC_ISER(0) = BIT(RTC_IRQ);
    while (!RTC(COMPARE0)) {
        __asm__ volatile("wfi");
        NVIC_ICER = BIT(RTC_IRQ);
        __asm__ volatile("cpsie i\n\tisb\n\tcpsid i" ::: "memory"); /* but any other interrupt is served */
        NVIC_ISER(0) = BIT(RTC_IRQ);
    }
    NVIC_ICER = BIT(RTC_IRQ);
    RTC(COMPARE0) = 0;
    (void)RTC(COMPARE0); /* so that the event has gone before its interrupt is cleared */
    NVIC_ICPR = BIT(RTC_IRQ);
    __asm__ volatile("cpsie i" ::: "memory");
}

void phiq_port_sleep(uint16_t ms)
{
    static bool started, counts;
    static uint32_t since_trim_ms = TRIM_EVERY_MS, uncounted;
    uint32_t began;
    if (!started) {
        started = true;
        counts = start_rtc();
        return;
    }
    if (!counts || ms < SHORTEST_MS) {
        phiq_port_idle(ms);
        return;
    }
    if (since_trim_ms >= TRIM_EVERY_MS) {
        CLOCK(DONE) = 0;
        CLOCK(CAL) = 1;
        phiq_bare_await(&CLOCK(DONE), 1, 1);
        since_trim_ms = 0;
        return;
    }
    TIMER(SHUTDOWN) = 1; /* a timer that is only stopped keeps the fast clock on */
    began = RTC(COUNTER);
    RTC(CC0) = (began + (uint32_t)(ms - WAKING_MS) * 4096u / 125u) & COUNTER_MASK;
    RTC(COMPARE0) = 0; /* the counter may have passed the old value */
    (void)RTC(COMPARE0);
    NVIC_ICPR = BIT(RTC_IRQ);
    UART(STOP) = 1;
    UART(STOPTX) = 1;
    UART(ENABLE) = 0;
    CLOCK(STOP) = 1;

    await_rtc();

    CLOCK(HFCLKSTARTED) = 0;
    CLOCK(START) = 1;
    phiq_bare_await(&CLOCK(HFCLKSTARTED), 1, 1);
    UART(ENABLE) = 4;
    UART(STARTTX) = 1;
    UART(START) = 1;
    /* This counts 4096ths of a millisecond, and adds half a millisecond for the count that the timer lost. */
    uncounted += ((RTC(COUNTER) - began) & COUNTER_MASK) * 125u + 2048u;
    phiq_port_skip((uint16_t)(uncounted >> 12));
    since_trim_ms += uncounted >> 12;
    uncounted &= 4095u;
    TIMER(START) = 1;
}
