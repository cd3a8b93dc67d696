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

/* Each channel's thresholds in turn. */
static const int16_t mote_thresholds[4] IN_FLASH = {
    1593, 283, 299, 344
};

/* The number of thresholds that each channel has. */
static const uint8_t mote_counts[2] IN_FLASH = {
    1, 3
};

/* Scores by the symbol of heat. */
static const uint8_t mote_table0[2] IN_FLASH = {
    0, 90
};

/* Scores by the symbol of smoke. */
static const uint8_t mote_table1[4] IN_FLASH = {
    0, 93, 45, 132
};

#define ADD(score, points) score = (mote_score_t)(score + (points))

typedef mote_code_t phiq_code_t;
typedef mote_state_t phiq_state_t;
typedef mote_reader_t phiq_reader_t;
#define CHANNELS 2
#define THRESHOLDS 4
#define HAS_NO_READING 0
#define SLOT_SIZE 40
#define VERSION_1_SIZE 40
#define PHIQ_DESIGN_HASH MOTE_HASH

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

/* Returns the interval of a code that has passed so many of its channel's `count` thresholds. A falling sensor's
 * intervals run backwards, except the one for no reading. */
static uint8_t phiq_slot_interval(uint8_t falling, uint8_t passed, uint8_t count)
{
    return falling && !(HAS_NO_READING && passed == count) ? (uint8_t)(count - HAS_NO_READING - passed) : passed;
}

/* Copies a good record's thresholds, and the direction of each sensor, into the state. */
static void phiq_slot_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    uint16_t at = BODY_AT;
    for (phiq_code_t *threshold = state->thresholds; at != BODY_AT + THRESHOLDS * CODE_SIZE; at = (uint16_t)(at + CODE_SIZE)) {
        *threshold++ = (phiq_code_t)phiq_slot_get(read, slot, at, CODE_SIZE);
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        state->falling[channel] = read(slot, at++);
    }
}

uint8_t mote_check(mote_reader_t read, uint8_t slot)
{
    return phiq_slot_check(read, slot);
}

int8_t mote_load(mote_state_t *state, mote_reader_t read)
{
    const int8_t slot = phiq_slot_newest(read, mote_check(read, 0), mote_check(read, 1));
    if (slot >= 0) {
        phiq_slot_take(state, read, (uint8_t)slot);
    }
    return slot;
}

static void mote_quantize(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    const mote_code_t *threshold = state->thresholds;
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        const uint8_t count = (uint8_t)READ8(&mote_counts[channel]);
        const mote_code_t value = *codes++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left = (uint8_t)(left >> 1)) { /* a binary search */
            const uint8_t middle = (uint8_t)(passed + (left >> 1));
            if (value >= threshold[middle]) {
                passed = (uint8_t)(middle + 1);
                left--;
            }
        }
        threshold += count;
        passed = phiq_slot_interval(state->falling[channel], passed, count);
        const uint8_t symbol = passed;
        state->symbols[channel] = symbol;
    }
}

mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS])
{
    mote_score_t score = -45;
    ADD(score, (uint8_t)READ8(&mote_table0[symbols[MOTE_CH_HEAT]]));
    ADD(score, (uint8_t)READ8(&mote_table1[symbols[MOTE_CH_SMOKE]]));
    return score;
}

void mote_init(mote_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_CHANNELS; channel++) {
        state->symbols[channel] = 0;
        state->falling[channel] = 0;
    }
    for (uint16_t k = 0; k < 4; k++) {
        state->thresholds[k] = (int16_t)READ16(&mote_thresholds[k]);
    }
    state->score = 0;
    state->recent = 0;
    state->votes = 0;
    (void)seed;
}

uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS])
{
    mote_quantize(state, codes);
    state->score = mote_score(state->symbols);
    state->votes = (uint8_t)(state->votes + (state->score > 0) - ((state->recent >> 2 & 1u) != 0));
    state->recent = (uint8_t)(state->recent * 2u + (state->score > 0 ? 1u : 0u));
    return state->votes >= 2;
}
