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

/* A turn and a quarter of the cosine. */
static const int8_t mote_cosine[20] IN_FLASH = {
    16, 15, 11, 6, 0, -6, -11, -15, -16, -15, -11, -6, 0, 6, 11, 15, 16, 15, 11, 6
};

/* Each channel's thresholds in turn. */
static const uint16_t mote_thresholds[6] IN_FLASH = {
    1635, 1648, 1656, 154, 223, 228
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[2] IN_FLASH = {
    3, 3
};

/* Scores by the symbol of x: energy at 22 to 28 Hz / mean step. */
static const uint8_t mote_table0[4] IN_FLASH = {
    188, 94, 84, 0
};

/* Scores by the symbol of y: spread. */
static const uint8_t mote_table1[4] IN_FLASH = {
    26, 0, 14, 26
};

#define SIGN(x) ((uint8_t)((uint16_t)(x) >> 8)) /* of a difference of bytes: 255 if it is negative, else 0 */
#ifdef __GNUC__ /* or every sample would save the registers that only some need */
#define APART __attribute__((noinline))
#else
#define APART
#endif
#if defined(__GNUC__) && defined(__AVR__) /* hints that save a fifth of the cycles, and change no result */
#define KEEP_IN_Y_OR_Z(pointer) __asm__("" : "+b"(pointer))
#define FREE_REGISTERS __asm__ volatile("" ::: "memory")
#else
#define KEEP_IN_Y_OR_Z(pointer) (void)(pointer)
#define FREE_REGISTERS
#endif

#define ADD(score, points) score = (mote_score_t)(score + (points))

static uint16_t mote_amplitude(int16_t real, int16_t imaginary)
{
    const uint16_t a = (uint16_t)(real < 0 ? -real : real), b = (uint16_t)(imaginary < 0 ? -imaginary : imaginary);
    return (uint16_t)((uint16_t)(a > b ? a + (b >> 1) : b + (a >> 1)) >> 4);
}

/* 128 times the log to base 2, as a straight line within each octave. */
static uint16_t mote_log(uint16_t value)
{
    uint8_t octave = 14;
    if (value < 256u) {
        value = (uint16_t)((value < 16u ? 16u : value) << 8);
        octave = 6;
    }
    for (; value < 0x8000u; octave--) {
        value = (uint16_t)(value << 1);
    }
    return (uint16_t)(octave * 128u + (value >> 8));
}

/* Adds a sample to an open window. 1 if that was its last. */
APART static uint8_t mote_take(mote_window_t *w, const mote_code_t codes[MOTE_CHANNELS])
{
    KEEP_IN_Y_OR_Z(w);
    const uint8_t count = w->count;
    w->count = (uint8_t)(count + 1u);
    const uint8_t level0 = (uint8_t)(codes[MOTE_CH_X] <= 247 ? 0 : codes[MOTE_CH_X] >= 746 ? 255 : (uint8_t)((uint16_t)((uint16_t)((uint16_t)codes[MOTE_CH_X] - 247u) * 131u) >> 8));
    if (count == 0u) {
        w->step4 = level0;
    }
    const int8_t *const fourier1 = &mote_cosine[(uint8_t)(count * 4u) % 16u];
    w->fourier1_re = (int16_t)(w->fourier1_re + level0 * (int8_t)READ8(fourier1));
    w->fourier1_im = (int16_t)(w->fourier1_im + level0 * (int8_t)READ8(fourier1 + 4));
    const int16_t step4 = (int16_t)(level0 - w->step4);
    w->step4 = level0;
    const uint8_t magnitude5 = (uint8_t)(step4 < 0 ? -step4 : step4);
    w->sum6 = (uint16_t)(w->sum6 + magnitude5);
    const uint8_t level7 = (uint8_t)(codes[MOTE_CH_Y] <= 368 ? 0 : codes[MOTE_CH_Y] >= 623 ? 255 : (uint8_t)(uint16_t)((uint16_t)codes[MOTE_CH_Y] - 368u));
    if (count == 0u) {
        w->deviation8 = (uint16_t)((uint16_t)level7 << 8);
    }
    const int16_t deviation8 = (int16_t)(level7 - (uint8_t)(w->deviation8 >> 8));
    w->deviation8 = (uint16_t)(w->deviation8 + (uint16_t)(deviation8 * 33));
    const uint8_t magnitude9 = (uint8_t)(deviation8 < 0 ? -deviation8 : deviation8);
    w->sum10 = (uint16_t)(w->sum10 + magnitude9);
    FREE_REGISTERS;
    if ((uint8_t)((uint8_t)count & 15u) == 15u) {
        const uint16_t amplitude2 = mote_amplitude(w->fourier1_re, w->fourier1_im);
        w->fourier1_re = 0;
        w->fourier1_im = 0;
        w->sum3 = (uint16_t)(w->sum3 + amplitude2);
    }
    return count == 15u;
}

static void mote_clear(mote_window_t *w)
{
    for (volatile uint8_t *byte = (uint8_t *)w; byte != (uint8_t *)(w + 1); byte++) { /* so that it needs no memset */
        *byte = 0;
    }
}

void mote_quantize(const mote_value_t values[MOTE_FEATURES], uint8_t symbols[MOTE_FEATURES])
{
    const mote_value_t *threshold = mote_thresholds;
    for (uint8_t channel = 0; channel < MOTE_FEATURES; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_value_t value = *values++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left = (uint8_t)(left >> 1)) { /* a binary search */
            const uint8_t middle = (uint8_t)(passed + (left >> 1));
            if (value >= (uint16_t)READ16(threshold + middle)) {
                passed = (uint8_t)(middle + 1);
                left--;
            }
        }
        threshold += count;
        const uint8_t symbol = passed;
        *symbols++ = symbol;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_FEATURES])
{
    mote_score_t score = -123;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[0]]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[1]]));
    return score;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_FEATURES; channel++) {
        state->symbols[channel] = 0;
        state->values[channel] = 0;
    }
    state->score = 0;
    state->recent = 0;
    state->votes = 0;
    state->fresh = 0;
    state->latest = 0;
    for (uint8_t k = 0; k < 2; k++) {
        mote_clear(&state->windows[k]);
        state->windows[k].wait = (uint8_t)(k * 8u);
    }
    (void)seed;
}

uint8_t mote_step_values(mote_state_t *state)
{
    mote_quantize(state->values, state->symbols);
    state->score = mote_score(state->symbols);
    state->votes = (uint8_t)(state->votes + (state->score > 0) - ((state->recent >> 2 & 1u) != 0));
    state->recent = (uint8_t)(state->recent * 2u + (state->score > 0 ? 1u : 0u));
    return state->votes >= 2;
}

APART static uint8_t mote_finish(mote_state_t *state, mote_window_t *w)
{
    KEEP_IN_Y_OR_Z(w);
    state->values[0] = (mote_value_t)(2048u + mote_log((uint16_t)(w->sum3)) - mote_log((uint16_t)(w->sum6))); /* x: energy at 22 to 28 Hz / mean step */
    state->values[1] = (mote_value_t)(w->sum10); /* y: spread */
    mote_clear(w);
    w->wait = 0u;
    state->fresh = 1;
    state->latest = mote_step_values(state);
    return state->latest;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    state->fresh = 0;
    for (mote_window_t *w = state->windows; w != state->windows + 2; w++) {
        if (w->wait) {
            w->wait--;
        } else if (mote_take(w, codes)) {
            (void)mote_finish(state, w);
        }
    }
    return state->latest;
}
