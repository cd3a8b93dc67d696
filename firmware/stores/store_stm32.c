/* The slots are the last two pages of the STM32F100's flash, or the last two sectors of the STM32F405's. */
#include "phiq_bare.h"

#ifdef PHIQ_STM32F4
#define FLASH(offset) REGISTER(0x40023C00u + (offset))
#define SLOT(slot) (0x080C0000u + (slot) * 0x20000u)
#define BUSY BIT(16)
#define START BIT(16)
#define LOCK BIT(31)
#define WORDS BIT(9) /* PSIZE: 32 bits at a time, which needs a supply of 2.7 V */
#else
#define FLASH(offset) REGISTER(0x40022000u + (offset))
#define SLOT(slot) (0x0801F800u + (slot) * 0x400u)
#define BUSY BIT(0)
#define START BIT(6)
#define LOCK BIT(7)
#endif

enum { KEYR = 0x04, SR = 0x0C, CR = 0x10, AR = 0x14, PROGRAM = 1, ERASE = 2, FLAGS = 0xF6 };

static void finish(void)
{
    __asm__ volatile("dsb" ::: "memory"); /* so that the write has begun */
    while (FLASH(SR) & BUSY) {            /* a sector takes a second or two, for which the core stalls anyway */
    }
    FLASH(SR) = FLASH(SR) & FLAGS; /* a failure shows when the host reads the record back */
}

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    return (uint8_t)(REGISTER(SLOT(slot) + offset / 4u * 4u) >> offset % 4u * 8u);
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    if (FLASH(CR) & LOCK) {
        FLASH(KEYR) = UINT32_C(0x45670123);
        FLASH(KEYR) = UINT32_C(0xCDEF89AB);
    }
    finish();
    if (offset == 0) {
#ifdef PHIQ_STM32F4
        FLASH(CR) = WORDS | (10u + slot) << 3 | ERASE;
#else
        FLASH(CR) = ERASE;
        FLASH(AR) = SLOT(slot);
#endif
        FLASH(CR) |= START;
        finish();
    }
#ifdef PHIQ_STM32F4
    FLASH(0) &= ~BIT(10); /* the data cache, which DFU may leave on, would go on giving the old record */
    FLASH(CR) = WORDS | PROGRAM;
    REGISTER(SLOT(slot) + offset) = word[0] | (uint32_t)word[1] << 8 | (uint32_t)word[2] << 16 | (uint32_t)word[3] << 24;
    finish();
#else
    FLASH(CR) = PROGRAM;
    for (uint8_t i = 0; i < 4; i += 2) { /* the F100's flash takes 16 bits at a time */
        *(volatile uint16_t *)(SLOT(slot) + offset + i) = (uint16_t)(word[i] | word[i + 1] << 8);
        finish();
    }
#endif
    FLASH(CR) = LOCK;
}
