/* mote: decides which of 3 classes kind is.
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

#define MOTE_HASH UINT32_C(0x79786a75)
#define MOTE_CHANNELS 3
#define MOTE_CLASSES 3
#define MOTE_CLASS_K0 0 /* k0 */
#define MOTE_CLASS_K1 1 /* k1 */
#define MOTE_CLASS_K2 2 /* k2 */
#define MOTE_LABELS {"k0", "k1", "k2"} /* for an array of each class's name */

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

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CHANNELS]; /* you may read the last step's symbols and scores */
    mote_score_t scores[MOTE_CLASSES];
    uint16_t needed; /* the evidence that a change still needs */
    uint8_t vote; /* the class that won the last sample */
    uint8_t decision;
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, and returns the decision, which starts at 0. Each is for the class with the highest score. A tie goes to the lower number.
 * It moves to a class once an unbroken run of samples for it has led by over 9 points in all, or 5 for class 0. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_quantize(const mote_code_t codes[MOTE_CHANNELS], uint8_t symbols[MOTE_CHANNELS]);

/* Stores the evidence in one sample for each class, against class 0, which scores 0. None can overflow.
 * Each symbol must be one that is listed above for its channel. */
void mote_scores(const uint8_t symbols[MOTE_CHANNELS], mote_score_t scores[MOTE_CLASSES]);

#ifdef __cplusplus
}
#endif

#endif
