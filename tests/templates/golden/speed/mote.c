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

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    mote_code_t code;
    mote_score_t score = 11;
    code = codes[MOTE_CH_HEAT];
    if (code < 1539) {
        if (code < 1484) {
            ADD(score, -51);
        } else {
            ADD(score, 11);
        }
    } else if (code < 1593) {
        ADD(score, -9);
    } else {
        ADD(score, 51);
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 299) {
        if (code < 283) {
            ADD(score, -62);
        } else {
            ADD(score, 13);
        }
    } else if (code < 340) {
        ADD(score, -23);
    } else {
        ADD(score, 62);
    }
    return score > 0;
}
