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

/* The key of each input's fit. */
static const uint32_t phiq_fit_keys[3] IN_FLASH = {
    981375931, 3185070328u, 3997305724u
};

/* The lowest and highest code of each input. */
static const int32_t phiq_code_limits[6] IN_FLASH = {
    0, 65534, 0, 65534, 0, 65534
};

/* The built-in design's parameters. */
static const uint8_t phiq_built_in[178] IN_FLASH = {
    93, 186, 255, 187, 2, 1, 48, 248, 255, 255, 72, 244, 255, 255, 208, 7, 0, 0, 232, 3, 0, 0, 120, 3,
    0, 0, 192, 224, 255, 255, 64, 31, 0, 0, 1, 2, 2, 19, 5, 94, 29, 83, 161, 255, 255, 211, 97, 17, 251,
    0, 0, 0, 0, 212, 97, 1, 1, 15, 243, 2, 1, 4, 14, 7, 0, 0, 131, 80, 1, 0, 110, 104, 8, 0, 0, 0, 0, 0,
    111, 104, 16, 0, 136, 135, 7, 0, 128, 104, 24, 0, 70, 217, 3, 0, 194, 137, 32, 0, 40, 0, 3, 0, 2,
    204, 63, 0, 0, 59, 63, 2, 0, 195, 120, 2, 0, 119, 172, 0, 0, 129, 121, 4, 0, 6, 0, 8, 0, 48, 0, 106,
    7, 93, 228, 86, 24, 222, 242, 178, 72, 124, 248, 170, 47, 172, 30, 252, 40, 4, 212, 83, 227, 200,
    242, 193, 44, 224, 11, 159, 25, 241, 248, 73, 236, 157, 206, 171, 1, 189, 238, 205, 39, 151, 201,
    196, 8, 2, 251, 0
};

/* The lowest and highest value of each of the rule's constants. */
static const int32_t phiq_rule_limits[14] IN_FLASH = {
    -2147483647, 2147483647, -2147483647, 2147483647, -2147483647, 2147483647, -2147483647, 2147483647,
    -1073741823, 1073741823, -1073741823, 1073741823, -1073741823, 1073741823
};

enum { MAPS_END, CURVE, ROWS, COLUMNS };
enum { BASE_AT = 2, SLOPE_AT = BASE_AT + 2, SEGMENT_SIZE = SLOPE_AT + 4 };
#define BYTE(at) ((at) < 356u ? bytes[at] : (uint8_t)0) /* so that no record can lead outside its own bytes */
#define WORD(at) ((uint16_t)(BYTE(at) | (unsigned)BYTE((at) + 1) << 8))
#define POINT(at) ((mote_code_t)WORD(at))

/* Gives distance * (whole + part / 65,536), rounded. It wraps at 16 bits, and is right once added to an entry. */
#define TIMES(distance, whole, part) \
    (uint16_t)((unsigned)(distance) * (uint16_t)(whole) + (uint16_t)(((uint32_t)(distance) * (uint16_t)(part) + 0x8000u) >> 16))

typedef mote_code_t phiq_code_t;
typedef mote_code_t phiq_input_t;
typedef mote_segment_t phiq_segment_t;
#define IS_NO_READING(code) ((code) >= MOTE_NO_READING)
typedef mote_state_t phiq_state_t;
typedef mote_reader_t phiq_reader_t;
#define CHANNELS 3
#define THRESHOLDS 14
#define HAS_NO_READING 1
#define SLOT_SIZE 512
#define VERSION_1_SIZE 164
#define CLASSES 2
#define RULE_CONSTANTS 7
#define CAPACITY 356
#define FINE 16
#define INPUTS 3
#define SEGMENTS 11
#define GAIN_SHIFT 16
#define PHIQ_DESIGN_HASH MOTE_HASH
#define PHIQ_IMAGE_HASH UINT32_C(0xf75fd016)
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

/* The start of a design's parameters: its hash, its size of score, its count of sums and its constants. */
enum { SCORE_SIZE_AT = 4, WIDTH_AT, RULE_AT };
#define IS_SIZE(size) ((size) == 1 || (size) == 2 || (size) == 4)

/* Reads a little-endian number, and extends its sign. */
static uint32_t phiq_record_number(const uint8_t *bytes, uint8_t size)
{
    uint32_t value = bytes[size - 1] & 0x80u ? UINT32_MAX : 0u;
    while (size > 0) {
        value = value << 8 | bytes[--size];
    }
    return value;
}

/* Reads the built-in design's parameters as if they began a slot. */
static uint8_t phiq_record_built_in(uint8_t slot, uint16_t at)
{
    (void)slot;
    return at < sizeof phiq_built_in ? READ8(&phiq_built_in[at]) : 0;
}

/* Returns whether the sizes and constants at `start` are within their limits. */
static uint8_t phiq_record_has_head(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    const uint8_t score_size = read(slot, (uint16_t)(start + SCORE_SIZE_AT)), width = read(slot, (uint16_t)(start + WIDTH_AT));
    if (!IS_SIZE(score_size) || (CLASSES > 2 ? width != CLASSES - 1 : width == 0)) {
        return 0;
    }
    for (uint8_t k = 0; k < RULE_CONSTANTS; k++) {
        const int32_t constant = GET32(start + RULE_AT + 4u * k);
        if (constant < (int32_t)READ32(&phiq_rule_limits[2 * k]) || constant > (int32_t)READ32(&phiq_rule_limits[2 * k + 1])) {
            return 0;
        }
    }
    return 1;
}

static void phiq_record_copy_bytes(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    for (uint16_t k = 0; k < CAPACITY; k++) {
        state->parameters[k] = start + k < CRC_AT ? read(slot, (uint16_t)(start + k)) : 0;
    }
    state->hash = phiq_record_number(state->parameters, 4);
    for (uint8_t k = 0; k < RULE_CONSTANTS; k++) {
        state->rule[k] = (int32_t)phiq_record_number(state->parameters + RULE_AT + 4 * k, 4);
    }
}

/* An estimator's maps follow its constants. Every read of them is checked as it is made, so they need no check here. */
enum { MAPS_AT = RULE_AT + 4 * RULE_CONSTANTS };

static uint8_t phiq_record_is_design(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    return start + MAPS_AT < CRC_AT && phiq_record_has_head(read, slot, start);
}

static void phiq_record_copy(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    phiq_record_copy_bytes(state, read, slot, start);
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

/* In another image's record, only the fits count. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    uint16_t end = 0;
    const uint8_t found = phiq_record_check_fits(read, slot, &end);
    if (found != GOOD || phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_IMAGE_HASH) {
        return found;
    }
    return phiq_slot_sealed(read, slot, CRC_AT) && phiq_record_is_design(read, slot, (uint16_t)(end + 4)) ? GOOD : DAMAGED;
}

/* Loads a good record: its fits, and its design or else the built-in one. */
static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    if (phiq_slot_get(read, slot, HASH_AT, 4) == PHIQ_IMAGE_HASH) {
        phiq_record_copy(state, read, slot, (uint16_t)(phiq_record_fits_end(read, slot) + 4));
    } else {
        phiq_record_copy(state, phiq_record_built_in, 0, 0);
    }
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
        state->level = 0;
    }
    return slot;
}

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

static uint16_t mote_along_row(const uint8_t *bytes, uint32_t entry, uint16_t fraction)
{
    return fraction ? mote_blend(WORD(entry), WORD(entry + 2), fraction) : WORD(entry);
}

static mote_estimate_t mote_interpolate(const mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS], uint8_t *outside)
{
    const uint8_t *const bytes = state->parameters;
    const int32_t low = state->rule[5], high = state->rule[6];
    int32_t sum = state->rule[4];
    uint8_t kind, beyond = 0;
    uint32_t at = MAPS_AT;
    uint16_t row = 0, down = 0;
    while ((kind = BYTE(at)) != MAPS_END) {
        const mote_code_t code = codes[BYTE(at + 1) % MOTE_CHANNELS];
        const uint8_t segments = BYTE(at + 2);
        uint32_t segment = at + 3;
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
            uint32_t const middle = segment + (uint8_t)(segments >> 1) * (unsigned)SEGMENT_SIZE;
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
                rise = TIMES((uint16_t)distance, WORD(segment + SLOPE_AT + 2), WORD(segment + SLOPE_AT));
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
            uint32_t const entry = at + 4 + (uint16_t)(row + base);
            base = mote_along_row(bytes, entry, rise);
            if (down) {
                base = mote_blend(base, mote_along_row(bytes, entry + WORD(at), rise), down);
            }
            rise = 0;
            at += 4u + WORD(at + 2);
        }
        sum = (int32_t)(sum + (int16_t)(uint16_t)(base + rise));
    }
    if (outside) {
        *outside = beyond;
    }
    return (mote_estimate_t)(sum <= low ? low : sum >= high ? high : sum);
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t input = 0; input < MOTE_CHANNELS; input++) {
        state->fitted[input] = 0;
    }
    state->estimate = 0;
    state->outside = 0;
    phiq_record_copy(state, phiq_record_built_in, 0, 0);
    state->level = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_code_t corrected[MOTE_CHANNELS];
    phiq_correct(state, codes, corrected);
    codes = corrected;
    state->estimate = mote_interpolate(state, codes, &state->outside);
    uint8_t level = 0;
    if (state->estimate >= (state->level >= 1 ? state->rule[1] : state->rule[0])) {
        level = 1;
    }
    if (state->estimate >= (state->level >= 2 ? state->rule[3] : state->rule[2])) {
        level = 2;
    }
    state->level = level;
    return state->level;
}
