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

/* Scores by the symbol of heat. */
static const uint8_t mote_ceiling_table0[5] IN_FLASH = {
    0, 70, 131, 240, 111
};

/* Scores by the symbol of smoke. */
static const uint8_t mote_ceiling_table1[5] IN_FLASH = {
    0, 71, 153, 254, 117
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
    178, 232, 318
};

#define ADD(score, points) score = (mote_ceiling_score_t)(score + (points))

void mote_ceiling_quantize(const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS], uint8_t symbols[MOTE_CEILING_CHANNELS])
{
    mote_ceiling_code_t code;
    code = codes[MOTE_CEILING_CH_HEAT];
    if (code < 530) {
        if (code < 509) {
            if (code < 491) {
                symbols[MOTE_CEILING_CH_HEAT] = 0;
            } else {
                symbols[MOTE_CEILING_CH_HEAT] = 1;
            }
        } else {
            symbols[MOTE_CEILING_CH_HEAT] = 2;
        }
    } else if (code < 65535) {
        symbols[MOTE_CEILING_CH_HEAT] = 3;
    } else {
        symbols[MOTE_CEILING_CH_HEAT] = 4;
    }
    code = codes[MOTE_CEILING_CH_SMOKE];
    if (code < 358) {
        if (code < 310) {
            if (code < 273) {
                symbols[MOTE_CEILING_CH_SMOKE] = 0;
            } else {
                symbols[MOTE_CEILING_CH_SMOKE] = 1;
            }
        } else {
            symbols[MOTE_CEILING_CH_SMOKE] = 2;
        }
    } else if (code < 65535) {
        symbols[MOTE_CEILING_CH_SMOKE] = 3;
    } else {
        symbols[MOTE_CEILING_CH_SMOKE] = 4;
    }
}

mote_ceiling_score_t mote_ceiling_score(const uint8_t symbols[MOTE_CEILING_CHANNELS])
{
    mote_ceiling_score_t score = 0;
    ADD(score, (uint8_t)READ8(&mote_ceiling_table0[symbols[MOTE_CEILING_CH_HEAT]]));
    ADD(score, (uint8_t)READ8(&mote_ceiling_table1[symbols[MOTE_CEILING_CH_SMOKE]]));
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
    state->packet[0] = 184; /* the design's tag */
    state->packet[1] = 132;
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
    for (uint8_t channel = 0; channel < MOTE_CEILING_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->sequence = state->bits = 0;
    state->count = state->held_over = 0;
    state->score = 0;
    state->level = state->sent = 0;
    (void)seed;
}

uint8_t mote_ceiling_step(mote_ceiling_state_t *state, const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS])
{
    if (state->held_over) {
        mote_ceiling_append(state);
        state->held_over = 0;
    }
    mote_ceiling_quantize(codes, state->symbols);
    state->score = mote_ceiling_score(state->symbols);
    state->level = 0;
    while (state->level < 3 && state->score >= (int16_t)READ16(&mote_ceiling_levels[state->level])) {
        state->level++;
    }
    state->sent = state->level;
    if (state->symbols[MOTE_CEILING_CH_HEAT] == 4 &&
        state->symbols[MOTE_CEILING_CH_SMOKE] == 4) {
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
