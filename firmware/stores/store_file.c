/* The slots are interleaved, word by word, in the file that PHIQ_STORE names. */
#include "phiq_port.h"

#include <stdio.h>
#include <stdlib.h>

static FILE *open_at(uint8_t slot, uint16_t offset, const char *mode)
{
    const char *const path = getenv("PHIQ_STORE");
    FILE *const file = fopen(path ? path : "store.bin", mode);
    if (file) {
        fseek(file, offset / 4L * 8 + slot * 4 + offset % 4, SEEK_SET);
    }
    return file;
}

uint8_t phiq_store_read(uint8_t slot, uint16_t offset)
{
    FILE *const file = open_at(slot, offset, "rb");
    int byte = EOF;
    if (file) {
        byte = fgetc(file);
        fclose(file);
    }
    return byte == EOF ? 0xFF : (uint8_t)byte;
}

void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    FILE *file = open_at(slot, offset, "ab"); /* this creates the file, and truncates nothing */
    if (file) {
        fclose(file);
        file = open_at(slot, offset, "r+b");
    }
    if (file) {
        fwrite(word, 1, 4, file);
        fclose(file);
    }
}
