/* The slots are the last two pages of the nRF51822's flash. */
#include "phiq_bare.h"

#define NVMC(offset) REGISTER(0x4001E000u + (offset))
#define PAGE(slot) (0x3F800u + (slot) * 1024u)

enum { READY = 0x400, CONFIG = 0x504, ERASEPAGE = 0x508, READING = 0, WRITING = 1, ERASING = 2 };

static void set_mode(uint32_t mode)
{
    phiq_bare_await(&NVMC(READY), 1, 1);
    NVMC(CONFIG) = mode;
}

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    return (uint8_t)(REGISTER(PAGE(slot) + offset / 4u * 4u) >> offset % 4u * 8u);
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    if (offset == 0) {
        set_mode(ERASING);
        NVMC(ERASEPAGE) = PAGE(slot);
    }
    set_mode(WRITING);
    REGISTER(PAGE(slot) + offset) = word[0] | (uint32_t)word[1] << 8 | (uint32_t)word[2] << 16 | (uint32_t)word[3] << 24;
    set_mode(READING);
}
