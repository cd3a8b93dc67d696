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

#define MOTE_HASH UINT32_C(0x6f2eab2b)
#define MOTE_CHANNELS 2

/* heat: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 1483 (below 148.4)
 *   symbol 1: codes 1484 to 1538 (from 148.4, below 153.9)
 *   symbol 2: codes 1539 to 1592 (from 153.9, below 159.3)
 *   symbol 3: codes 1593 to 32767 (from 159.3) */
#define MOTE_CH_HEAT 0
#define MOTE_HEAT_SCALE 10

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 282 (below 283)
 *   symbol 1: codes 283 to 298 (from 283, below 299)
 *   symbol 2: codes 299 to 339 (from 299, below 340)
 *   symbol 3: codes 340 to 32767 (from 340) */
#define MOTE_CH_SMOKE 1
#define MOTE_SMOKE_SCALE 1

typedef int16_t mote_code_t;
typedef int8_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < -32768 ? -32768 : scaled > 32767 ? 32767 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CHANNELS]; /* you may read the last step's symbols and scores */
    mote_score_t score;
    uint8_t needed; /* the evidence that a change still needs */
    uint8_t held; /* the steps for which the decision still stands */
    uint8_t decision;
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, and returns the decision, which starts at 0. Each is for 1 if its score is above 0, else 0.
 * It moves to a class once an unbroken run of samples for it has led by over 40 points in all, or 150 for class 0.
 * After a change, it lasts at least 5 samples. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
