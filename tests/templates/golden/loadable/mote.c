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
static const uint32_t phiq_fit_keys[2] IN_FLASH = {
    1863163140, 3741467849u
};

/* The lowest and highest code of each input. */
static const int32_t phiq_code_limits[4] IN_FLASH = {
    -32768, 32767, -32768, 32767
};

/* The built-in design's parameters. */
static const uint8_t phiq_built_in[48] IN_FLASH = {
    26, 35, 97, 28, 2, 1, 2, 0, 0, 0, 2, 0, 0, 0, 1, 3, 1, 57, 6, 0, 1, 3, 27, 1, 43, 1, 88, 1, 0, 1, 2,
    3, 1, 0, 66, 1, 1, 0, 211, 45, 1, 1, 1, 190, 27, 235, 66, 0
};

/* The lowest and highest value of each of the rule's constants. */
static const int32_t phiq_rule_limits[4] IN_FLASH = {
    1, 32, 0, 31
};

typedef mote_code_t phiq_code_t;
typedef mote_score_t phiq_score_t;
typedef mote_state_t phiq_state_t;
typedef mote_reader_t phiq_reader_t;
#define CHANNELS 2
#define THRESHOLDS 4
#define HAS_NO_READING 0
#define SLOT_SIZE 512
#define VERSION_1_SIZE 40
#define CLASSES 2
#define RULE_CONSTANTS 2
#define CAPACITY 256
#define FINE 16
#define PHIQ_DESIGN_HASH MOTE_HASH
#define PHIQ_IMAGE_HASH UINT32_C(0xff787cec)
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

/* Returns the interval of a code that has passed so many of its channel's `count` thresholds. A falling sensor's
 * intervals run backwards, except the one for no reading. */
static uint8_t phiq_slot_interval(uint8_t falling, uint8_t passed, uint8_t count)
{
    return falling && !(HAS_NO_READING && passed == count) ? (uint8_t)(count - HAS_NO_READING - passed) : passed;
}

/* Checks, copies and runs a loaded design's thresholds and tables. */
enum { HIGHEST_AT = RULE_AT + 4 * RULE_CONSTANTS, QUANTIZERS_AT = HIGHEST_AT + CHANNELS };
enum { HAS_CUTS = 0x80 }; /* added to a table's size of score */

/* Returns whether the tables from `at` on name only real channels, and end before `end`. */
static uint8_t phiq_record_are_tables(phiq_reader_t read, uint8_t slot, uint16_t start, uint16_t at, uint16_t end)
{
    while (read(slot, at) != 0) {
        const uint8_t has_cuts = read(slot, at) & HAS_CUTS, size = read(slot, at++) & (HAS_CUTS - 1);
        uint32_t bytes = (uint32_t)size * read(slot, (uint16_t)(start + WIDTH_AT));
        for (uint8_t left = read(slot, at++); left > 0; left--) {
            if (at >= end || bytes >= CAPACITY || read(slot, at) >= CHANNELS) {
                return 0;
            }
            const uint8_t channel = read(slot, at++);
            const uint8_t highest = read(slot, has_cuts ? at : (uint16_t)(start + HIGHEST_AT + channel));
            at = (uint16_t)(has_cuts ? at + 1 + highest : at);
            bytes *= highest + 1u;
        }
        if (!IS_SIZE(size) || at + bytes >= end) {
            return 0;
        }
        at = (uint16_t)(at + bytes);
    }
    return 1;
}

/* Returns whether the parameters that begin at `start` keep every later step within bounds. */
static uint8_t phiq_record_is_design(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    const uint16_t end = (uint16_t)(start + CAPACITY < CRC_AT ? start + CAPACITY : CRC_AT);
    uint16_t at = (uint16_t)(start + QUANTIZERS_AT);
    if (at >= end || !phiq_record_has_head(read, slot, start)) {
        return 0;
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = read(slot, at), highest = read(slot, (uint16_t)(start + HIGHEST_AT + channel));
        at = (uint16_t)(at + 1 + count * (unsigned)CODE_SIZE);
        if ((HAS_NO_READING && count == 0) || at + count + 1 >= end) {
            return 0;
        }
        for (int interval = 0; interval <= count; interval++) {
            if (read(slot, at++) > highest) {
                return 0;
            }
        }
    }
    return phiq_record_are_tables(read, slot, start, at, end);
}

/* Copies the parameters that begin at `start` into the state. */
static void phiq_record_copy(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    phiq_record_copy_bytes(state, read, slot, start);
    state->tables_at = QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        state->tables_at = (uint16_t)(state->tables_at + 2 + state->parameters[state->tables_at] * (CODE_SIZE + 1u));
        state->falling[channel] = 0;
    }
}

static void phiq_record_quantize(phiq_state_t *state, const phiq_code_t codes[CHANNELS])
{
    const uint8_t *at = state->parameters + QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = *at++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, at += CODE_SIZE) {
            if (codes[channel] >= (phiq_code_t)phiq_record_number(at, CODE_SIZE)) {
                passed++;
            }
        }
        state->symbols[channel] = at[phiq_slot_interval(state->falling[channel], passed, count)];
        at += count + 1;
    }
}

/* Adds up one column of the tables. The sum is unsigned, so that no record can make it overflow. */
static phiq_score_t phiq_record_sum(const phiq_state_t *state, uint8_t column)
{
    const uint8_t *at = state->parameters + state->tables_at;
    const uint8_t width = state->parameters[WIDTH_AT];
    uint32_t total = 0;
    while (*at != 0) {
        const uint8_t has_cuts = *at & HAS_CUTS, size = *at++ & (HAS_CUTS - 1);
        unsigned index = 0, count = 1;
        for (uint8_t left = *at++; left > 0; left--, at++) {
            const uint8_t symbol = state->symbols[*at];
            unsigned levels = state->parameters[HIGHEST_AT + *at] + 1u, digit = symbol;
            if (has_cuts) {
                levels = *++at + 1u;
                digit = 0;
                for (unsigned cut = 1; cut < levels; cut++) {
                    digit += symbol >= *++at;
                }
            }
            index = index * levels + digit;
            count *= levels;
        }
        total += phiq_record_number(at + (index * width + column) * size, size);
        at += count * width * size;
    }
    return (phiq_score_t)total;
}

/* Checks and loads a record for a design whose thresholds are moved into the unit's codes. */

/* Checks a slot for a record of either version. In another image's record, only the fits count. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    if (read(slot, 0) != 2) {
        return phiq_slot_check(read, slot);
    }
    const uint16_t end = phiq_record_fits_end(read, slot);
    if (end == 0 || !phiq_slot_sealed(read, slot, end)) {
        return DAMAGED;
    }
    if (phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_IMAGE_HASH) {
        return GOOD;
    }
    return phiq_slot_sealed(read, slot, CRC_AT) && phiq_record_is_design(read, slot, (uint16_t)(end + 4)) ? GOOD : DAMAGED;
}

/* Returns the unit's code, in steps of 1 / FINE, at the reading where the design's code goes up to `nominal`. */
static int64_t phiq_record_fitted(phiq_reader_t read, uint8_t slot, uint16_t at, int32_t nominal)
{
    const int32_t x = nominal * FINE - FINE / 2;
    for (uint8_t left = read(slot, (uint16_t)(at - 1)); left > 2 && x >= GET32(at + 8); left--) {
        at = (uint16_t)(at + 8);
    }
    return GET32(at + 4) + (int64_t)(x - GET32(at)) * (GET32(at + 12) - GET32(at + 4)) / (GET32(at + 8) - GET32(at));
}

/* Moves a channel's thresholds into the unit's codes, strictly rising. For a falling sensor, it reverses them first. */
static void phiq_record_place(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint8_t channel, uint8_t *thresholds)
{
    const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * channel]), high = (int32_t)READ32(&phiq_code_limits[2 * channel + 1]);
    const uint16_t at = phiq_record_fit_at(read, slot, channel);
    const int count = thresholds[-1] - HAS_NO_READING;
    int32_t before = low;
    if (at == 0) {
        return;
    }
    state->falling[channel] = GET32(at + 8u * read(slot, (uint16_t)(at - 1)) - 4) < GET32(at + 4);
    for (int k = 0; state->falling[channel] && k < count / 2 * CODE_SIZE; k++) {
        uint8_t *const other = thresholds + (count - 1 - k / CODE_SIZE) * CODE_SIZE + k % CODE_SIZE;
        const uint8_t byte = *other;
        *other = thresholds[k];
        thresholds[k] = byte;
    }
    for (int left = count; left > 0; left--) {
        const int32_t nominal = (int32_t)(phiq_code_t)phiq_record_number(thresholds, CODE_SIZE), most = high + 1 - left;
        const int64_t fine = phiq_record_fitted(read, slot, at, nominal < low ? low : nominal > high ? high : nominal);
        const int32_t least = before < most ? before + 1 : most;
        before = fine < least * FINE ? least : fine >= most * FINE ? most : least + ((int32_t)fine - least * FINE) / FINE + 1;
        for (uint8_t byte = 0; byte < CODE_SIZE; byte++) {
            *thresholds++ = (uint8_t)((uint32_t)before >> 8 * byte);
        }
    }
}

/* Loads a good record of either version: its design or else the built-in one, with the unit's own thresholds. */
static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    const uint8_t fitted = read(slot, 0) == 2;
    uint8_t *at = state->parameters + QUANTIZERS_AT;
    uint16_t from = BODY_AT;
    if (fitted && phiq_slot_get(read, slot, HASH_AT, 4) == PHIQ_IMAGE_HASH) {
        phiq_record_copy(state, read, slot, (uint16_t)(phiq_record_fits_end(read, slot) + 4));
    } else {
        phiq_record_copy(state, phiq_record_built_in, 0, 0);
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = *at++;
        if (fitted) {
            phiq_record_place(state, read, slot, channel, at);
        } else {
            for (int k = 0; k < count * CODE_SIZE; k++) {
                at[k] = read(slot, from++);
            }
            state->falling[channel] = read(slot, (uint16_t)(BODY_AT + THRESHOLDS * CODE_SIZE + channel));
        }
        at += count * (CODE_SIZE + 1) + 1;
    }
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


void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    phiq_record_copy(state, phiq_record_built_in, 0, 0);
    state->score = 0;
    state->recent = 0;
    state->votes = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    phiq_record_quantize(state, codes);
    state->score = phiq_record_sum(state, 0);
    for (uint8_t mode = 1; mode < state->parameters[WIDTH_AT]; mode++) { /* of several normal modes, the least counts */
        const mote_score_t sum = phiq_record_sum(state, mode);
        state->score = sum < state->score ? sum : state->score;
    }
    state->votes = (uint8_t)(state->votes + (state->score > 0) - ((state->recent >> state->rule[1] & 1u) != 0));
    state->recent = (uint32_t)(state->recent * 2u + (state->score > 0 ? 1u : 0u));
    return state->votes >= state->rule[0];
}
