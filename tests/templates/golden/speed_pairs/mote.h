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

#define MOTE_HASH UINT32_C(0x18a6763f)
#define MOTE_CHANNELS 3

/* heat: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 1280 (below 128.1)
 *   symbol 1: codes 1281 to 1363 (from 128.1, below 136.4)
 *   symbol 2: codes 1364 to 32767 (from 136.4) */
#define MOTE_CH_HEAT 0
#define MOTE_HEAT_SCALE 10

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 291 (below 292)
 *   symbol 1: codes 292 to 307 (from 292, below 308)
 *   symbol 2: codes 308 to 312 (from 308, below 313)
 *   symbol 3: codes 313 to 32767 (from 313) */
#define MOTE_CH_SMOKE 1
#define MOTE_SMOKE_SCALE 1

/* gas: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to -23 (below -22)
 *   symbol 1: codes -22 to -20 (from -22, below -19)
 *   symbol 2: codes -19 to 5 (from -19, below 6)
 *   symbol 3: codes 6 to 32767 (from 6) */
#define MOTE_CH_GAS 2
#define MOTE_GAS_SCALE 1

typedef int16_t mote_code_t;
typedef int8_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < -32768 ? -32768 : scaled > 32767 ? 32767 : scaled);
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
