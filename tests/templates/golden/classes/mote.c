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
static const uint16_t mote_thresholds[1] IN_FLASH = {
    293
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[1] IN_FLASH = {
    1
};

/* The highest symbol in each channel's own table, or 0 if it has none. */
static const uint8_t mote_own[1] IN_FLASH = {
    1
};

/* The tables' entries, end to end. */
static const uint8_t mote_entries[4] IN_FLASH = {
    0, 0, 110, 128
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    const mote_code_t *threshold = mote_thresholds;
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
        const uint8_t symbol = passed;
        *symbols++ = symbol;
    }
}

static void mote_add(mote_score_t *sum, const uint8_t *entry)
{
    for (uint8_t left = 2; left > 0; left--, sum++) {
        ADD(*sum, (uint8_t)READ8(entry++));
    }
}

static void mote_sums(const uint8_t symbols[MOTE_CHANNELS], mote_score_t *sums)
{
    sums[0] = -108;
    sums[1] = -125;
    const uint8_t *table = mote_entries;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t highest = (uint8_t)READ8(&mote_own[channel]);
        if (highest == 0) {
            continue;
        }
        const uint8_t *entry = table + symbols[channel] * 2u;
        table += highest * 2u + 2u;
        mote_add(sums, entry);
    }
}

void mote_scores(const uint8_t symbols[MOTE_CHANNELS], mote_score_t scores[MOTE_CLASSES])
{
    scores[0] = 0;
    mote_sums(symbols, scores + 1);
}

static uint8_t mote_winner(const mote_score_t scores[MOTE_CLASSES])
{
    uint8_t best = 0;
    mote_score_t top = scores[0];
    for (uint8_t k = 1; k < MOTE_CLASSES; k++) {
        if (scores[k] > top) {
            top = scores[k];
            best = k;
        }
    }
    return best;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    uint8_t symbols[MOTE_CHANNELS];
    mote_quantize(codes, symbols);
    mote_score_t scores[MOTE_CLASSES];
    mote_scores(symbols, scores);
    return mote_winner(scores);
}
