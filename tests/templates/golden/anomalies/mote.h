/* mote: decides 1 for an anomaly, and 0 for readings like those it was designed on. A higher score is stranger.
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

#define MOTE_HASH UINT32_C(0xaf3fd419)
#define MOTE_CHANNELS 2

/* x: code = reading * SCALE, rounded.
 *   symbol 3: codes 0 to 213 (below 214)
 *   symbol 0: codes 214 to 426 (from 214, below 427)
 *   symbol 1: codes 427 to 585 (from 427, below 586)
 *   symbol 2: codes 586 to 771 (from 586, below 772)
 *   symbol 3: codes 772 to 65535 (from 772) */
#define MOTE_CH_X 0
#define MOTE_X_SCALE 1

/* y: code = reading * SCALE, rounded.
 *   symbol 3: codes 0 to 453 (below 454)
 *   symbol 0: codes 454 to 480 (from 454, below 481)
 *   symbol 1: codes 481 to 523 (from 481, below 524)
 *   symbol 2: codes 524 to 546 (from 524, below 547)
 *   symbol 3: codes 547 to 65535 (from 547) */
#define MOTE_CH_Y 1
#define MOTE_Y_SCALE 1

typedef uint16_t mote_code_t;
typedef int16_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Takes one sample, and returns 1 if its score is above 0, else 0. */
uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
