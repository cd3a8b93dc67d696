/* fire: decides 1 for label = 1, and 0 for 0.
 * It begins by zeroing, and until that ends fire_step returns FIRE_ZEROING. See fire_zero.
 * The thresholds below are for zeroed codes.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. A code equal to a threshold takes the upper interval. */
#ifndef FIRE_PHIQ_H
#define FIRE_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FIRE_HASH UINT32_C(0x7b88ba09)
#define FIRE_CHANNELS 2

/* heat: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 599 (below 600)
 *   symbol 1: codes 600 to 1023 (from 600) */
#define FIRE_CH_HEAT 0
#define FIRE_HEAT_SCALE 1

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 299 (below 300)
 *   symbol 1: codes 300 to 1023 (from 300) */
#define FIRE_CH_SMOKE 1
#define FIRE_SMOKE_SCALE 1

typedef uint16_t fire_code_t;
typedef int8_t fire_score_t;

/* What the node takes at its site is kept in one of two slots. A reader gives any byte of either. A writer is given
 * one slot's words in order, from offset 0, so a flash page may be erased at that offset. */
typedef uint8_t (*fire_reader_t)(uint8_t slot, uint16_t offset);
typedef void (*fire_writer_t)(uint8_t slot, uint16_t offset, const uint8_t word[4]);
#define FIRE_RECORD_SIZE 12

#define FIRE_ZEROING 2 /* what a step returns until the node is ready */
#define FIRE_STRETCH 16u /* the samples that it takes */
#define FIRE_NO_CHANNEL 255
enum {
    FIRE_SITE_AS_LOGGED,
    FIRE_SITE_READY,
    FIRE_SITE_TAKING,   /* it is in its first stretch */
    FIRE_SITE_UNSTEADY, /* it has started again, because `channel` moved too far. NO_CHANNEL means all together */
    FIRE_SITE_STUCK     /* it has started again, because `channel` seems dead */
};

/* You may read `status`, `channel`, `unsaved` and `head`. */
typedef struct {
    uint8_t status, channel;
    uint8_t unsaved; /* 1 from when the node is ready until fire_save succeeds */
    struct {
        uint8_t version, generation;
        uint8_t earlier; /* the count of modes, less one */
        uint8_t unlike;  /* once ready: a channel that was unlike the design's log, or NO_CHANNEL. Tell someone */
    } head;
    int8_t slot;
    uint16_t count;
    fire_reader_t read;
    uint16_t ranges[2 * FIRE_CHANNELS], entry[FIRE_CHANNELS]; /* `entry` has the baselines */
    int32_t sums[FIRE_CHANNELS];
    int32_t drifts[FIRE_CHANNELS];
    uint32_t quiet;
} fire_site_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline fire_code_t fire_clamp(int32_t scaled)
{
    return (fire_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[FIRE_CHANNELS]; /* you may read the last step's symbols and scores */
    fire_score_t score;
    fire_site_t site;
} fire_state_t;

/* Call it before the first step. This design has no use for the seed. */
void fire_init(fire_state_t *state, uint32_t seed);

/* Takes the next sample, and returns 1 if its score is above 0, else 0. */
uint8_t fire_step(fire_state_t *state, const fire_code_t codes[FIRE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void fire_quantize(const fire_code_t codes[FIRE_CHANNELS], uint8_t symbols[FIRE_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
fire_score_t fire_score(const uint8_t symbols[FIRE_CHANNELS]);

/* Starts zeroing, as fire_init does. The site must be 0 for the next FIRE_STRETCH samples. */
void fire_zero(fire_state_t *state);

/* Call it after fire_init, even on a blank store. If a slot has this design's site, the node is ready at once.
 * It returns the slot in use, or -1. */
int8_t fire_load(fire_state_t *state, fire_reader_t read);

/* Call it when site.unsaved is 1, after fire_load. It returns 1 if the store then has the site. If power fails
 * meanwhile, the store keeps the site that it had. */
uint8_t fire_save(fire_state_t *state, fire_writer_t write);

/* Makes the node decide at once, as at the site of the design's log. It is for tests. */
void fire_as_logged(fire_state_t *state);

#ifdef __cplusplus
}
#endif

#endif
