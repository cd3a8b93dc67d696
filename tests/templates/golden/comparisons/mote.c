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

/* Scores by the symbol of ch1. */
static const uint8_t mote_table0[2] IN_FLASH = {
    68, 0
};

/* Scores by the symbol of ch2. */
static const uint8_t mote_table1[6] IN_FLASH = {
    0, 163, 121, 188, 84, 110
};

/* Scores by the symbol of ch1 (from 1), then ch0 (from 3, 5). */
static const uint8_t mote_table2[6] IN_FLASH = {
    17, 215, 0, 133, 15, 71
};

/* Scores by the symbol of ch1 (from 1), then ch0 (from 5, 6). */
static const uint8_t mote_table3[6] IN_FLASH = {
    21, 158, 109, 154, 0, 78
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code;
    code = codes[MOTE_CH_CH0];
    if (code < -12594) {
        if (code < -27837) {
            if (code < -30082) {
                symbols[MOTE_CH_CH0] = 0;
            } else {
                symbols[MOTE_CH_CH0] = 1;
            }
        } else if (code < -15087) {
            symbols[MOTE_CH_CH0] = 2;
        } else {
            symbols[MOTE_CH_CH0] = 3;
        }
    } else if (code < 8975) {
        if (code < 729) {
            symbols[MOTE_CH_CH0] = 4;
        } else {
            symbols[MOTE_CH_CH0] = 5;
        }
    } else {
        symbols[MOTE_CH_CH0] = 6;
    }
    code = codes[MOTE_CH_CH1];
    if (code < -21282) {
        symbols[MOTE_CH_CH1] = 0;
    } else {
        symbols[MOTE_CH_CH1] = 1;
    }
    code = codes[MOTE_CH_CH2];
    if (code < 9791) {
        if (code < 6988) {
            if (code < 237) {
                symbols[MOTE_CH_CH2] = 0;
            } else {
                symbols[MOTE_CH_CH2] = 1;
            }
        } else {
            symbols[MOTE_CH_CH2] = 2;
        }
    } else if (code < 30849) {
        if (code < 27049) {
            symbols[MOTE_CH_CH2] = 3;
        } else {
            symbols[MOTE_CH_CH2] = 4;
        }
    } else {
        symbols[MOTE_CH_CH2] = 5;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -344;
    uint8_t index;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[MOTE_CH_CH1]]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[MOTE_CH_CH2]]));
    index = 0;
    if (symbols[MOTE_CH_CH1] >= 1) index = (uint8_t)(index + 3);
    if (symbols[MOTE_CH_CH0] >= 3) index = (uint8_t)(index + 1);
    if (symbols[MOTE_CH_CH0] >= 5) index = (uint8_t)(index + 1);
    ADD(score, (uint8_t)READ8(&mote_table2[index]));
    index = 0;
    if (symbols[MOTE_CH_CH1] >= 1) index = (uint8_t)(index + 3);
    if (symbols[MOTE_CH_CH0] >= 5) index = (uint8_t)(index + 1);
    if (symbols[MOTE_CH_CH0] >= 6) index = (uint8_t)(index + 1);
    ADD(score, (uint8_t)READ8(&mote_table3[index]));
    return score;
}

/* Adds `stride` to the byte `index` if a bit is set. On AVR, the compiler's own code is longer and slower. */
#if defined(__GNUC__) && defined(__AVR__)
#define ADD_IF(index, stride, bits, bit) __asm__("sbrc %1, %2\n\tsubi %0, %3" : "+d"(index) : "r"(bits), "I"(bit), "M"(256 - stride))
#define KEEP_IN_Y_OR_Z(pointer) __asm__("" : "+b"(pointer)) /* the third pointer, X, cannot add an offset */
#else
#define ADD_IF(index, stride, bits, bit) index = (uint8_t)(bits >> bit & 1 ? index + stride : index)
#define KEEP_IN_Y_OR_Z(pointer) (void)(pointer)
#endif

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    KEEP_IN_Y_OR_Z(codes);
    mote_code_t code;
    mote_score_t score = -261;
    uint8_t bits0;
    uint8_t bits1;
    uint8_t points;
    uint8_t index;
    code = codes[MOTE_CH_CH0];
    if (code < 729) {
        if (code < -15087) {
            bits0 = 0x00;
        } else {
            bits0 = 0x01;
        }
    } else if (code < 8975) {
        bits0 = 0x03;
    } else {
        bits0 = 0x07;
    }
    code = codes[MOTE_CH_CH1];
    if (code < -21282) {
        bits1 = 0x00; points = 68;
    } else {
        bits1 = 0x01; points = 0;
    }
    ADD(score, points);
    code = codes[MOTE_CH_CH2];
    if (code < 9791) {
        if (code < 6988) {
            if (code < 237) {
                ADD(score, -83);
            } else {
                ADD(score, 80);
            }
        } else {
            ADD(score, 38);
        }
    } else if (code < 30849) {
        if (code < 27049) {
            ADD(score, 105);
        } else {
            ADD(score, 1);
        }
    } else {
        ADD(score, 27);
    }
    index = 0;
    ADD_IF(index, 3, bits1, 0);
    ADD_IF(index, 1, bits0, 0);
    ADD_IF(index, 1, bits0, 1);
    ADD(score, (uint8_t)READ8(&mote_table2[index]));
    index = 0;
    ADD_IF(index, 3, bits1, 0);
    ADD_IF(index, 1, bits0, 1);
    ADD_IF(index, 1, bits0, 2);
    ADD(score, (uint8_t)READ8(&mote_table3[index]));
    return score > 0;
}
