/* A port for a generated node, with a store in RAM whose power can be cut. Python loads it as a shared library. */
#include <string.h>

#include "phiq_node.h"
#include "phiq_siphash.h"

uint8_t slots[2][PHIQ_RECORD_SIZE], sent[4096];
uint32_t micros, sent_length;
int erases, bytes_until_cut = -1;
static const uint8_t *line, *line_end;

int phiq_port_receive(void) { return line < line_end ? *line++ : -1; }
void phiq_port_send(uint8_t byte) { sent[sent_length++ % sizeof sent] = byte; }
uint16_t phiq_port_millis(void) { return (uint16_t)(micros / 1000); }
uint32_t phiq_port_micros(void) { return micros; }
uint8_t phiq_port_level(uint8_t pin) { return pin & 1; }
void phiq_begin_sample(bool afresh) { (void)afresh; }
bool phiq_read(uint8_t channel, phiq_code_t *code) { *code = channel; return true; }
uint8_t phiq_store_read(uint8_t slot, uint16_t offset) { return slots[slot][offset]; }

/* With `erases` it is flash, and else EEPROM. The byte that is being written at the cut is left erased. */
void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    if (erases && offset == 0 && bytes_until_cut != 0) {
        memset(slots[slot], 0xFF, PHIQ_RECORD_SIZE);
    }
    for (int i = 0; i < 4 && bytes_until_cut != 0; i++) {
        uint8_t *const byte = &slots[slot][offset + i];
        *byte = --bytes_until_cut == 0 ? 0xFF : erases ? *byte & word[i] : word[i];
    }
}

/* Runs the loop until it has read these bytes, and returns whether it is then held. */
bool deliver(const uint8_t *bytes, int length)
{
    bool held;
    line = bytes;
    line_end = bytes + length;
    sent_length = 0;
    do {
        held = phiq_live_poll() == PHIQ_HOLD;
    } while (line < line_end);
    return held;
}

void mac(const uint8_t *key, const uint8_t *message, int length, uint8_t *out)
{
    phiq_siphash(key, message, (uint8_t)length, out);
}
