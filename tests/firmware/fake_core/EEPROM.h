/* The STM32 core's EEPROM, on a chip that has a true one. */
#pragma once
#include "power.h"

#define E2END 1023
inline uint8_t eeprom_read_byte(uint32_t at) { return cells[at]; }
inline void eeprom_write_byte(uint32_t at, uint8_t byte) { change(at, 0); change(at, byte); }
