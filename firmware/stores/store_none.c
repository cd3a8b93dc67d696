/* phiq has no store for this board, so each unit gets a build of its own. */
#include "phiq_port.h"

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    (void)slot;
    (void)offset;
    return 0xFF;
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    (void)slot;
    (void)offset;
    (void)word;
}
