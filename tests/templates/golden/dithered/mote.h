/* mote: decides 1 for state = fire, and 0 for calm.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. A code equal to a threshold takes the upper interval. */
#ifndef MOTE_PHIQ_H
#define MOTE_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_HASH UINT32_C(0xe42efedc)
#define MOTE_CHANNELS 1

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 282 (below 283)
 *   symbol 0: codes 283 to 336 (from 283, below 337), but symbol 1 at random, 32768 times in 65536
 *   symbol 1: codes 337 to 65535 (from 337) */
#define MOTE_CH_SMOKE 0
#define MOTE_SMOKE_SCALE 1

typedef uint16_t mote_code_t;
typedef int16_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CHANNELS]; /* you may read the last step's symbols and scores */
    mote_score_t score;
    uint32_t random;
} mote_state_t;

/* Call it before the first step. The same seed gives the same draws, so give each unit its own. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, and returns 1 if its score is above 0, else 0. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
