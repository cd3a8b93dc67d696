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
static const uint8_t mote_table0[5] IN_FLASH = {
    0, 69, 43, 106, 50
};

/* Scores by the symbol of smoke. */
static const uint8_t mote_table1[5] IN_FLASH = {
    0, 78, 39, 124, 58
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code;
    code = codes[MOTE_CH_HEAT];
    if (code < 3) {
        if (code < 2) {
            if (code < 1) {
                symbols[MOTE_CH_HEAT] = 0;
            } else {
                symbols[MOTE_CH_HEAT] = 1;
            }
        } else {
            symbols[MOTE_CH_HEAT] = 2;
        }
    } else if (code < 4) {
        symbols[MOTE_CH_HEAT] = 3;
    } else {
        symbols[MOTE_CH_HEAT] = 4;
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 3) {
        if (code < 2) {
            if (code < 1) {
                symbols[MOTE_CH_SMOKE] = 0;
            } else {
                symbols[MOTE_CH_SMOKE] = 1;
            }
        } else {
            symbols[MOTE_CH_SMOKE] = 2;
        }
    } else if (code < 4) {
        symbols[MOTE_CH_SMOKE] = 3;
    } else {
        symbols[MOTE_CH_SMOKE] = 4;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -105;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[MOTE_CH_HEAT]]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[MOTE_CH_SMOKE]]));
    return score;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    mote_code_t code;
    mote_score_t score = 10;
    code = codes[MOTE_CH_HEAT];
    if (code < 3) {
        if (code < 2) {
            if (code < 1) {
                ADD(score, -53);
            } else {
                ADD(score, 16);
            }
        } else {
            ADD(score, -10);
        }
    } else if (code < 4) {
        ADD(score, 53);
    } else {
        ADD(score, -3);
    }
    code = codes[MOTE_CH_SMOKE];
    if (code < 3) {
        if (code < 2) {
            if (code < 1) {
                ADD(score, -62);
            } else {
                ADD(score, 16);
            }
        } else {
            ADD(score, -23);
        }
    } else if (code < 4) {
        ADD(score, 62);
    } else {
        ADD(score, -4);
    }
    return score > 0;
}
