/* Answers `phiq hil` over serial, through the same functions that the node calls. */
#include "phiq_node.h"
#include "phiq_cycles.h"

enum { CODE_SIZE = sizeof(phiq_code_t), SCORE_SIZE = sizeof(mote_ceiling_score_t) };

phiq_agent_t phiq_hil_agent;
int (*phiq_hil_extension)(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out);

static phiq_code_t codes[MOTE_CEILING_CHANNELS]; /* off the stack, so that the build counts it */
static mote_ceiling_state_t state; /* not the node's own, which vectors must not disturb */

static void reset(uint32_t seed)
{
    mote_ceiling_init(&state, seed);
}

#ifdef PHIQ_COUNTS_CYCLES
static uint8_t (*volatile timed)(mote_ceiling_state_t *s, const phiq_code_t *c); /* so that no optimiser can inline it */
static uint8_t decision;
static struct {
    uint16_t calls;
    uint32_t total;
    uint16_t worst;
} timing; /* on an AVR, its bytes are as they go on the wire */

static uint8_t nothing(mote_ceiling_state_t *s, const phiq_code_t *c)
{
    (void)s;
    (void)c;
    return 0;
}

static void call_timed(void)
{
    decision = timed(&state, codes);
}

/* It counts the cycles that mote_ceiling_step takes beyond those of an empty function. */
static uint8_t decide(void)
{
    uint16_t empty, cycles;
    timed = nothing;
    empty = phiq_cycles(call_timed);
    timed = mote_ceiling_step;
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
    return mote_ceiling_step(&state, codes);
}
#endif

static void take_codes(const uint8_t *vector)
{
    for (uint8_t i = 0; i < MOTE_CEILING_CHANNELS; i++) {
        codes[i] = (phiq_code_t)phiq_get(vector + i * CODE_SIZE, CODE_SIZE);
    }
}

enum { VALUE_SIZE = sizeof(mote_ceiling_value_t), SAMPLE_SIZE = MOTE_CEILING_CHANNELS * CODE_SIZE };

/* Each feature's symbol, the score and the decision. */
static void put_answer(uint8_t *out, uint8_t decided)
{
    (void)decided;
    phiq_put(out + MOTE_CEILING_FEATURES, SCORE_SIZE, (uint32_t)state.score);
    out[MOTE_CEILING_FEATURES + SCORE_SIZE] = state.level;
    for (uint8_t i = 0; i < MOTE_CEILING_FEATURES; i++) {
        out[i] = state.symbols[i];
    }
}

/* A vector is each feature's value. */
static void take_values(const uint8_t *vector)
{
    for (uint8_t i = 0; i < MOTE_CEILING_FEATURES; i++) {
        state.values[i] = (mote_ceiling_value_t)phiq_get(vector + i * VALUE_SIZE, VALUE_SIZE);
    }
}

static void answer(const uint8_t *vector, uint8_t *out)
{
    take_values(vector);
    put_answer(out, mote_ceiling_step_values(&state));
}

/* It steps samples until one ends a window, or changes the class. In: the class so far, and the samples. */
static int stream(const uint8_t *in, uint16_t length, uint8_t *out)
{
    const uint8_t *sample = in + 1;
    if (length < 1 + SAMPLE_SIZE || (length - 1u) % SAMPLE_SIZE != 0) {
        return PHIQ_BAD_LENGTH;
    }
    out[0] = 0;
    do {
        take_codes(sample);
        sample += SAMPLE_SIZE;
        out[0]++;
        decide();
        out[1] = state.level;
    } while (sample != in + length && !state.fresh && out[1] == in[0]);
    if (!state.fresh) {
        return 2;
    }
    for (uint8_t i = 0; i < MOTE_CEILING_FEATURES; i++) {
        phiq_put(out + 2 + i * VALUE_SIZE, VALUE_SIZE, state.values[i]);
    }
    put_answer(out + 2 + sizeof state.values, out[1]);
    return (int)(2 + sizeof state.values + MOTE_CEILING_FEATURES + SCORE_SIZE + 1);
}

/* In: vectors. Out: how many it took before a packet was due, and that packet, if one was. */
static int pack(const uint8_t *in, uint16_t length, uint8_t *out)
{
    enum { VECTOR = sizeof state.values };
    uint8_t size = 0;
    for (out[0] = 0; length >= VECTOR && size == 0; length = (uint16_t)(length - VECTOR), in += VECTOR, out[0]++) {
        take_values(in);
        size = mote_ceiling_step_values(&state);
    }
    for (uint8_t i = 0; i < size; i++) {
        out[1 + i] = state.packet[i];
    }
    return 1 + size;
}

static int command(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out)
{
    switch (type) {
    case PHIQ_STREAM:
        return stream(in, length, out);
    case PHIQ_PACK:
        return pack(in, length, out);
    case PHIQ_SEQUENCE: /* so that the host can see it wrap */
        if (length != 2) {
            return PHIQ_BAD_LENGTH;
        }
        state.sequence = (uint16_t)phiq_get(in, 2);
        return 0;
    case PHIQ_SAMPLE:
        if (length != 1 || in[0] >= MOTE_CEILING_CHANNELS) {
            return PHIQ_BAD_LENGTH;
        }
        if (!phiq_read(in[0], codes)) {
            return 0;
        }
        phiq_put(out, CODE_SIZE, (uint32_t)codes[0]);
        return CODE_SIZE;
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

static uint8_t request[PHIQ_FRAME_SIZE(241)];
static uint8_t reply[PHIQ_FRAME_SIZE(37)];

static const phiq_node_t node = {
    .hash = MOTE_CEILING_HASH,
    .board = "host",
    .unit = "",
    .receive = phiq_port_receive,
    .send = phiq_port_send,
    .window = PHIQ_RX_BUFFER,
    .answer = answer,
    .vector_size = sizeof state.values,
    .answer_size = MOTE_CEILING_FEATURES + SCORE_SIZE + 1,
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
