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

/* Scores by the symbol of heat, then smoke. */
static const int8_t mote_table0[12] IN_FLASH = {
    -50, 66, 1, 84, -18, 34, -55, -27, 65, 56, -62, -84
};

/* Scores by the symbol of gas. */
static const int8_t mote_table1[4] IN_FLASH = {
    -39, 39, -21, 28
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

#define FIRST (-32768) /* no threshold is this low, so it marks the start of a channel */

typedef struct {
    mote_code_t from;
} interval_t;

static const interval_t mote_intervals[11] IN_FLASH = {
    /* heat */
    {FIRST}, {1281}, {1364},
    /* smoke */
    {FIRST}, {292}, {308}, {313},
    /* gas */
    {FIRST}, {-22}, {-19}, {6},
};

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code = 0;
    uint8_t *symbol = symbols;
    for (const interval_t *at = mote_intervals; at != mote_intervals + 11; at++) {
        const mote_code_t from = (int16_t)READ16(&at->from);
        if (from == FIRST) {
            code = *codes++;
            symbol = symbols++;
            *symbol = 0;
        } else if (code >= from) {
            ++*symbol;
        }
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = 1;
    ADD(score, (int8_t)READ8(&mote_table0[(uint8_t)(symbols[MOTE_CH_HEAT] * 4u + symbols[MOTE_CH_SMOKE])]));
    ADD(score, (int8_t)READ8(&mote_table1[symbols[MOTE_CH_GAS]]));
    return score;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    uint8_t symbols[MOTE_CHANNELS];
    mote_quantize(codes, symbols);
    return mote_score(symbols) > 0;
}
