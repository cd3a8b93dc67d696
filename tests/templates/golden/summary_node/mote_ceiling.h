/* mote_ceiling: node ceiling of a network. It turns readings into a score, and packs its symbol for the fusion centre.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. A code equal to a threshold takes the upper interval. */
#ifndef MOTE_CEILING_PHIQ_H
#define MOTE_CEILING_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_CEILING_HASH UINT32_C(0x57eadcdf)
#define MOTE_CEILING_CHANNELS 2
#define MOTE_CEILING_NO_READING 65535 /* the code to give for a sensor that has failed */
#define MOTE_CEILING_PACKET_SIZE 7

/* heat: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 490 (below 491)
 *   symbol 1: codes 491 to 508 (from 491, below 509)
 *   symbol 2: codes 509 to 529 (from 509, below 530)
 *   symbol 3: codes 530 to 65534 (from 530)
 *   symbol 4: no reading */
#define MOTE_CEILING_CH_HEAT 0
#define MOTE_CEILING_HEAT_SCALE 1

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 272 (below 273)
 *   symbol 1: codes 273 to 309 (from 273, below 310)
 *   symbol 2: codes 310 to 357 (from 310, below 358)
 *   symbol 3: codes 358 to 65534 (from 358)
 *   symbol 4: no reading */
#define MOTE_CEILING_CH_SMOKE 1
#define MOTE_CEILING_SMOKE_SCALE 1

/* It sends one symbol, for its score. If every channel has no reading, it sends a flag instead.
 *   symbol 0: the lowest scores
 *   symbol 1: from 178
 *   symbol 2: from 232
 *   symbol 3: from 318
 */

typedef uint16_t mote_ceiling_code_t;
typedef int16_t mote_ceiling_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_ceiling_code_t mote_ceiling_clamp(int32_t scaled)
{
    return (mote_ceiling_code_t)(scaled < 0 ? 0 : scaled > 65534 ? 65534 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CEILING_CHANNELS]; /* you may read the last step's symbols and scores */
    uint8_t packet[MOTE_CEILING_PACKET_SIZE];
    uint8_t count, held_over;
    uint16_t bits, sequence;
    mote_ceiling_score_t score;
    uint8_t level; /* the symbol for that score; you may read it too */
    uint8_t sent;
} mote_ceiling_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_ceiling_init(mote_ceiling_state_t *state, uint32_t seed);

/* Takes the next sample. If it returns a length, send that much of state->packet before the next step. */
uint8_t mote_ceiling_step(mote_ceiling_state_t *state, const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_ceiling_quantize(const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS], uint8_t symbols[MOTE_CEILING_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_ceiling_score_t mote_ceiling_score(const uint8_t symbols[MOTE_CEILING_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
