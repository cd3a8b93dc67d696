/* What the 32-bit ports share. They need no vendor header and no C library. */
#ifndef PHIQ_BARE_H
#define PHIQ_BARE_H

#include "phiq_port.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BIT(place) (UINT32_C(1) << (place))

/* Sets up memory and runs main. */
void phiq_start(void);

/* The receive interrupt stores each byte with this. */
void phiq_bare_store(uint8_t byte);
bool phiq_bare_waiting(void);

/* Waits for these bits to have this value. It gives up, so that a dead peripheral cannot hang the node. */
bool phiq_bare_await(const volatile uint32_t *status, uint32_t mask, uint32_t value);

#ifdef __arm__
#define VECTORS __attribute__((section(".start"), used)) static void (*const vectors[])(void)
#define IRQ(number) (15 + (number)) /* the linker script puts the stack pointer before the table */
#define NVIC_ISER(number) REGISTER(0xE000E100u + (number) / 32u * 4u)
enum { RESET_VECTOR, NMI_VECTOR, FAULT_VECTOR, SYSTICK_VECTOR = 14 };

/* Handles a fault by resetting the chip, since a node in the field is better restarted than hung. */
void phiq_bare_restart(void);
#endif

#endif
