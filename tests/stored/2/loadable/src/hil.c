/* Answers `phiq hil` over serial, through the same functions that the node calls. */
#include "phiq_node.h"
#include "phiq_cycles.h"

enum { CODE_SIZE = sizeof(phiq_code_t) };
#define SCORE_SIZE (state.parameters[4]) /* on the wire, a score is as wide as the design in use needs */
static phiq_node_t node;

phiq_agent_t phiq_hil_agent;
int (*phiq_hil_extension)(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out);

static phiq_code_t codes[MOTE_CHANNELS]; /* off the stack, so that the build counts it */
static mote_state_t state; /* not the node's own, which vectors must not disturb */

static int8_t active;
static char unit[17];

static void reset(uint32_t seed)
{
    mote_init(&state, seed);
    active = mote_load(&state, phiq_store_read);
    for (uint8_t i = 0; i < 16; i++) {
        unit[i] = (char)(active < 0 ? 0 : phiq_store_read((uint8_t)active, (uint16_t)(MOTE_RECORD_UNIT + i)));
    }
    node.hash = state.hash;
    node.answer_size = (uint16_t)(MOTE_CHANNELS + SCORE_SIZE + 1);
}

#ifdef PHIQ_COUNTS_CYCLES
static uint8_t (*volatile timed)(mote_state_t *s, const phiq_code_t *c); /* so that no optimiser can inline it */
static uint8_t decision;
static struct {
    uint16_t calls;
    uint32_t total;
    uint16_t worst;
} timing; /* on an AVR, its bytes are as they go on the wire */

static uint8_t nothing(mote_state_t *s, const phiq_code_t *c)
{
    (void)s;
    (void)c;
    return 0;
}

static void call_timed(void)
{
    decision = timed(&state, codes);
}

/* It counts the cycles that mote_step takes beyond those of an empty function. */
static uint8_t decide(void)
{
    uint16_t empty, cycles;
    timed = nothing;
    empty = phiq_cycles(call_timed);
    timed = mote_step;
    cycles = phiq_cycles(call_timed);
    cycles = cycles == UINT16_MAX ? cycles : (uint16_t)(cycles - empty);
    timing.worst = cycles > timing.worst ? cycles : timing.worst;
    timing.total += cycles;
    timing.calls++;
    return decision;
}
#else
static uint8_t decide(void)
{
    return mote_step(&state, codes);
}
#endif

/* A positive score has no sign bit. Clearing it anyway shows up a score whose type has lost its sign. */
static void put_score(uint8_t *out, mote_score_t score)
{
    phiq_put(out, state.parameters[4], (uint32_t)score);
    if (score > 0) {
        out[state.parameters[4] - 1] &= 0x7F;
    }
}

static void take_codes(const uint8_t *vector)
{
    for (uint8_t i = 0; i < MOTE_CHANNELS; i++) {
        codes[i] = (phiq_code_t)phiq_get(vector + i * CODE_SIZE, CODE_SIZE);
    }
}

/* In: each channel's code. Out: each channel's symbol, the score and the decision. */
static void answer(const uint8_t *vector, uint8_t *out)
{
    take_codes(vector);
    out[MOTE_CHANNELS + SCORE_SIZE] = decide();
    for (uint8_t i = 0; i < MOTE_CHANNELS; i++) {
        out[i] = state.symbols[i];
    }
    put_score(out + MOTE_CHANNELS, state.score);
}

/* In: the slot, an offset, and then the count to read or the bytes to write. */
static int transfer(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out)
{
    const uint16_t offset = (uint16_t)phiq_get(in + 1, 2), count = type == PHIQ_READ ? in[3] : (uint16_t)(length - 3);
    if (length < 4 || in[0] > 1 || count > 16 || offset > MOTE_RECORD_SIZE - count) {
        return PHIQ_BAD_LENGTH;
    }
    if (type == PHIQ_READ) {
        for (uint8_t i = 0; i < count; i++) {
            out[i] = phiq_store_read(in[0], (uint16_t)(offset + i));
        }
        return (int)count;
    }
    if (in[0] == active || (offset | count) % 4 != 0) { /* the record in use is never written over */
        return PHIQ_BAD_LENGTH;
    }
    for (uint8_t i = 0; i < count; i = (uint8_t)(i + 4)) {
        phiq_store_write(in[0], (uint16_t)(offset + i), in + 3 + i);
    }
    return 0;
}

static int command(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out)
{
    switch (type) {
    case PHIQ_SAMPLE:
        if (length != 1 || in[0] >= MOTE_CHANNELS) {
            return PHIQ_BAD_LENGTH;
        }
        if (!phiq_read(in[0], codes)) {
            return 0;
        }
        phiq_put(out, CODE_SIZE, (uint32_t)codes[0]);
        return CODE_SIZE;
    case PHIQ_COUNTS:
        return phiq_counts(in, length, out);
    case PHIQ_STATUS:
        out[0] = (uint8_t)active;
        out[1] = mote_check(phiq_store_read, 0);
        out[2] = mote_check(phiq_store_read, 1);
        return 3;
    case PHIQ_IMAGE:
        phiq_put(out, 4, UINT32_C(0xd9fd9dff));
        phiq_put(out + 4, 4, MOTE_HASH);
        phiq_put(out + 8, 2, sizeof state.parameters);
        phiq_put(out + 10, 2, MOTE_RECORD_SIZE);
        return 12;
    case PHIQ_READ:
    case PHIQ_WRITE:
        return transfer(type, in, length, out);
#ifdef PHIQ_COUNTS_CYCLES
    case PHIQ_CYCLES:
        for (uint8_t *byte = (uint8_t *)&timing; byte != (uint8_t *)(&timing + 1); *byte++ = 0) {
            *out++ = *byte;
        }
        return sizeof timing;
#endif
    default:
        return phiq_hil_extension ? phiq_hil_extension(type, in, length, out) : PHIQ_UNKNOWN_TYPE;
    }
}

static uint8_t request[PHIQ_FRAME_SIZE(48)];
static uint8_t reply[PHIQ_FRAME_SIZE(84)];

static phiq_node_t node = {
    .hash = MOTE_HASH,
    .board = "host",
    .unit = unit,
    .receive = phiq_port_receive,
    .send = phiq_port_send,
    .window = PHIQ_RX_BUFFER,
    .answer = answer,
    .vector_size = MOTE_CHANNELS * CODE_SIZE,
    .reset = reset,
    .command = command,
    .request = request,
    .reply = reply,
    .request_size = sizeof request,
    .reply_size = sizeof reply,
};

bool phiq_hil_poll(uint16_t now_ms)
{
    return phiq_agent_poll(&phiq_hil_agent, &node, now_ms);
}
