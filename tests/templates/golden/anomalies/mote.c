/* Made by phiq 0.1.0, optimized for speed. mote.h is the manual. */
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
static const uint16_t mote_thresholds[8] IN_FLASH = {
    214, 427, 586, 772, 454, 481, 524, 547
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[2] IN_FLASH = {
    4, 4
};

/* The symbol of each interval. */
static const uint8_t mote_symbols[10] IN_FLASH = {
    3, 0, 1, 2, 3, 3, 0, 1, 2, 3
};

/* The highest symbol in each channel's own table, or 0 if it has none. */
static const uint8_t mote_own[2] IN_FLASH = {
    3, 3
};

/* The tables' entries, end to end. */
static const uint8_t mote_entries[32] IN_FLASH = {
    126, 0, 36, 25, 20, 14, 0, 0, 0, 126, 16, 34, 127, 127, 127, 127, 75, 38, 31, 62, 0, 0, 0, 0, 46,
    48, 77, 43, 127, 127, 127, 127
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    const mote_code_t *threshold = mote_thresholds;
    const uint8_t *own = mote_symbols;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_code_t value = *codes++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left = (uint8_t)(left >> 1)) { /* a binary search */
            const uint8_t middle = (uint8_t)(passed + (left >> 1));
            if (value >= (uint16_t)READ16(threshold + middle)) {
                passed = (uint8_t)(middle + 1);
                left--;
            }
        }
        threshold += count;
        const uint8_t symbol = (uint8_t)READ8(own + passed);
        own += count + 1;
        *symbols++ = symbol;
    }
}

static void mote_add(mote_score_t *sum, const uint8_t *entry)
{
    for (uint8_t left = 4; left > 0; left--, sum++) {
        ADD(*sum, (uint8_t)READ8(entry++));
    }
}

static void mote_sums(const uint8_t symbols[MOTE_CHANNELS], mote_score_t *sums)
{
    sums[0] = -47;
    sums[1] = -50;
    sums[2] = -61;
    sums[3] = -63;
    const uint8_t *table = mote_entries;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t highest = (uint8_t)READ8(&mote_own[channel]);
        if (highest == 0) {
            continue;
        }
        const uint8_t *entry = table + symbols[channel] * 4u;
        table += highest * 4u + 4u;
        mote_add(sums, entry);
    }
}

/* A sample is only as strange as it is for the normal mode that suits it best. */
mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t sums[4], least;
    mote_sums(symbols, sums);
    least = sums[0];
    for (uint8_t k = 1; k < 4; k++) {
        if (sums[k] < least) {
            least = sums[k];
        }
    }
    return least;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    uint8_t symbols[MOTE_CHANNELS];
    mote_quantize(codes, symbols);
    return mote_score(symbols) > 0;
}
