/* Made by phiq 0.1.0, optimized for speed. mote_door.h is the manual. */
#include "mote_door.h"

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

/* Bits in a packet. */
static const uint8_t mote_door_widths[1] IN_FLASH = {
    2
};

/* The symbol for no reading. */
static const uint8_t mote_door_missing[1] IN_FLASH = {
    4
};

void mote_door_quantize(const mote_door_code_t codes[MOTE_DOOR_CHANNELS], uint8_t symbols[MOTE_DOOR_CHANNELS])
{
    mote_door_code_t code;
    code = codes[MOTE_DOOR_CH_SMOKE];
    if (code < 340) {
        if (code < 299) {
            if (code < 283) {
                symbols[MOTE_DOOR_CH_SMOKE] = 0;
            } else {
                symbols[MOTE_DOOR_CH_SMOKE] = 1;
            }
        } else {
            symbols[MOTE_DOOR_CH_SMOKE] = 2;
        }
    } else if (code < 32767) {
        symbols[MOTE_DOOR_CH_SMOKE] = 3;
    } else {
        symbols[MOTE_DOOR_CH_SMOKE] = 4;
    }
}

/* A packet is its header and then bits, lowest first: the age, a flag for each failed sensor, and the samples. */
enum { HEAD = 6, AGE = 8 * HEAD, FAILED = AGE + 1, BATCH = 4 };

static void mote_door_put(mote_door_state_t *state, uint8_t value, uint8_t width)
{
    for (; width > 0; width--, value >>= 1, state->bits++) {
        if (value & 1u) {
            uint8_t *const byte = &state->packet[state->bits / 8];
            *byte = (uint8_t)(*byte | (1u << (state->bits % 8)));
        }
    }
}

static void mote_door_append(mote_door_state_t *state)
{
    if (state->count++ == 0) {
        for (uint8_t i = 0; i < MOTE_DOOR_PACKET_SIZE; i++) {
            state->packet[i] = 0;
        }
        state->bits = FAILED;
        for (uint8_t channel = 0; channel < MOTE_DOOR_CHANNELS; channel++) {
            mote_door_put(state, state->symbols[channel] == (uint8_t)READ8(&mote_door_missing[channel]), 1);
        }
    }
    for (uint8_t channel = 0; channel < MOTE_DOOR_CHANNELS; channel++) {
        const uint8_t symbol = state->symbols[channel] == (uint8_t)READ8(&mote_door_missing[channel]) ? 0 : state->symbols[channel];
        mote_door_put(state, symbol, (uint8_t)READ8(&mote_door_widths[channel]));
    }
}

static uint8_t mote_door_close(mote_door_state_t *state)
{
    state->packet[0] = 40; /* the design's tag */
    state->packet[1] = 242;
    state->packet[2] = 1; /* this node */
    state->packet[3] = (uint8_t)state->sequence;
    state->packet[4] = (uint8_t)(state->sequence >> 8);
    state->packet[5] = state->count;
    state->packet[HEAD] = (uint8_t)(state->packet[HEAD] | state->held_over);
    state->sequence++;
    state->count = 0;
    return (uint8_t)((state->bits + 7) / 8);
}

void mote_door_init(mote_door_state_t *state, uint32_t seed)
{
    for (uint8_t channel = 0; channel < MOTE_DOOR_CHANNELS; channel++) {
        state->symbols[channel] = 0;
    }
    state->sequence = state->bits = 0;
    state->count = state->held_over = 0;
    (void)seed;
}

uint8_t mote_door_step(mote_door_state_t *state, const mote_door_code_t codes[MOTE_DOOR_CHANNELS])
{
    if (state->held_over) {
        mote_door_append(state);
        state->held_over = 0;
    }
    mote_door_quantize(codes, state->symbols);
    /* A packet says once which sensors have failed, so a change ends it, and this sample starts the next. */
    for (uint8_t channel = 0; channel < MOTE_DOOR_CHANNELS && state->count > 0; channel++) {
        const unsigned at = FAILED + (unsigned)channel;
        const uint8_t failed = state->symbols[channel] == (uint8_t)READ8(&mote_door_missing[channel]);
        if (failed != ((state->packet[at / 8] >> (at % 8)) & 1)) {
            state->held_over = 1;
            return mote_door_close(state);
        }
    }
    mote_door_append(state);
    return state->count == BATCH ? mote_door_close(state) : 0;
}
