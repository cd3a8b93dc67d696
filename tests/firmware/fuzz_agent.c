/* libFuzzer's way into a generated node: this is its port. The input is a series of pieces, each a kind, a length and
 * some bytes. Odd kinds go on the line as they are. Even ones get a CRC and COBS, which a fuzzer would never guess. */
#include <stdlib.h>
#include <string.h>

#include "phiq_node.h"

static uint8_t line[300];
static size_t taken, filled;

int phiq_port_receive(void) { return taken < filled ? line[taken++] : -1; }
void phiq_port_send(uint8_t byte) { (void)byte; }
bool phiq_read(uint8_t channel, phiq_code_t *code) { *code = channel; return channel != 1; }

static uint16_t clock_ms;
uint16_t phiq_port_millis(void) { return clock_ms; }
uint8_t phiq_port_level(uint8_t pin) { return pin & 1; }

static uint8_t slots[2][MOTE_RECORD_SIZE];
uint8_t phiq_store_read(uint8_t slot, uint16_t offset) { return slots[slot][offset]; }
void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4]) { memcpy(&slots[slot][offset], word, 4); }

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
    }
    return held;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t hello[11] = {1};
    uint16_t now = 0;
    while (size >= 2) {
        const size_t length = data[1] < size - 2 ? data[1] : size - 2;
        if (data[0] & 1) {
            memcpy(line, data + 2, filled = length);
        } else {
            frame(data + 2, length);
        }
        deliver(now += data[0] * 200);
        data += length + 2;
        size -= length + 2;
    }
    /* Whatever came before, the node must still answer a greeting. */
    line[0] = 0;
    filled = 1;
    deliver(now);
    frame(hello, sizeof hello);
    if (!deliver(now)) {
        abort();
    }
    return 0;
}
