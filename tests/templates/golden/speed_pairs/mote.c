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

/* Scores by the symbol of heat, then smoke. */
static const uint8_t mote_table0[12] IN_FLASH = {
    34, 150, 85, 168, 66, 118, 29, 57, 149, 140, 22, 0
};

/* Scores by the symbol of gas. */
static const uint8_t mote_table1[4] IN_FLASH = {
    0, 78, 18, 67
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code;
    code = codes[MOTE_CH_HEAT];
    if (code < 1364) {
        if (code < 1281) {
            symbols[MOTE_CH_HEAT] = 0;
        } else {
            symbols[MOTE_CH_HEAT] = 1;
        }
    } else {
        symbols[MOTE_CH_HEAT] = 2;
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 308) {
        if (code < 292) {
            symbols[MOTE_CH_SMOKE] = 0;
        } else {
            symbols[MOTE_CH_SMOKE] = 1;
        }
    } else if (code < 313) {
        symbols[MOTE_CH_SMOKE] = 2;
    } else {
        symbols[MOTE_CH_SMOKE] = 3;
    }
    code = codes[MOTE_CH_GAS];
    if (code < -19) {
        if (code < -22) {
            symbols[MOTE_CH_GAS] = 0;
        } else {
            symbols[MOTE_CH_GAS] = 1;
        }
    } else if (code < 6) {
        symbols[MOTE_CH_GAS] = 2;
    } else {
        symbols[MOTE_CH_GAS] = 3;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -122;
    ADD(score, (uint8_t)READ8(&mote_table0[(uint8_t)(symbols[MOTE_CH_HEAT] * 4u + symbols[MOTE_CH_SMOKE])]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[MOTE_CH_GAS]]));
    return score;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    mote_code_t code;
    mote_score_t score = -83;
    uint8_t z0;
    uint8_t z1;
    code = codes[MOTE_CH_HEAT];
    if (code < 1364) {
        if (code < 1281) {
            z0 = 0;
        } else {
            z0 = 1;
        }
    } else {
        z0 = 2;
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 308) {
        if (code < 292) {
            z1 = 0;
        } else {
            z1 = 1;
        }
    } else if (code < 313) {
        z1 = 2;
    } else {
        z1 = 3;
    }
    ADD(score, (uint8_t)READ8(&mote_table0[(uint8_t)(z0 * 4u + z1)]));
    code = codes[MOTE_CH_GAS];
    if (code < -19) {
        if (code < -22) {
            ADD(score, -39);
        } else {
            ADD(score, 39);
        }
    } else if (code < 6) {
        ADD(score, -21);
    } else {
        ADD(score, 28);
    }
    return score > 0;
}
