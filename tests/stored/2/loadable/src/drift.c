/* Counts each input's recent codes, so that `phiq drift --port` can compare them with the design's log. */
#include "phiq_node.h"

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

/* Where each input's bins begin, from its second. */
static const uint16_t edges[30] IN_FLASH = {
    409, 474, 486, 495, 499, 503, 507, 512, 516, 521, 526, 530, 541, 557, 597, 209, 267, 281, 291, 297,
    302, 310, 315, 321, 328, 333, 339, 351, 359, 408
};

enum { BINS = 16, CODE_SIZE = sizeof(phiq_code_t) };
enum { HALVED_AT = 512 }; /* so that old readings fade */
#define LARGEST_STEP UINT32_C(0x3FFFFF)
#define STARTED (~MOTE_HASH)

typedef struct {
    uint16_t counts[BINS], total, still;
    uint32_t steps;
    phiq_code_t last;
} tally_t;

#ifdef __AVR__ /* opening the port resets most of these boards, and the counts must outlast that */
__attribute__((section(".noinit")))
#endif
static struct {
    uint32_t started;
    tally_t inputs[PHIQ_INPUTS];
} kept;

static tally_t *tally_of(uint8_t channel)
{
    if (kept.started != STARTED) {
        for (volatile uint8_t *byte = (uint8_t *)&kept; byte != (uint8_t *)(&kept + 1); byte++) {
            *byte = 0;
        }
        kept.started = STARTED;
    }
    return &kept.inputs[channel];
}

/* The lowest code of the next bin. */
static phiq_code_t edge(uint8_t channel, uint8_t bin)
{
    return (uint16_t)READ16(&edges[channel * (BINS - 1) + bin]);
}

bool phiq_read_and_count(uint8_t channel, phiq_code_t *code)
{
    tally_t *const tally = tally_of(channel);
    const bool present = phiq_read(channel, code);
    uint8_t bin = 0;
    uint32_t step;
    if (!present || phiq_live_playing()) {
        return present;
    }
    while (bin < BINS - 1 && *code >= edge(channel, bin)) {
        bin++;
    }
    step = *code > tally->last ? (uint32_t)*code - (uint32_t)tally->last : (uint32_t)tally->last - (uint32_t)*code;
    tally->steps += tally->total == 0 ? 0 : step < LARGEST_STEP ? step : LARGEST_STEP;
    tally->still = (uint16_t)(step != 0 ? 0 : tally->still + (tally->still < UINT16_MAX));
    tally->last = *code;
    tally->counts[bin]++;
    if (++tally->total >= HALVED_AT) {
        tally->total = 0;
        tally->steps /= 2;
        for (bin = 0; bin < BINS; bin++) {
            tally->counts[bin] /= 2;
            tally->total = (uint16_t)(tally->total + tally->counts[bin]);
        }
    }
    return true;
}

int phiq_counts(const uint8_t *in, uint16_t length, uint8_t *out)
{
    const tally_t *tally;
    if (length != 2 || in[0] >= PHIQ_INPUTS || in[1] >= BINS) {
        return PHIQ_BAD_LENGTH;
    }
    tally = tally_of(in[0]);
    phiq_put(out, 2, tally->counts[in[1]]);
    phiq_put(out + 2, 4, tally->steps);
    phiq_put(out + 6, 2, tally->still);
    phiq_put(out + 8, CODE_SIZE, (uint32_t)(in[1] < BINS - 1 ? edge(in[0], in[1]) : tally->last));
    return 8 + CODE_SIZE;
}
