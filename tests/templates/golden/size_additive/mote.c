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

#define ADD(score, points) score = (mote_score_t)(score + (points))

#define FIRST (-32768) /* no threshold is this low, so it marks the start of a channel */

typedef struct {
    mote_code_t from;
    int8_t points;
} interval_t;

static const interval_t mote_intervals[8] IN_FLASH = {
    /* heat */
    {FIRST, -51}, {1484, 11}, {1539, -9}, {1593, 51},
    /* smoke */
    {FIRST, -62}, {283, 13}, {299, -23}, {340, 62},
};

void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS])
{
    mote_code_t code = 0;
    uint8_t *symbol = symbols;
    for (const interval_t *at = mote_intervals; at != mote_intervals + 8; at++) {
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
    mote_score_t score = 11;
    int wanted = -1; /* until the first channel, and once its interval is found */
    for (const interval_t *at = mote_intervals; at != mote_intervals + 8; at++) {
        if ((int16_t)READ16(&at->from) == FIRST) {
            wanted = *symbols++;
        }
        if (wanted-- == 0) {
            ADD(score, (int8_t)READ8(&at->points));
        }
    }
    return score;
}

uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS])
{
    mote_code_t code = 0;
    mote_score_t before = 0, score = 11;
    for (const interval_t *at = mote_intervals; at != mote_intervals + 8; at++) {
        const mote_code_t from = (int16_t)READ16(&at->from);
        if (from == FIRST) {
            code = *codes++;
            before = score;
        }
        if (code >= from) { /* so a channel's last such interval stands */
            score = (mote_score_t)(before + (int8_t)READ8(&at->points));
        }
    }
    return score > 0;
}
