/* libFuzzer's way into a generated node: this is its port. The input is a series of pieces, each a kind, a length and
 * some bytes. Odd kinds go on the line as they are. Even ones get a CRC and COBS, which a fuzzer would never guess.
 * With the lock, one kind also answers the challenge. A host that has not done so must never get its way. */
#include <stdlib.h>
#include <string.h>

#include "phiq_node.h"

static uint8_t line[300];
static size_t taken, filled;

int phiq_port_receive(void) { return taken < filled ? line[taken++] : -1; }
static uint8_t sent[64];
static size_t sent_length;
void phiq_port_send(uint8_t byte) { sent[sent_length++ % sizeof sent] = byte; }
void phiq_begin_sample(bool afresh) { (void)afresh; }
bool phiq_read(uint8_t channel, phiq_code_t *code) { *code = channel; return channel != 1; }

static uint16_t clock_ms;
uint16_t phiq_port_millis(void) { return clock_ms; }
uint32_t phiq_port_micros(void) { return clock_ms; }
uint8_t phiq_port_level(uint8_t pin) { return pin & 1; }

static uint8_t slots[2][PHIQ_RECORD_SIZE];
static bool shut; /* the unit is locked, and no challenge has been answered since the last goodbye */
uint8_t phiq_store_read(uint8_t slot, uint16_t offset) { return slots[slot][offset]; }
void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    if (shut) {
        abort();
    }
    memcpy(&slots[slot][offset], word, 4);
}

static void frame(const uint8_t *data, size_t size)
{
    uint8_t body[260];
    uint32_t crc = ~0u;
    size_t code_at = 0;
    memcpy(body, data, size);
    for (size_t i = 0; i < size * 8; i++) {
        crc ^= i % 8 ? 0 : data[i / 8];
        crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    crc = ~crc;
    memcpy(body + size, &crc, 4);
    filled = 1;
    for (size_t i = 0; i < size + 4; i++) {
        if (body[i]) {
            line[filled++] = body[i];
        }
        if (!body[i] || filled - code_at == 255) {
            line[code_at] = (uint8_t)(filled - code_at);
            code_at = filled++;
        }
    }
    line[code_at] = (uint8_t)(filled - code_at);
    line[filled++] = 0;
}

static bool deliver(uint16_t now)
{
    bool held = false;
    for (taken = 0, clock_ms = now; taken < filled;) {
        held = phiq_live_poll() == PHIQ_HOLD;
        if (shut && (held || phiq_live_playing() || phiq_live_feeds(0) || phiq_live_feeds(1))) {
            abort();
        }
    }
    return held;
}

/* Whether the node is then held. */
static bool ask(uint8_t type, uint8_t sequence, const uint8_t *payload, size_t size)
{
    uint8_t body[32] = {type, sequence};
    memcpy(body + 3, payload, size);
    line[0] = 0;
    filled = 1;
    deliver((uint16_t)(clock_ms + 250));
    sent_length = 0;
    frame(body, 3 + size);
    return deliver((uint16_t)(clock_ms + 250));
}

static const uint8_t zeros[25];

#ifdef PHIQ_CONTENT_SIZE
#include "phiq_siphash.h"

/* The key is all zeros, so only the challenge stands between the fuzzer and the node. */
static bool greet(void)
{
    uint8_t reply[sizeof sent], mac[8];
    ask(1, 0, zeros, 8);
    ask(PHIQ_CHALLENGE, 1, zeros, 0);
    memcpy(reply, sent, sizeof sent);
    for (size_t code_at = 1; code_at < sent_length - 1; code_at += sent[code_at]) {
        reply[code_at] = 0;
    }
    phiq_siphash(zeros, reply + 2 + 3 + 8, 8, mac);
    shut = false;
    return ask(PHIQ_UNLOCK, 2, mac, 8);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    ask(1, 0, zeros, 8);
    ask(PHIQ_LOCK, 1, zeros, 25);
    return 0;
}

/* A grant to keep feeds lasts until a reset, so it would carry over to the next input. */
static bool is_skipped(const uint8_t *body, size_t length) { return !shut && length && body[0] == PHIQ_KEEP_FEEDS; }

static void start(void)
{
    ask(2, 0, zeros, 0);
    clock_ms += 30000;
    ask(2, 0, zeros, 0);
    shut = true;
}
#else
static bool greet(void) { return ask(1, 0, zeros, 8); }
static bool is_skipped(const uint8_t *body, size_t length) { return false; }
static void start(void) {}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    start();
    while (size >= 2) {
        const size_t length = data[1] < size - 2 ? data[1] : size - 2;
        if (data[0] == 2) {
            greet();
            filled = 0;
        } else if (data[0] & 1 || is_skipped(data + 2, length)) {
            memcpy(line, data + 2, filled = length);
        } else {
            frame(data + 2, length);
        }
        deliver((uint16_t)(clock_ms + data[0] * 200));
        data += length + 2;
        size -= length + 2;
    }
    /* Whatever came before, the node must still answer a greeting. */
    if (!greet()) {
        abort();
    }
    return 0;
}
