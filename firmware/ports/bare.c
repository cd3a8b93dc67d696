#include "phiq_bare.h"

#include <stddef.h>

#if PHIQ_RX_BUFFER & (PHIQ_RX_BUFFER - 1)
#error "PHIQ_RX_BUFFER must be a power of two"
#endif

extern uint8_t phiq_data[], phiq_data_image[], phiq_data_size[], phiq_bss[], phiq_bss_size[];
int main(void);

/* The compiler may call these two by itself. Without volatile, it would turn each loop into a call to itself. */
__attribute__((weak, used)) void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        ((volatile uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
    return to;
}

__attribute__((weak, used)) void *memset(void *to, int value, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        ((volatile uint8_t *)to)[i] = (uint8_t)value;
    }
    return to;
}

__attribute__((used)) void phiq_start(void)
{
    memcpy(phiq_data, phiq_data_image, (size_t)phiq_data_size);
    memset(phiq_bss, 0, (size_t)phiq_bss_size);
    main();
}

static volatile uint8_t ring[PHIQ_RX_BUFFER];
static volatile uint32_t stored, taken;

void phiq_bare_store(uint8_t byte)
{
    if (stored - taken < PHIQ_RX_BUFFER) {
        ring[stored % PHIQ_RX_BUFFER] = byte;
        stored++;
    }
}

bool phiq_bare_waiting(void)
{
    return taken != stored;
}

int phiq_port_receive(void)
{
    int byte = -1;
    if (phiq_bare_waiting()) {
        byte = ring[taken % PHIQ_RX_BUFFER];
        taken++;
    }
    return byte;
}

bool phiq_bare_await(const volatile uint32_t *status, uint32_t mask, uint32_t value)
{
    for (uint32_t tries = 0; tries < 50000; tries++) { /* some tens of milliseconds */
        if ((*status & mask) == value) {
            return true;
        }
    }
    return false;
}

#ifdef __arm__
void phiq_bare_restart(void)
{
    REGISTER(0xE000ED0Cu) = UINT32_C(0x05FA0004); /* AIRCR: its key, and SYSRESETREQ */
    for (;;) {
    }
}

void phiq_port_idle(uint16_t ms)
{
    (void)ms; /* the clock wakes it every millisecond */
    __asm__ volatile("cpsid i" ::: "memory");
    if (!phiq_bare_waiting()) {
        __asm__ volatile("wfi"); /* a masked interrupt still ends it */
    }
    __asm__ volatile("cpsie i" ::: "memory");
}
#endif
