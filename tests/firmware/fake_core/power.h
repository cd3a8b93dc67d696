/* Memory that outlasts a power cut. It is at a 32-bit address, and ignores every change after `changes_left` more. */
#pragma once
#include <stdint.h>
#include <sys/mman.h>

enum { CELLS_START = 0x10000000, CELLS_SIZE = 1024 };
inline uint8_t *const cells = (uint8_t *)mmap((void *)CELLS_START, CELLS_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
inline long changes_left;
inline void change(uint32_t at, uint8_t byte) { if (changes_left-- > 0) cells[at] = byte; }
