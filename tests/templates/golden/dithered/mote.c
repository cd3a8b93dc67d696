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

/* Scores by the symbol of smoke. */
static const uint8_t mote_table0[2] IN_FLASH = {
    0, 209
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

static void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code;
    code = codes[MOTE_CH_SMOKE];
    if (code < 337) {
        symbols[MOTE_CH_SMOKE] = 0;
    } else {
        symbols[MOTE_CH_SMOKE] = 1;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -208;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[MOTE_CH_SMOKE]]));
    return score;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->score = 0;
    state->random = seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_quantize(codes, state->symbols);
    state->random = state->random * UINT32_C(1664525) + UINT32_C(1013904223);
    if ((uint16_t)(state->random >> 16) < 32768u && codes[MOTE_CH_SMOKE] >= 283 && codes[MOTE_CH_SMOKE] < 337) {
        state->symbols[MOTE_CH_SMOKE] = 1;
    }
    state->score = mote_score(state->symbols);
    return state->score > 0;
}
