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

/* The design's own thresholds. */
static const int16_t mote_nominal[4] IN_FLASH = {
    1593, 283, 299, 344
};

/* How many each channel has. */
static const uint8_t mote_counts[2] IN_FLASH = {
    1, 3
};

/* Each interval's symbol. */
static const uint8_t mote_symbols[6] IN_FLASH = {
    0, 1, 0, 1, 2, 3
};

/* Scores by the symbol of heat. */
static const int8_t mote_table0[2] IN_FLASH = {
    -45, 45
};

/* Scores by the symbol of smoke. */
static const int8_t mote_table1[4] IN_FLASH = {
    -66, 27, -21, 66
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

enum { VERSION = 1, GENERATION_AT = 1, HASH_AT = 5, THRESHOLDS_AT = 25, CRC_AT = MOTE_RECORD_SIZE - 4 };

static uint32_t mote_get(mote_reader_t read, uint8_t slot, uint16_t at, uint8_t size)
{
    uint32_t value = 0;
    while (size > 0) {
        value = value << 8 | read(slot, (uint16_t)(at + --size));
    }
    return value;
}

/* Whether the bytes before `end` are followed by their CRC-32. */
static uint8_t mote_sealed(mote_reader_t read, uint8_t slot, uint16_t end)
{
    uint32_t crc = UINT32_C(0xFFFFFFFF);
    for (uint16_t at = 0; at < end; at++) {
        crc ^= read(slot, at);
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1u) ? UINT32_C(0xEDB88320) : 0u);
        }
    }
    return ~crc == mote_get(read, slot, end, 4);
}

uint8_t mote_check(mote_reader_t read, uint8_t slot)
{
    const uint8_t version = read(slot, 0);
    if (version != VERSION) {
        return version == 0 || version == 0xFF ? MOTE_RECORD_BLANK : MOTE_RECORD_OTHER_VERSION;
    }
    if (mote_get(read, slot, HASH_AT, 4) != MOTE_HASH) {
        return MOTE_RECORD_OTHER_DESIGN;
    }
    return mote_sealed(read, slot, CRC_AT) ? MOTE_RECORD_GOOD : MOTE_RECORD_DAMAGED;
}

int8_t mote_load(mote_state_t *state, mote_reader_t read)
{
    const uint8_t first = mote_check(read, 0) == MOTE_RECORD_GOOD;
    const uint8_t second = mote_check(read, 1) == MOTE_RECORD_GOOD;
    const uint8_t slot = second && (!first || mote_get(read, 1, GENERATION_AT, 4) > mote_get(read, 0, GENERATION_AT, 4));
    uint16_t at = THRESHOLDS_AT;
    if (!first && !second) {
        return -1;
    }
    for (uint16_t k = 0; k < 4; k++, at = (uint16_t)(at + sizeof(mote_code_t))) {
        state->thresholds[k] = (mote_code_t)mote_get(read, slot, at, sizeof(mote_code_t));
    }
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->falling[channel] = read(slot, at++);
    }
    return (int8_t)slot;
}

static void mote_quantize(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS], uint8_t intervals[MOTE_CHANNELS])
{
    const mote_code_t *threshold = state->thresholds;
    const uint8_t *own = mote_symbols;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--) {
            if (codes[channel] >= *threshold++) {
                passed++;
            }
        }
        intervals[channel] = state->falling[channel] ? (uint8_t)(count - passed) : passed;
        state->symbols[channel] = (uint8_t)READ8(own + intervals[channel]);
        own += count + 1;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = 66;
    ADD(score, (int8_t)READ8(&mote_table0[symbols[MOTE_CH_HEAT]]));
    ADD(score, (int8_t)READ8(&mote_table1[symbols[MOTE_CH_SMOKE]]));
    return score;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
        state->falling[channel] = 0;
    }
    for (uint16_t k = 0; k < 4; k++) {
        state->thresholds[k] = (int16_t)READ16(&mote_nominal[k]);
    }
    state->score = 0;
    (void)seed;
    state->recent = 0;
    state->votes = 0;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    uint8_t intervals[MOTE_CHANNELS];
    mote_quantize(state, codes, intervals);
    state->score = mote_score(state->symbols);
    state->votes = (uint8_t)(state->votes + (state->score > 0) - ((state->recent >> 2 & 1u) != 0));
    state->recent = (uint8_t)(state->recent * 2u + (state->score > 0 ? 1u : 0u));
    return state->votes >= 2;
}
