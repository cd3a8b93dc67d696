/* mote: decides which of 3 classes state is.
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

#define MOTE_HASH UINT32_C(0xaf0890d3)
#define MOTE_CHANNELS 1
#define MOTE_CLASSES 3
#define MOTE_CLASS_NORMAL 0 /* normal */
#define MOTE_CLASS_FAULT 1 /* fault */
#define MOTE_CLASS_OTHER 2 /* other */
#define MOTE_LABELS {"normal", "fault", "other"} /* for an array of each class's name */

/* x: code = reading * SCALE, rounded.
 *   symbol 0: codes 0 to 292 (below 293)
 *   symbol 1: codes 293 to 65535 (from 293) */
#define MOTE_CH_X 0
#define MOTE_X_SCALE 1

typedef uint16_t mote_code_t;
typedef int8_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Takes one sample, and returns the class with the highest score. A tie goes to the lower number. */
uint8_t mote_decide(const mote_code_t codes[MOTE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS]);

/* Stores the evidence in one sample for each class, against class 0, which scores 0. None can overflow.
 * Each symbol must be one that is listed above for its channel. */
void mote_scores(const uint8_t symbols[MOTE_CHANNELS], mote_score_t scores[MOTE_CLASSES]);

#ifdef __cplusplus
}
#endif

#endif
