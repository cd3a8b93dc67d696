/* mote: decides 1 for label = 1, and 0 for 0.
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

#define MOTE_HASH UINT32_C(0xe302a927)
#define MOTE_CHANNELS 3

/* ch0: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to -30083 (below -30082)
 *   symbol 1: codes -30082 to -27838 (from -30082, below -27837)
 *   symbol 2: codes -27837 to -15088 (from -27837, below -15087)
 *   symbol 3: codes -15087 to -12595 (from -15087, below -12594)
 *   symbol 4: codes -12594 to 728 (from -12594, below 729)
 *   symbol 5: codes 729 to 8974 (from 729, below 8975)
 *   symbol 6: codes 8975 to 32767 (from 8975) */
#define MOTE_CH_CH0 0
#define MOTE_CH0_SCALE 1

/* ch1: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to -21283 (below -21282)
 *   symbol 1: codes -21282 to 32767 (from -21282) */
#define MOTE_CH_CH1 1
#define MOTE_CH1_SCALE 1

/* ch2: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 236 (below 237)
 *   symbol 1: codes 237 to 6987 (from 237, below 6988)
 *   symbol 2: codes 6988 to 9790 (from 6988, below 9791)
 *   symbol 3: codes 9791 to 27048 (from 9791, below 27049)
 *   symbol 4: codes 27049 to 30848 (from 27049, below 30849)
 *   symbol 5: codes 30849 to 32767 (from 30849) */
#define MOTE_CH_CH2 2
#define MOTE_CH2_SCALE 1

typedef int16_t mote_code_t;
typedef int16_t mote_score_t;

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
