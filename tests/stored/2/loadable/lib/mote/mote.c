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

/* The built-in design. */
static const uint8_t mote_parameters[40] IN_FLASH = {
    12, 109, 81, 51, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 3, 2, 0, 1, 1, 57, 1, 0, 1, 1, 0, 1, 1, 1,
    0, 199, 57, 1, 1, 1, 190, 66, 0
};

/* What names each input's fit. */
static const uint32_t mote_keys[2] IN_FLASH = {
    384679475, 3741467849u
};

/* Each input's lowest code. */
static const uint16_t mote_lows[2] IN_FLASH = {
    0, 0
};

/* And its highest. */
static const uint16_t mote_highs[2] IN_FLASH = {
    65535, 65535
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

/* Places in a record, and then in the parameters. phiq's docs/protocol.md has both layouts. */
enum { GENERATION_AT = 1, HASH_AT = 5, BODY_AT = 25, CRC_AT = MOTE_RECORD_SIZE - 4, CODE_SIZE = sizeof(mote_code_t) };
enum { SCORE_SIZE_AT = 4, WIDTH_AT, RULE_AT, HIGHEST_AT = RULE_AT + 8, QUANTIZERS_AT = HIGHEST_AT + MOTE_CHANNELS };
enum { CAPACITY = 256, FINE = 16, UNMOVED = 0 /* the threshold of the code for no reading */ };
/* A record of version 1 has only the built-in design's thresholds. */
enum { VERSION_1_FALLING_AT = BODY_AT + 2 * CODE_SIZE, VERSION_1_CRC_AT = 32 };
#define IMAGE_HASH UINT32_C(0x1673f51c)
#define LARGEST_KNOT INT32_C(536870912)
#define GET32(at) ((int32_t)mote_get(read, slot, (uint16_t)(at), 4))
#define IS_SIZE(size) ((size) == 1 || (size) == 2 || (size) == 4)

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

/* With its sign extended. */
static uint32_t mote_number(const uint8_t *bytes, uint8_t size)
{
    uint32_t value = bytes[size - 1] & 0x80u ? UINT32_MAX : 0u;
    while (size > 0) {
        value = value << 8 | bytes[--size];
    }
    return value;
}

static uint8_t mote_built_in(uint8_t slot, uint16_t at)
{
    (void)slot;
    return at < sizeof mote_parameters ? (uint8_t)READ8(&mote_parameters[at]) : 0;
}

/* 0 unless each fit lies within the record, and has rising knots that cannot overflow. */
static uint16_t mote_fits_end(mote_reader_t read, uint8_t slot)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        uint8_t knots = read(slot, (uint16_t)(at + 4));
        int32_t before = -LARGEST_KNOT;
        at = (uint16_t)(at + 5);
        if (knots == 1 || at + 8u * knots > CRC_AT - 4) {
            return 0;
        }
        for (; knots > 0; knots--, at = (uint16_t)(at + 8)) {
            const int32_t x = GET32(at), y = GET32(at + 4);
            if (x <= before || x >= LARGEST_KNOT || y <= -LARGEST_KNOT || y >= LARGEST_KNOT) {
                return 0;
            }
            before = x;
        }
    }
    return at;
}

/* Whether the parameters that begin at `start` keep every later step within bounds. */
static uint8_t mote_is_design(mote_reader_t read, uint8_t slot, uint16_t start)
{
    const uint16_t end = (uint16_t)(start + CAPACITY < CRC_AT ? start + CAPACITY : CRC_AT);
    uint16_t at = (uint16_t)(start + QUANTIZERS_AT);
    if (at >= end) {
        return 0;
    }
    const uint8_t score_size = read(slot, (uint16_t)(start + SCORE_SIZE_AT)), width = read(slot, (uint16_t)(start + WIDTH_AT));
    if (!IS_SIZE(score_size) || width == 0) {
        return 0;
    }
    if (GET32(start + RULE_AT + 0) < 1 || GET32(start + RULE_AT + 0) > 32) {
        return 0;
    }
    if (GET32(start + RULE_AT + 4) < 0 || GET32(start + RULE_AT + 4) > 31) {
        return 0;
    }
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = read(slot, at), highest = read(slot, (uint16_t)(start + HIGHEST_AT + channel));
        at = (uint16_t)(at + 1 + count * (unsigned)CODE_SIZE);
        if (at + count + 1 >= end) {
            return 0;
        }
        for (int interval = 0; interval <= count; interval++) {
            if (read(slot, at++) > highest) {
                return 0;
            }
        }
    }
    while (read(slot, at) != 0) {
        const uint8_t size = read(slot, at++);
        uint8_t left = read(slot, at++);
        uint32_t bytes = (uint32_t)size * width;
        if (!IS_SIZE(size) || at + left >= end) {
            return 0;
        }
        for (; left > 0 && bytes < CAPACITY; left--) {
            const uint8_t channel = read(slot, at++);
            if (channel >= MOTE_CHANNELS) {
                return 0;
            }
            bytes *= read(slot, (uint16_t)(start + HIGHEST_AT + channel)) + 1u;
        }
        if (bytes >= (uint16_t)(end - at)) {
            return 0;
        }
        at = (uint16_t)(at + bytes);
    }
    return 1;
}

uint8_t mote_check(mote_reader_t read, uint8_t slot)
{
    const uint8_t version = read(slot, 0);
    const uint32_t hash = mote_get(read, slot, HASH_AT, 4);
    uint8_t whole;
    if (version == 1 && hash != MOTE_HASH) {
        return MOTE_RECORD_OTHER_DESIGN;
    }
    if (version == 1) {
        whole = mote_sealed(read, slot, VERSION_1_CRC_AT);
    } else if (version == 2) { /* of another image's record, only the fits count */
        const uint16_t end = mote_fits_end(read, slot);
        whole = end != 0 && mote_sealed(read, slot, end) &&
                (hash != IMAGE_HASH || (mote_sealed(read, slot, CRC_AT) && mote_is_design(read, slot, (uint16_t)(end + 4))));
    } else {
        return version == 0 || version == 0xFF ? MOTE_RECORD_BLANK : MOTE_RECORD_OTHER_VERSION;
    }
    return whole ? MOTE_RECORD_GOOD : MOTE_RECORD_DAMAGED;
}

static void mote_take(mote_state_t *state, mote_reader_t read, uint8_t slot, uint16_t start)
{
    for (uint16_t k = 0; k < CAPACITY; k++) {
        state->parameters[k] = start + k < CRC_AT ? read(slot, (uint16_t)(start + k)) : 0;
    }
    state->hash = mote_number(state->parameters, 4);
    for (uint8_t k = 0; k < 2; k++) {
        state->rule[k] = (int32_t)mote_number(state->parameters + RULE_AT + 4 * k, 4);
    }
    state->tables_at = QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->tables_at = (uint16_t)(state->tables_at + 2 + state->parameters[state->tables_at] * (CODE_SIZE + 1u));
        state->falling[channel] = 0;
    }
}

/* Where this input's first knot is, or 0 if it has none. Their count comes just before. */
static uint16_t mote_fit_at(mote_reader_t read, uint8_t slot, uint8_t channel)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        const uint8_t knots = read(slot, (uint16_t)(at + 4));
        if (mote_get(read, slot, at, 4) == (uint32_t)READ32(&mote_keys[channel])) {
            return (uint16_t)(knots ? at + 5 : 0);
        }
        at = (uint16_t)(at + 5 + 8u * knots);
    }
    return 0;
}

/* The unit's code, in steps of 1 / FINE, at the reading where the design goes up to `nominal`. */
static int64_t mote_fitted(mote_reader_t read, uint8_t slot, uint16_t at, int32_t nominal)
{
    const int32_t x = nominal * FINE - FINE / 2;
    for (uint8_t left = read(slot, (uint16_t)(at - 1)); left > 2 && x >= GET32(at + 8); left--) {
        at = (uint16_t)(at + 8);
    }
    return GET32(at + 4) + (int64_t)(x - GET32(at)) * (GET32(at + 12) - GET32(at + 4)) / (GET32(at + 8) - GET32(at));
}

/* Moves a channel's thresholds into the unit's codes, strictly rising. A falling sensor's change places. */
static void mote_place(mote_state_t *state, mote_reader_t read, uint8_t slot, uint8_t channel, uint8_t *thresholds)
{
    const int32_t low = (int32_t)(uint16_t)READ16(&mote_lows[channel]), high = (int32_t)(uint16_t)READ16(&mote_highs[channel]);
    const uint16_t at = mote_fit_at(read, slot, channel);
    const int count = thresholds[-1] - UNMOVED;
    int32_t before = low;
    if (at == 0) {
        return;
    }
    state->falling[channel] = GET32(at + 8u * read(slot, (uint16_t)(at - 1)) - 4) < GET32(at + 4);
    for (int k = 0; state->falling[channel] && k < count / 2 * CODE_SIZE; k++) {
        uint8_t *const other = thresholds + (count - 1 - k / CODE_SIZE) * CODE_SIZE + k % CODE_SIZE;
        const uint8_t byte = *other;
        *other = thresholds[k];
        thresholds[k] = byte;
    }
    for (int left = count; left > 0; left--) {
        const int32_t nominal = (int32_t)(mote_code_t)mote_number(thresholds, CODE_SIZE), most = high + 1 - left;
        const int64_t fine = mote_fitted(read, slot, at, nominal < low ? low : nominal > high ? high : nominal);
        const int32_t least = before < most ? before + 1 : most;
        before = fine < least * FINE ? least : fine >= most * FINE ? most : least + ((int32_t)fine - least * FINE) / FINE + 1;
        for (uint8_t byte = 0; byte < CODE_SIZE; byte++) {
            *thresholds++ = (uint8_t)((uint32_t)before >> 8 * byte);
        }
    }
}

int8_t mote_load(mote_state_t *state, mote_reader_t read)
{
    const uint8_t first = mote_check(read, 0) == MOTE_RECORD_GOOD;
    const uint8_t second = mote_check(read, 1) == MOTE_RECORD_GOOD;
    const uint8_t slot = second && (!first || mote_get(read, 1, GENERATION_AT, 4) > mote_get(read, 0, GENERATION_AT, 4));
    const uint8_t fitted = read(slot, 0) == 2;
    uint8_t *at = state->parameters + QUANTIZERS_AT;
    uint16_t from = BODY_AT;
    if (!first && !second) {
        return -1;
    }
    if (fitted && mote_get(read, slot, HASH_AT, 4) == IMAGE_HASH) {
        mote_take(state, read, slot, (uint16_t)(mote_fits_end(read, slot) + 4));
    } else {
        mote_take(state, mote_built_in, 0, 0);
    }
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = *at++;
        if (fitted) {
            mote_place(state, read, slot, channel, at);
        } else {
            for (int k = 0; k < count * CODE_SIZE; k++) {
                at[k] = read(slot, from++);
            }
            state->falling[channel] = read(slot, (uint16_t)(VERSION_1_FALLING_AT + channel));
        }
        at += count * (CODE_SIZE + 1) + 1;
    }
    return (int8_t)slot;
}

static void mote_quantize(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    const uint8_t *at = state->parameters + QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = *at++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, at += CODE_SIZE) {
            if (codes[channel] >= (mote_code_t)mote_number(at, CODE_SIZE)) {
                passed++;
            }
        }
        state->symbols[channel] = at[state->falling[channel] ? (uint8_t)(count - passed) : passed];
        at += count + 1;
    }
}

/* One column of the tables. It is summed unsigned, so that no record can make it overflow. */
static mote_score_t mote_sum(const mote_state_t *state, uint8_t column)
{
    const uint8_t *at = state->parameters + state->tables_at;
    const uint8_t width = state->parameters[WIDTH_AT];
    uint32_t total = 0;
    while (*at != 0) {
        const uint8_t size = *at++;
        unsigned index = 0, count = 1;
        for (uint8_t left = *at++; left > 0; left--, at++) {
            const unsigned levels = state->parameters[HIGHEST_AT + *at] + 1u;
            index = index * levels + state->symbols[*at];
            count *= levels;
        }
        total += mote_number(at + (index * width + column) * size, size);
        at += count * width * size;
    }
    return (mote_score_t)total;
}

/* An anomaly design has a column for each normal mode, and the least counts. */
static mote_score_t mote_score(const mote_state_t *state)
{
    mote_score_t least = mote_sum(state, 0);
    for (uint8_t column = 1; column < state->parameters[WIDTH_AT]; column++) {
        const mote_score_t sum = mote_sum(state, column);
        least = sum < least ? sum : least;
    }
    return least;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    mote_take(state, mote_built_in, 0, 0);
    state->score = 0;
    (void)seed;
    state->recent = 0;
    state->votes = 0;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_quantize(state, codes);
    state->score = mote_score(state);
    state->votes = (uint8_t)(state->votes + (state->score > 0) - ((state->recent >> state->rule[1] & 1u) != 0));
    state->recent = (uint32_t)(state->recent * 2u + (state->score > 0 ? 1u : 0u));
    return state->votes >= state->rule[0];
}
