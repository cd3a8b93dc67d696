/* Any bytes as a record, with the CRCs and the image's hash put right so that only the loader's own checks stand
 * in the way. The state's parameters end it, so the sanitizer sees a read past them. */
#include "mote.c"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint8_t record[MOTE_RECORD_SIZE];
static unsigned long accepted;

static uint8_t read_record(uint8_t slot, uint16_t offset)
{
    return slot ? 0xFF : record[offset];
}

static void seal(unsigned end)
{
    static uint32_t table[256];
    uint32_t crc = 0xFFFFFFFF;
    for (unsigned byte = table[255] ? 256 : 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) {
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xEDB88320 : 0);
        }
    }
    for (unsigned at = 0; at < end; at++) {
        crc = crc >> 8 ^ table[(crc ^ record[at]) & 0xFF];
    }
    crc = ~crc;
    memcpy(record + end, &crc, 4);
}

static void report(void)
{
    fprintf(stderr, "accepted %lu\n", accepted);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    return atexit(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint32_t image = IMAGE;
    uint32_t luck = (uint32_t)size;
    unsigned end = BODY_AT + 1;
    mote_state_t state;
    memset(record, 0, sizeof record);
    memcpy(record, data, size < sizeof record ? size : sizeof record);
    memcpy(record + HASH_AT, &image, 4);
    for (unsigned left = record[BODY_AT]; left > 0 && end + 5 < sizeof record; left--) {
        end += 5 + 8 * record[end + 4];
    }
    if (end + 8 <= sizeof record) {
        seal(end);
    }
    seal(sizeof record - 4);
    mote_init(&state, 0);
    accepted += mote_load(&state, read_record) == 0;
    for (int step = 0; step < 40; step++) {
        mote_code_t codes[MOTE_CHANNELS];
        for (int channel = 0; channel < MOTE_CHANNELS; channel++) {
            luck = luck * 1664525u + 1013904223u;
            codes[channel] = (mote_code_t)(step == 0 ? 0u : step == 1 ? ~0u : luck >> (8 + step % 20));
        }
        (void)mote_step(&state, codes);
    }
    return 0;
}
