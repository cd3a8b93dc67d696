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
static const int16_t mote_thresholds[12] IN_FLASH = {
    -30082, -27837, -15087, -12594, 729, 8975, -21282, 237, 6988, 9791, 27049, 30849
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[3] IN_FLASH = {
    6, 1, 5
};

/* The highest symbol in each channel's own table, or 0 if it has none. */
static const uint8_t mote_own[3] IN_FLASH = {
    0, 1, 0
};

/* For each other table, a count of terms, and then a channel and a symbol for each, the fastest first. */
static const uint8_t mote_layout[14] IN_FLASH = {
    3, 2, 4, 0, 4, 0, 3, 3, 0, 5, 1, 1, 2, 1
};

/* The tables' entries, end to end. */
static const uint8_t mote_entries[32] IN_FLASH = {
    59, 6, 0, 0, 0, 190, 178, 210, 36, 17, 212, 0, 130, 15, 68, 117, 147, 131, 119, 141, 84, 65, 128, 0,
    52, 149, 120, 99, 0, 45, 12, 89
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
            if (value >= (int16_t)READ16(threshold + middle)) {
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
    sums[0] = -255;
    sums[1] = -331;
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
    const uint8_t *at = mote_layout;
    do {
        const uint8_t *entry = table;
        unsigned size = 2;
        unsigned stride = 0;
        uint8_t before = 255;
        uint8_t left = (uint8_t)READ8(at++);
        do {
            const uint8_t channel = (uint8_t)READ8(at++), symbol = symbols[channel];
            const uint8_t limit = (uint8_t)READ8(at++);
            if (channel != before) { /* the cuts of one channel share a stride */
                before = channel;
                stride = size;
            }
            if (symbol >= limit) {
                entry += stride;
            }
            size += stride;
        } while (--left > 0);
        table += size;
        mote_add(sums, entry);
    } while (at != mote_layout + 14);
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

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    for (uint8_t k = 0; k < MOTE_CLASSES; k++) {
        state->scores[k] = 0;
    }
    state->needed = 10u;
    state->vote = 0;
    state->decision = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_quantize(codes, state->symbols);
    mote_scores(state->symbols, state->scores);
    const uint8_t vote = mote_winner(state->scores);
    uint8_t change = vote != state->decision;
    if (vote != state->vote) {
        state->vote = vote;
        state->needed = vote ? 10u : 6u;
    }
    if (change) {
        uint16_t evidence = UINT16_MAX;
        for (uint8_t k = 0; k < MOTE_CLASSES; k++) {
            const uint16_t lead = (uint16_t)((uint16_t)state->scores[vote] - (uint16_t)state->scores[k]);
            if (k != vote && lead < evidence) {
                evidence = (uint16_t)(lead + (k > vote)); /* the lower class wins a tie, so it has a point in hand */
            }
        }
        change = evidence >= state->needed;
        state->needed = (uint16_t)(change ? 0 : state->needed - evidence);
    }
    if (change) {
        state->decision = vote;
    }
    return state->decision;
}
