/* Mbed's flash, in four sectors. */
#pragma once
#include "power.h"

namespace mbed {
struct FlashIAP {
    int init() { return 0; }
    uint32_t get_flash_start() { return CELLS_START; }
    uint32_t get_flash_size() { return CELLS_SIZE; }
    uint32_t get_sector_size(uint32_t) { return 256; }
    int erase(uint32_t at, uint32_t size) { for (uint32_t i = 0; i < size; i++) change((at - CELLS_START) / 256 * 256 + i, 0xFF); return 0; }
    int program(const void *from, uint32_t at, uint32_t size) { for (uint32_t i = 0; i < size; i++) change(at - CELLS_START + i, cells[at - CELLS_START + i] & ((const uint8_t *)from)[i]); return 0; }
};
}
