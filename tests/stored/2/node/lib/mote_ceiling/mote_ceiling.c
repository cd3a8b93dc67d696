/* Made by phiq 0.1.0, optimized for speed. mote_ceiling.h is the manual. */
#include "mote_ceiling.h"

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

/* Each feature's in turn. */
static const uint16_t mote_ceiling_thresholds[8] IN_FLASH = {
    1058, 1076, 1089, 65535, 1048, 1063, 1087, 65535
};

/* How many each feature has. */
static const uint8_t mote_ceiling_counts[2] IN_FLASH = {
    4, 4
};

/* Scores by the symbol of heat: mean. */
static const int8_t mote_ceiling_table0[5] IN_FLASH = {
    -127, -9, 9, 127, 0
};

/* Scores by the symbol of smoke: mean. */
static const int8_t mote_ceiling_table1[5] IN_FLASH = {
    -96, 11, -1, 96, 2
};

/* Bits in a packet. */
static const uint8_t mote_ceiling_widths[1] IN_FLASH = {
    2
};

/* The symbol for no reading. */
static const uint8_t mote_ceiling_missing[1] IN_FLASH = {
    4
};

/* The score at which each next symbol starts. */
static const int16_t mote_ceiling_levels[3] IN_FLASH = {
    127, 203, 319
};

#define SIGN(x) ((uint8_t)((uint16_t)(x) >> 8)) /* of a difference of bytes: 255 if it is negative, else 0 */
#ifdef __GNUC__ /* or every sample would save the registers that only some need */
#define APART __attribute__((noinline))
#else
#define APART
#endif
#if defined(__GNUC__) && defined(__AVR__) /* hints that save a fifth of the cycles, and change no result */
#define KEEP_IN_Y_OR_Z(pointer) __asm__("" : "+b"(pointer))
#define FREE_REGISTERS __asm__ volatile("" ::: "memory")
#else
#define KEEP_IN_Y_OR_Z(pointer) (void)(pointer)
#define FREE_REGISTERS
#endif

#define ADD(score, points) score = (mote_ceiling_score_t)(score + (points))

/* Adds a sample to an open window. 1 if that was its last. */
static uint8_t mote_ceiling_take(mote_ceiling_window_t *w, const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS])
{
    KEEP_IN_Y_OR_Z(w);
    const uint8_t count = w->count;
    w->count = (uint8_t)(count + 1u);
    const uint8_t level0 = (uint8_t)(codes[MOTE_CEILING_CH_HEAT] <= 379 ? 0 : codes[MOTE_CEILING_CH_HEAT] >= 634 ? 255 : (uint8_t)(uint16_t)((uint16_t)codes[MOTE_CEILING_CH_HEAT] - 379u));
    w->sum1 = (uint16_t)(w->sum1 + level0);
    const uint8_t level2 = (uint8_t)(codes[MOTE_CEILING_CH_SMOKE] <= 183 ? 0 : codes[MOTE_CEILING_CH_SMOKE] >= 438 ? 255 : (uint8_t)(uint16_t)((uint16_t)codes[MOTE_CEILING_CH_SMOKE] - 183u));
    w->sum3 = (uint16_t)(w->sum3 + level2);
    return count == 7u;
}

static void mote_ceiling_clear(mote_ceiling_window_t *w)
{
    for (volatile uint8_t *byte = (uint8_t *)w; byte != (uint8_t *)(w + 1); byte++) { /* so that it needs no memset */
        *byte = 0;
    }
}

void mote_ceiling_quantize(const mote_ceiling_value_t values[MOTE_CEILING_FEATURES], uint8_t symbols[MOTE_CEILING_FEATURES])
{
    const mote_ceiling_value_t *thresholds = mote_ceiling_thresholds;
    for (uint8_t feature = 0; feature < MOTE_CEILING_FEATURES; feature++) {
        const uint8_t count = (uint8_t)READ8(&mote_ceiling_counts[feature]);
        const mote_ceiling_value_t value = *values++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0;) {
            const uint8_t half = left >> 1;
            if (value >= (uint16_t)READ16(thresholds + (uint8_t)(passed + half))) {
                passed = (uint8_t)(passed + half + 1);
                left--;
            }
            left >>= 1;
        }
        *symbols++ = passed;
        thresholds += count;
    }
}

mote_ceiling_score_t mote_ceiling_score(const uint8_t symbols[MOTE_CEILING_FEATURES])
{
    mote_ceiling_score_t score = 223;
    ADD(score, (int8_t)READ8(&mote_ceiling_table0[symbols[0]]));
    ADD(score, (int8_t)READ8(&mote_ceiling_table1[symbols[1]]));
    return score;
}

/* A packet is its header and then bits, lowest first: the age, a flag for each failed sensor, and the samples. */
enum { HEAD = 6, AGE = 8 * HEAD, FAILED = AGE + 1, BATCH = 3 };

static void mote_ceiling_put(mote_ceiling_state_t *state, uint8_t value, uint8_t width)
{
    for (; width > 0; width--, value >>= 1, state->bits++) {
        if (value & 1u) {
            uint8_t *const byte = &state->packet[state->bits / 8];
            *byte = (uint8_t)(*byte | (1u << (state->bits % 8)));
        }
    }
}

static void mote_ceiling_append(mote_ceiling_state_t *state)
{
    if (state->count++ == 0) {
        for (uint8_t i = 0; i < MOTE_CEILING_PACKET_SIZE; i++) {
            state->packet[i] = 0;
        }
        state->bits = FAILED;
        for (uint8_t channel = 0; channel < 1; channel++) {
            mote_ceiling_put(state, state->sent == (uint8_t)READ8(&mote_ceiling_missing[channel]), 1);
        }
    }
    for (uint8_t channel = 0; channel < 1; channel++) {
        const uint8_t symbol = state->sent == (uint8_t)READ8(&mote_ceiling_missing[channel]) ? 0 : state->sent;
        mote_ceiling_put(state, symbol, (uint8_t)READ8(&mote_ceiling_widths[channel]));
    }
}

static uint8_t mote_ceiling_close(mote_ceiling_state_t *state)
{
    state->packet[0] = 102; /* the design's tag */
    state->packet[1] = 150;
    state->packet[2] = 0; /* this node */
    state->packet[3] = (uint8_t)state->sequence;
    state->packet[4] = (uint8_t)(state->sequence >> 8);
    state->packet[5] = state->count;
    state->packet[HEAD] = (uint8_t)(state->packet[HEAD] | state->held_over);
    state->sequence++;
    state->count = 0;
    return (uint8_t)((state->bits + 7) / 8);
}

void mote_ceiling_init(mote_ceiling_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CEILING_FEATURES; channel++) {
        state->symbols[channel] = 0;
        state->values[channel] = 0;
    }
    state->sequence = state->bits = 0;
    state->count = state->held_over = 0;
    state->score = 0;
    state->level = state->sent = 0;
    (void)seed;
    state->fresh = 0;
    state->latest = 0;
    for (uint8_t k = 0; k < 1; k++) {
        mote_ceiling_clear(&state->windows[k]);
    }
}

uint8_t mote_ceiling_step_values(mote_ceiling_state_t *state)
{
    if (state->held_over) {
        mote_ceiling_append(state);
        state->held_over = 0;
    }
    mote_ceiling_quantize(state->values, state->symbols);
    state->score = mote_ceiling_score(state->symbols);
    state->level = 0;
    while (state->level < 3 && state->score >= (int16_t)READ16(&mote_ceiling_levels[state->level])) {
        state->level++;
    }
    state->sent = state->level;
    if (state->symbols[0] == 4 &&
        state->symbols[1] == 4) {
        state->sent = 4;
    }
    /* A packet says once which sensors have failed, so a change ends it, and this sample starts the next. */
    for (uint8_t channel = 0; channel < 1 && state->count > 0; channel++) {
        const unsigned at = FAILED + (unsigned)channel;
        const uint8_t failed = state->sent == (uint8_t)READ8(&mote_ceiling_missing[channel]);
        if (failed != ((state->packet[at / 8] >> (at % 8)) & 1)) {
            state->held_over = 1;
            return mote_ceiling_close(state);
        }
    }
    mote_ceiling_append(state);
    return state->count == BATCH ? mote_ceiling_close(state) : 0;
}

APART static uint8_t mote_ceiling_finish(mote_ceiling_state_t *state, mote_ceiling_window_t *w)
{
    KEEP_IN_Y_OR_Z(w);
    state->values[0] = (mote_ceiling_value_t)(w->sum1); /* heat: mean */
    state->values[1] = (mote_ceiling_value_t)(w->sum3); /* smoke: mean */
    for (uint8_t feature = 0; w->incomplete && feature < MOTE_CEILING_FEATURES; feature++) {
        state->values[feature] = 65535u;
    }
    mote_ceiling_clear(w);
    state->fresh = 1;
    state->latest = mote_ceiling_step_values(state);
    return state->latest;
}

uint8_t mote_ceiling_step(mote_ceiling_state_t *state, const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS])
{
    state->fresh = 0;
    state->latest = 0;
    const uint8_t latest = state->latest;
    return mote_ceiling_take(state->windows, codes) ? mote_ceiling_finish(state, state->windows) : latest;
}

uint8_t mote_ceiling_skip(mote_ceiling_state_t *state)
{
    mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS];
    for (uint8_t channel = 0; channel < MOTE_CEILING_CHANNELS; channel++) {
        ((volatile mote_ceiling_code_t *)codes)[channel] = 0; /* so that it needs no memset */
    }
    for (uint8_t k = 0; k < 1; k++) {
        state->windows[k].incomplete = 1;
    }
    return mote_ceiling_step(state, codes);
}
