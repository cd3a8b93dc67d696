/* mote: decides 1 for state = fire, and 0 for calm.
 * It is a network's fusion centre, so its codes are the nodes' symbols. mote_centre.h takes packets.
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

#define MOTE_HASH UINT32_C(0x0b78ae1b)
#define MOTE_CHANNELS 2
#define MOTE_CH_HEAT 0 /* heat: symbols 0 to 3, or 4 for no reading */
#define MOTE_CH_SMOKE 1 /* smoke: symbols 0 to 3, or 4 for no reading */

typedef uint8_t mote_code_t;
typedef int8_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 255 ? 255 : scaled);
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
