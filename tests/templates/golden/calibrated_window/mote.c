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

/* The key of each input's fit. */
static const uint32_t phiq_fit_keys[2] IN_FLASH = {
    2861560778u, 757676169
};

/* The lowest and highest code of each input. */
static const int32_t phiq_code_limits[4] IN_FLASH = {
    0, 65535, 0, 65535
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

typedef mote_value_t phiq_code_t;
typedef mote_code_t phiq_input_t;
typedef mote_segment_t phiq_segment_t;
#define IS_NO_READING(code) 0
typedef mote_state_t phiq_state_t;
typedef mote_reader_t phiq_reader_t;
#define CHANNELS 2
#define THRESHOLDS 6
#define HAS_NO_READING 0
#define SLOT_SIZE 140
#define VERSION_1_SIZE 140
#define FINE 16
#define INPUTS 2
#define SEGMENTS 10
#define GAIN_SHIFT 16
#define PHIQ_DESIGN_HASH MOTE_HASH
#define LARGEST_KNOT INT32_C(536870912)

/* Reads a unit's two slots, and finds the newer good record. phiq's docs/protocol.md has the layouts. */
enum { GENERATION_AT = 1, HASH_AT = 5, BODY_AT = 25, CRC_AT = SLOT_SIZE - 4, CODE_SIZE = sizeof(phiq_code_t) };
enum { GOOD, BLANK, DAMAGED, OTHER_DESIGN, OTHER_VERSION };

static uint32_t phiq_slot_get(phiq_reader_t read, uint8_t slot, uint16_t at, uint8_t size)
{
    uint32_t value = 0;
    while (size > 0) {
        value = value << 8 | read(slot, (uint16_t)(at + --size));
    }
    return value;
}

/* Returns whether the bytes before `end` are followed by their CRC-32. */
static uint8_t phiq_slot_sealed(phiq_reader_t read, uint8_t slot, uint16_t end)
{
    uint32_t crc = UINT32_C(0xFFFFFFFF);
    for (uint16_t at = 0; at < end; at++) {
        crc ^= read(slot, at);
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1u) ? UINT32_C(0xEDB88320) : 0u);
        }
    }
    return ~crc == phiq_slot_get(read, slot, end, 4);
}

/* Checks a slot for a record of version 1, which holds one unit's thresholds for the built-in design. */
static uint8_t phiq_slot_check(phiq_reader_t read, uint8_t slot)
{
    const uint8_t version = read(slot, 0);
    if (version != 1) {
        return version == 0 || version == 0xFF ? BLANK : OTHER_VERSION;
    }
    if (phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_DESIGN_HASH) {
        return OTHER_DESIGN;
    }
    return phiq_slot_sealed(read, slot, VERSION_1_SIZE - 4) ? GOOD : DAMAGED;
}

/* Returns the slot of the newer good record, given what each slot holds, or -1 if neither is good. */
static int8_t phiq_slot_newest(phiq_reader_t read, uint8_t first, uint8_t second)
{
    if (second != GOOD) {
        return first == GOOD ? 0 : -1;
    }
    return first != GOOD || phiq_slot_get(read, 1, GENERATION_AT, 4) > phiq_slot_get(read, 0, GENERATION_AT, 4);
}

/* Finds a unit's fits in a record of version 2. */
#define GET32(at) ((int32_t)phiq_slot_get(read, slot, (uint16_t)(at), 4))

/* Returns where the fits end, or 0 unless each lies within the record and has rising knots that cannot overflow. */
static uint16_t phiq_record_fits_end(phiq_reader_t read, uint8_t slot)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        uint8_t knots = read(slot, (uint16_t)(at + 4));
        int32_t before = -LARGEST_KNOT;
        at = (uint16_t)(at + 5);
        if (knots == 1 || at + 8u * knots > CRC_AT - 4) {
            return 0;
        }
        for (; knots > 0; knots--, at = (uint16_t)(at + 8)) {
            const int32_t x = GET32(at), y = GET32(at + 4);
            if (x <= before || x >= LARGEST_KNOT || y <= -LARGEST_KNOT || y >= LARGEST_KNOT) {
                return 0;
            }
            before = x;
        }
    }
    return at;
}

/* Returns where an input's first knot is, or 0 if it has none. The count of its knots comes just before. */
static uint16_t phiq_record_fit_at(phiq_reader_t read, uint8_t slot, uint8_t channel)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        const uint8_t knots = read(slot, (uint16_t)(at + 4));
        if (phiq_slot_get(read, slot, at, 4) == READ32(&phiq_fit_keys[channel])) {
            return (uint16_t)(knots ? at + 5 : 0);
        }
        at = (uint16_t)(at + 5 + 8u * knots);
    }
    return 0;
}

/* Corrects each of a unit's codes by its fit, ahead of everything else. It divides only when a record is loaded. */
#define UNITY ((int64_t)1 << GAIN_SHIFT)

/* Returns the gain from the knot at `at` to the next, or 0 if that does not fit. */
static int32_t phiq_record_gain(phiq_reader_t read, uint8_t slot, uint16_t at)
{
    const int32_t run = GET32(at + 12) - GET32(at + 4);
    const int64_t gain = run == 0 ? 0 : (GET32(at + 8) - GET32(at)) * UNITY / run;
    return gain > INT32_MAX || gain < -INT32_MAX ? 0 : (int32_t)gain;
}

/* Returns whether the state can hold the fits of these inputs. The fits must lie within the record. */
static uint8_t phiq_record_corrects(phiq_reader_t read, uint8_t slot)
{
    uint16_t segments = 0;
    for (uint8_t input = 0; input < INPUTS; input++) {
        uint16_t at = phiq_record_fit_at(read, slot, input);
        for (uint8_t knots = at ? read(slot, (uint16_t)(at - 1)) : 0; knots > 1; knots--, at = (uint16_t)(at + 8)) {
            if (++segments > SEGMENTS || phiq_record_gain(read, slot, at) == 0) {
                return 0;
            }
        }
    }
    return 1;
}

/* Checks the fits of a record, and stores where they end. */
static uint8_t phiq_record_check_fits(phiq_reader_t read, uint8_t slot, uint16_t *end)
{
    if (read(slot, 0) != 2) { /* a record of version 1 has thresholds, which cannot be this design's */
        return read(slot, 0) == 1 ? OTHER_DESIGN : phiq_slot_check(read, slot);
    }
    *end = phiq_record_fits_end(read, slot);
    return *end != 0 && phiq_slot_sealed(read, slot, *end) && phiq_record_corrects(read, slot) ? GOOD : DAMAGED;
}

static void phiq_record_take_fits(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    phiq_segment_t *segment = state->segments;
    for (uint8_t input = 0; input < INPUTS; input++) {
        const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * input]);
        uint16_t at = phiq_record_fit_at(read, slot, input);
        state->fitted[input] = (uint8_t)(at ? read(slot, (uint16_t)(at - 1)) - 1 : 0);
        for (uint8_t left = state->fitted[input]; left > 0; left--, at = (uint16_t)(at + 8), segment++) {
            segment->from = GET32(at + 4);
            segment->gain = phiq_record_gain(read, slot, at);
            segment->offset = (GET32(at) * UNITY - (int64_t)segment->from * segment->gain) / FINE + UNITY / 2 - low * UNITY;
        }
    }
}

static void phiq_correct(const phiq_state_t *state, const phiq_input_t *codes, phiq_input_t *corrected)
{
    const phiq_segment_t *first = state->segments;
    for (uint8_t input = 0; input < INPUTS; first += state->fitted[input++]) {
        const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * input]), high = (int32_t)READ32(&phiq_code_limits[2 * input + 1]);
        const phiq_input_t raw = codes[input];
        const int32_t code = raw <= (phiq_input_t)low ? low : raw >= (phiq_input_t)high ? high : (int32_t)raw;
        const phiq_segment_t *segment = first;
        int64_t above_low;
        corrected[input] = raw;
        if (state->fitted[input] == 0 || IS_NO_READING(raw)) {
            continue;
        }
        for (uint8_t left = state->fitted[input]; left > 1; left--, segment++) {
            if (segment[1].gain > 0 ? code * FINE < segment[1].from : code * FINE > segment[1].from) {
                break;
            }
        }
        above_low = (int64_t)code * segment->gain + segment->offset;
        above_low = above_low < 0 ? 0 : above_low >> GAIN_SHIFT;
        corrected[input] = (phiq_input_t)(above_low < high - low ? low + (int32_t)above_low : high);
    }
}

/* An image that is not loadable takes only the fits of a record. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    uint16_t end;
    return phiq_record_check_fits(read, slot, &end);
}

static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    phiq_record_take_fits(state, read, slot);
}

uint8_t mote_check(mote_reader_t read, uint8_t slot)
{
    return phiq_record_check(read, slot);
}

int8_t mote_load(mote_state_t *state, mote_reader_t read)
{
    const int8_t slot = phiq_slot_newest(read, mote_check(read, 0), mote_check(read, 1));
    if (slot >= 0) {
        phiq_record_take(state, read, (uint8_t)slot);
    }
    return slot;
}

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
    for (uint8_t input = 0; input < MOTE_CHANNELS; input++) {
        state->fitted[input] = 0;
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
    mote_code_t corrected[MOTE_CHANNELS];
    phiq_correct(state, codes, corrected);
    codes = corrected;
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
