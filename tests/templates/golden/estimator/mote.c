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
static const uint8_t mote_maps[136] IN_FLASH = {
    0x01, 0x02, 0x02, /* a curve over ch2 */
    0x13, 0x05, 0x03, 0x0B, 0x7F, 0xDC, 0xFF, /* 2819 at code 1299 */
    0xD3, 0x61, 0x26, 0xFE, 0x00, 0x00, 0x00, /* -474 at code 25043 */
    0xD4, 0x61, 0x60, 0x00, /* 96 at code 25044 */
    0x25, 0xFB, /* -1243 with no reading */
    0x02, 0x01, 0x04, /* a grid's rows, by ch1 */
    0x0E, 0x07, 0x00, 0x00, 0x83, 0x50, 0x01, /* at code 1806 */
    0x6E, 0x68, 0x08, 0x00, 0x00, 0x00, 0x00, /* at code 26734 */
    0x6F, 0x68, 0x10, 0x00, 0x88, 0x87, 0x07, /* at code 26735 */
    0x80, 0x68, 0x18, 0x00, 0x46, 0xD9, 0x03, /* at code 26752 */
    0xC2, 0x89, 0x20, 0x00, /* at code 35266 */
    0x28, 0x00, /* with no reading */
    0x03, 0x00, 0x02, /* its columns, by ch0 */
    0xCC, 0x3F, 0x00, 0x00, 0x3B, 0x3F, 0x02, /* at code 16332 */
    0xC3, 0x78, 0x02, 0x00, 0x77, 0xAC, 0x00, /* at code 30915 */
    0x81, 0x79, 0x04, 0x00, /* at code 31105 */
    0x06, 0x00, /* with no reading */
    0x08, 0x00, 0x30, 0x00, /* 6 rows of 4 entries */
    0xC7, 0x02, 0xA2, 0xF5, 0x1F, 0x09, 0x12, 0xFB, /* 711 -2654 2335 -1262 */
    0x42, 0x1B, 0x2E, 0xFD, 0xDF, 0x11, 0x7F, 0x0B, /* 6978 -722 4575 2943 */
    0x5D, 0x0F, 0x80, 0xEF, 0x3E, 0xF5, 0x0A, 0xFB, /* 3933 -4224 -2754 -1270 */
    0xC7, 0x10, 0x73, 0x04, 0x9B, 0x09, 0x59, 0xFD, /* 4295 1139 2459 -679 */
    0x9A, 0xF8, 0x7A, 0xED, 0x9E, 0x00, 0x85, 0xF9, /* -1894 -4742 158 -1659 */
    0xEB, 0x0E, 0x98, 0xEB, 0x48, 0x03, 0x1F, 0xFE, /* 3819 -5224 840 -481 */
    0x00, /* the end */
};
#if defined(__GNUC__) && !defined(__clang__) && defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)
#define USES_ASSEMBLY
#endif

enum { MAPS_END, CURVE, ROWS, COLUMNS };
enum { BASE_AT = 2, SLOPE_AT = BASE_AT + 2, SEGMENT_SIZE = SLOPE_AT + 3 };
#define BYTE(at) ((uint8_t)READ8(at))
#ifdef __AVR__
#define WORD(at) READ16(at)
#else
#define WORD(at) ((uint16_t)((at)[0] | (unsigned)(at)[1] << 8))
#endif
#define POINT(at) ((mote_code_t)WORD(at))

/* Gives distance * (whole + part / 65,536), rounded. It wraps at 16 bits, and is right once added to an entry. */
#define TIMES(distance, whole, part) \
    (uint16_t)((unsigned)(distance) * (uint16_t)(whole) + (uint16_t)(((uint32_t)(distance) * (uint16_t)(part) + 0x8000u) >> 16))

#ifndef USES_ASSEMBLY
/* Returns the value that is `fraction` 32,768ths of the way from `low` to `high`. */
static uint16_t mote_blend(uint16_t low, uint16_t high, uint16_t fraction)
{
    const uint16_t step = (uint16_t)(high - low);
    uint16_t value = (uint16_t)(low + TIMES(fraction, 0, (unsigned)step << 1));
    if (step & 0x8000u) {
        value = (uint16_t)(value + fraction);
    }
    return (int16_t)high < (int16_t)low ? (uint16_t)(value - 2u * fraction) : value;
}

static uint16_t mote_along_row(const uint8_t *entry, uint16_t fraction)
{
    return fraction ? mote_blend(WORD(entry), WORD(entry + 2), fraction) : WORD(entry);
}
#endif

static mote_estimate_t mote_interpolate(const mote_code_t codes[MOTE_CHANNELS], uint8_t *outside)
{
    const int16_t low = MOTE_ESTIMATE_MIN, high = MOTE_ESTIMATE_MAX;
    int16_t sum = 333;
    uint8_t kind, beyond = 0;
#ifdef USES_ASSEMBLY
    /* The loop below, by hand, since the compiler's takes nearly twice the flash and the time. Z walks the maps, X is
     * at the axis's last breakpoint, r18 has the code, r24 the entry, r22 the rise from it, and T the flag. */
    __asm__(
        "ldi r30, lo8(%[maps])\n ldi r31, hi8(%[maps])\n clt\n rjmp 9f\n"
        /* At or beyond an end, the entry is held. */
        "10: breq 12f\n"
        "subi r18, 255\n sbci r19, 255\n brlo 11f\n adiw r30, 2\n rjmp 12f\n"
        "11: set\n 12: lpm r24, Z+\n lpm r25, Z\n clr r22\n clr r23\n rjmp 7f\n"
        /* Fetch the code. Compare it with the middle breakpoint, and then with the first or the last. */
        "1: lpm r26, Z+\n clr r27\n lsl r26\n add r26, %A[codes]\n adc r27, %B[codes]\n ld r18, X+\n ld r19, X\n"
        "lpm r24, Z+\n ldi r25, 7\n mul r24, r25\n movw r26, r0\n add r26, r30\n adc r27, r31\n"
        "movw r20, r30\n lsr r24\n mul r24, r25\n add r30, r0\n adc r31, r1\n"
        "lpm r22, Z+\n lpm r23, Z+\n cp r18, r22\n cpc r19, r23\n brsh 2f\n"
        "movw r30, r20\n lpm r22, Z+\n lpm r23, Z+\n cp r18, r22\n cpc r19, r23\n brsh 3f\n rjmp 11b\n"
        "2: movw r24, r30\n movw r30, r26\n lpm r20, Z+\n lpm r21, Z+\n cp r18, r20\n cpc r19, r21\n brsh 10b\n movw r30, r24\n"
        /* Search upward for the segment, and scale the distance along it. */
        "3: movw r20, r22\n adiw r30, 5\n lpm r22, Z+\n lpm r23, Z+\n cp r18, r22\n cpc r19, r23\n brsh 3b\n"
        "sub r18, r20\n sbc r19, r21\n sub r22, r20\n sbc r23, r21\n subi r22, 1\n sbci r23, 1\n brsh 4f\n mov r19, r18\n clr r18\n"
        "4: sbiw r30, 7\n lpm r24, Z+\n lpm r25, Z+\n lpm r20, Z+\n lpm r21, Z+\n lpm r30, Z\n"
        /* The rise is the distance r18 times the slope r30:r21:r20. */
        "5: mul r18, r20\n mov r31, r1\n mul r19, r21\n movw r22, r0\n"
        "mul r18, r21\n clr r21\n add r31, r0\n adc r22, r1\n adc r23, r21\n"
        "mul r19, r20\n add r31, r0\n adc r22, r1\n adc r23, r21\n"
        "mul r18, r30\n lsl r31\n adc r22, r0\n adc r23, r1\n mul r19, r30\n add r23, r0\n sbrc r30, 7\n sub r23, r18\n"
        "sbrc %[kind], 7\n ret\n" /* to a grid, which sets that bit while it blends */
        "7: movw r30, r26\n adiw r30, 6\n"
        "cpi %[kind], 2\n brlo 8f\n brne 22f\n push r22\n push r23\n push r24\n push r25\n rjmp 9f\n" /* a grid's rows wait on the stack */
        /* Blend from one entry toward the next, or from r24 toward r20. */
        "20: lpm r24, Z+\n lpm r25, Z+\n lpm r20, Z+\n lpm r21, Z\n"
        "21: clr r30\n sub r20, r24\n sbc r21, r25\n brge .+2\n ser r30\n lsl r20\n rol r21\n rol r30\n rjmp 5b\n"
        /* Blend along two of the grid's rows, and then between them. */
        "22: ser %[kind]\n movw r18, r22\n pop r23\n pop r22\n add r24, r22\n adc r25, r23\n"
        "lpm r20, Z+\n lpm r21, Z+\n lpm r26, Z+\n lpm r27, Z+\n add r26, r30\n adc r27, r31\n"
        "add r30, r24\n adc r31, r25\n add r20, r30\n adc r21, r31\n push r20\n push r21\n"
        "rcall 20b\n add r24, r22\n adc r25, r23\n pop r31\n pop r30\n push r24\n push r25\n"
        "rcall 20b\n movw r20, r24\n add r20, r22\n adc r21, r23\n pop r25\n pop r24\n pop r19\n pop r18\n"
        "rcall 21b\n movw r30, r26\n"
        "8: add r24, r22\n adc r25, r23\n add %A[sum], r24\n adc %B[sum], r25\n"
        "9: lpm %[kind], Z+\n clr r1\n cpse %[kind], r1\n rjmp 1b\n bld %[kind], 0\n"
        : [sum] "+&r"(sum), [kind] "=&d"(kind)
        : [codes] "r"(codes), [maps] "i"(mote_maps)
        : "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r30", "r31", "memory");
    beyond = kind;
#else
    const uint8_t *at = mote_maps;
    uint16_t row = 0, down = 0;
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
            if (code >= MOTE_NO_READING) {
                segment += 2;
            } else if (code > end) {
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
                uint16_t distance, width;
                while (code >= (end = POINT(segment + SEGMENT_SIZE))) {
                    segment += SEGMENT_SIZE;
                    start = end;
                }
                distance = (uint16_t)((uint16_t)code - (uint16_t)start);
                width = (uint16_t)((uint16_t)end - (uint16_t)start);
                if (width <= 256u) { /* a narrow segment's slope is stored 256 times smaller, to fit fewer bytes */
                    distance = (uint16_t)(distance << 8);
                }
                rise = TIMES((uint16_t)distance, (int8_t)BYTE(segment + SLOPE_AT + 2), WORD(segment + SLOPE_AT));
            }
        }
        base = WORD(segment + BASE_AT);
        at += SLOPE_AT + 2;
        if (kind == ROWS) {
            row = base;
            down = rise;
            continue;
        }
        if (kind == COLUMNS) {
            const uint8_t *const entry = at + 4 + (uint16_t)(row + base);
            base = mote_along_row(entry, rise);
            if (down) {
                base = mote_blend(base, mote_along_row(entry + WORD(at), rise), down);
            }
            rise = 0;
            at += 4u + WORD(at + 2);
        }
        sum = (int16_t)(sum + (int16_t)(uint16_t)(base + rise));
    }
#endif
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
    uint8_t level = 0;
    if (state->estimate >= (state->level >= 1 ? -1125 : -750)) {
        level = 1;
    }
    if (state->estimate >= (state->level >= 2 ? 375 : 750)) {
        level = 2;
    }
    state->level = level;
    return state->level;
}
