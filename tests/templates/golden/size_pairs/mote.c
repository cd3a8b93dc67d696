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

/* Each channel's thresholds in turn. */
static const int16_t mote_thresholds[8] IN_FLASH = {
    1281, 1364, 292, 308, 313, -22, -19, 6
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[3] IN_FLASH = {
    2, 3, 3
};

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
    const mote_code_t *threshold = mote_thresholds;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_code_t value = *codes++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, threshold++) {
            if (value >= (int16_t)READ16(threshold)) {
                passed++;
            }
        }
        const uint8_t symbol = passed;
        *symbols++ = symbol;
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
    uint8_t symbols[MOTE_CHANNELS];
    mote_quantize(codes, symbols);
    return mote_score(symbols) > 0;
}
