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

/* Scores by the symbol of heat. */
static const uint8_t mote_table0[4] IN_FLASH = {
    0, 62, 42, 102
};

/* Scores by the symbol of smoke. */
static const uint8_t mote_table1[4] IN_FLASH = {
    0, 75, 39, 124
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code;
    code = codes[MOTE_CH_HEAT];
    if (code < 1539) {
        if (code < 1484) {
            symbols[MOTE_CH_HEAT] = 0;
        } else {
            symbols[MOTE_CH_HEAT] = 1;
        }
    } else if (code < 1593) {
        symbols[MOTE_CH_HEAT] = 2;
    } else {
        symbols[MOTE_CH_HEAT] = 3;
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 299) {
        if (code < 283) {
            symbols[MOTE_CH_SMOKE] = 0;
        } else {
            symbols[MOTE_CH_SMOKE] = 1;
        }
    } else if (code < 340) {
        symbols[MOTE_CH_SMOKE] = 2;
    } else {
        symbols[MOTE_CH_SMOKE] = 3;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -102;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[MOTE_CH_HEAT]]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[MOTE_CH_SMOKE]]));
    return score;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->score = 0;
    state->needed = 41u;
    state->held = 0;
    state->decision = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_quantize(codes, state->symbols);
    state->score = mote_score(state->symbols);
    const uint8_t vote = state->score > 0;
    uint8_t change = vote != state->decision;
    if (change) {
        const uint8_t evidence = (uint8_t)(vote ? (uint8_t)state->score : 1u - (uint8_t)state->score);
        change = evidence >= state->needed;
        state->needed = (uint8_t)(change ? 0 : state->needed - evidence);
    }
    if (state->held) {
        state->held--;
        change = 0;
    }
    if (change) {
        state->decision = vote;
        state->held = 4u;
    }
    if (vote == state->decision) {
        state->needed = vote ? 151u : 41u;
    }
    return state->decision;
}
