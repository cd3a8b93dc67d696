/* Made by phiq 0.1.0, optimized for size. mote.h is the manual. */
#include "mote.h"

#ifdef __AVR__ /* where a plain constant would be copied into RAM */
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ8(address) pgm_read_byte(address)
#define READ16(address) pgm_read_word(address)
#define READ32(address) pgm_read_dword(address)
#else
#define IN_FLASH
#define READ8(address) (*(address))
#define READ16(address) (*(address))
#define READ32(address) (*(address))
#endif

/* Each channel's thresholds in turn. */
static const int16_t mote_thresholds[6] IN_FLASH = {
    1484, 1539, 1593, 283, 299, 340
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[2] IN_FLASH = {
    3, 3
};

/* The highest symbol in each channel's own table, or 0 if it has none. */
static const uint8_t mote_own[2] IN_FLASH = {
    3, 3
};

/* The tables' entries, end to end. */
static const uint8_t mote_entries[8] IN_FLASH = {
    0, 62, 42, 102, 0, 75, 39, 124
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    const mote_code_t *threshold = mote_thresholds;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_code_t value = *codes++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, threshold++) {
            if (value >= (int16_t)READ16(threshold)) {
                passed++;
            }
        }
        const uint8_t symbol = passed;
        *symbols++ = symbol;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -102;
    const uint8_t *table = mote_entries;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t highest = (uint8_t)READ8(&mote_own[channel]);
        if (highest == 0) {
            continue;
        }
        const uint8_t *entry = table + symbols[channel];
        table += highest + 1;
        ADD(score, (uint8_t)READ8(entry));
    }
    return score;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    const uint8_t *table = mote_entries;
    mote_score_t score = -102;
    const mote_code_t *threshold = mote_thresholds;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_code_t value = *codes++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, threshold++) {
            if (value >= (int16_t)READ16(threshold)) {
                passed++;
            }
        }
        const uint8_t symbol = passed;
        ADD(score, (uint8_t)READ8(table + symbol));
        table += count + 1;
    }
    return score > 0;
}
