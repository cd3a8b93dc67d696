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

/* An axis is its kind, its channel and its count of segments. Each breakpoint then has its code, its entry, and the
 * slope up to the next in 65,536ths. A grid's axes have an offset into its entries and a reciprocal instead. */
static const uint8_t mote_maps[73] IN_FLASH = {
    0x01, 0x00, 0x03, /* a curve over ch0 */
    0xD4, 0xE4, 0xBA, 0xD5, 0xFE, 0x16, 0x06, 0xE9, 0xFF, /* 5886 at code -709172012 */
    0x19, 0x58, 0x6B, 0x56, 0x71, 0x0B, 0xCA, 0xA2, 0xFF, /* 2929 at code 1449875481 */
    0x4D, 0x58, 0x6B, 0x56, 0x82, 0xF8, 0xE0, 0x16, 0x00, /* -1918 at code 1449875533 */
    0x55, 0x58, 0x6B, 0x56, 0x39, 0xF9, /* -1735 at code 1449875541 */
    0x01, 0x01, 0x03, /* a curve over ch1 */
    0x81, 0xD5, 0x99, 0xC2, 0x3C, 0xE3, 0xBA, 0x09, 0x00, /* -7364 at code -1030105727 */
    0x43, 0x64, 0x64, 0xC6, 0x74, 0xEC, 0x37, 0x26, 0x00, /* -5004 at code -966499261 */
    0x80, 0x64, 0x64, 0xC6, 0x8F, 0xF5, 0x6A, 0x01, 0x00, /* -2673 at code -966499200 */
    0x78, 0xA4, 0xF0, 0x0F, 0x5F, 0xF6, /* -2465 at code 267428984 */
    0x00, /* the end */
};

enum { MAPS_END, CURVE, ROWS, COLUMNS };
enum { BASE_AT = 4, SLOPE_AT = BASE_AT + 2, SEGMENT_SIZE = SLOPE_AT + 3 };
#define BYTE(at) ((uint8_t)READ8(at))
#ifdef __AVR__
#define WORD(at) READ16(at)
#else
#define WORD(at) ((uint16_t)((at)[0] | (unsigned)(at)[1] << 8))
#endif
#define POINT(at) ((mote_code_t)(WORD(at) | (uint32_t)WORD((at) + 2) << 16))

/* Gives distance * (whole + part / 65,536), rounded. It wraps at 16 bits, and is right once added to an entry. */
#define TIMES(distance, whole, part) \
    (uint16_t)((unsigned)(distance) * (uint16_t)(whole) + (uint16_t)(((uint32_t)(distance) * (uint16_t)(part) + 0x8000u) >> 16))

static mote_estimate_t mote_interpolate(const mote_code_t codes[MOTE_CHANNELS], uint8_t *outside)
{
    const int16_t low = MOTE_ESTIMATE_MIN, high = MOTE_ESTIMATE_MAX;
    int16_t sum = 888;
    uint8_t kind, beyond = 0;
    const uint8_t *at = mote_maps;
    while ((kind = BYTE(at)) != MAPS_END) {
        const mote_code_t code = codes[BYTE(at + 1)];
        const uint8_t segments = BYTE(at + 2);
        const uint8_t *segment = at + 3;
        uint16_t rise = 0, base;
        mote_code_t start, end;
        at = segment + segments * (unsigned)SEGMENT_SIZE; /* the last breakpoint */
        end = POINT(at);
        if (code >= end) {
            segment = at;
            if (code > end) {
                beyond = 1;
            }
        } else {
            const uint8_t *const middle = segment + (uint8_t)(segments >> 1) * (unsigned)SEGMENT_SIZE;
            start = POINT(middle);
            if (code >= start) {
                segment = middle;
            } else {
                start = POINT(segment);
            }
            if (code < start) {
                beyond = 1;
            } else {
                uint32_t distance, width;
                while (code >= (end = POINT(segment + SEGMENT_SIZE))) {
                    segment += SEGMENT_SIZE;
                    start = end;
                }
                distance = (uint32_t)((uint32_t)code - (uint32_t)start);
                width = (uint32_t)((uint32_t)end - (uint32_t)start);
                if (width <= 256u) { /* a narrow segment's slope is stored 256 times smaller, to fit fewer bytes */
                    distance = (uint32_t)(distance << 8);
                }
                for (; width > 0xFFFFu; width >>= 1) {
                    distance >>= 1;
                }
                rise = TIMES((uint16_t)distance, (int8_t)BYTE(segment + SLOPE_AT + 2), WORD(segment + SLOPE_AT));
            }
        }
        base = WORD(segment + BASE_AT);
        at += SLOPE_AT;
        sum = (int16_t)(sum + (int16_t)(uint16_t)(base + rise));
    }
    if (outside) {
        *outside = beyond;
    }
    return (mote_estimate_t)(sum <= low ? low : sum >= high ? high : sum);
}

mote_estimate_t mote_estimate(const mote_code_t codes[MOTE_CHANNELS])
{
    return mote_interpolate(codes, 0);
}

uint8_t mote_outside(const mote_code_t codes[MOTE_CHANNELS])
{
    uint8_t outside;
    (void)mote_interpolate(codes, &outside);
    return outside;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    state->estimate = 0;
    state->outside = 0;
    state->level = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    state->estimate = mote_interpolate(codes, &state->outside);
    return state->level;
}
