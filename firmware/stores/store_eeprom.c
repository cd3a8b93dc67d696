/* The slots are at the start and the middle of an AVR's EEPROM. What a record does not fill is yours,
 * except that a locked unit keeps its key in the last 32 bytes of each half. */
#include "phiq_port.h"

#include <avr/eeprom.h>

static uint8_t *place(uint8_t slot, uint16_t offset)
{
    return (uint8_t *)(slot * (E2END / 2u + 1u) + offset);
}

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    return eeprom_read_byte(place(slot, offset));
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    for (uint8_t i = 0; i < 4; i++) {
        eeprom_update_byte(place(slot, offset) + i, word[i]);
    }
}
