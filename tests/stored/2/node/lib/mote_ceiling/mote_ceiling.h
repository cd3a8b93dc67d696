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

#define MOTE_CEILING_HASH UINT32_C(0xfc8214c3)
#define MOTE_CEILING_CHANNELS 2
#define MOTE_CEILING_FEATURES 2
#define MOTE_CEILING_WINDOW 8u /* samples */
#define MOTE_CEILING_HOP 8u /* from the start of one window to that of the next */
#define MOTE_CEILING_PERIOD_US UINT32_C(10000) /* step it this often: it was designed for 100 Hz */
#define MOTE_CEILING_PACKET_SIZE 7

/* heat: code = reading * SCALE, rounded. */
#define MOTE_CEILING_CH_HEAT 0
#define MOTE_CEILING_HEAT_SCALE 1

/* smoke: code = reading * SCALE, rounded. */
#define MOTE_CEILING_CH_SMOKE 1
#define MOTE_CEILING_SMOKE_SCALE 1

/* The features, in the order of state.values and state.symbols.
 * 0: heat: mean
 *   symbol 0: codes 0 to 1057 (below 511.25)
 *   symbol 1: codes 1058 to 1075 (from 511.25, below 513.5)
 *   symbol 2: codes 1076 to 1088 (from 513.5, below 515.12)
 *   symbol 3: codes 1089 to 2040 (from 515.12)
 *   symbol 4: no reading
 * 1: smoke: mean
 *   symbol 0: codes 0 to 1047 (below 314)
 *   symbol 1: codes 1048 to 1062 (from 314, below 315.88)
 *   symbol 2: codes 1063 to 1086 (from 315.88, below 318.88)
 *   symbol 3: codes 1087 to 2040 (from 318.88)
 *   symbol 4: no reading
 */

/* It sends one symbol, for its score. If every channel has no reading, it sends a flag instead.
 *   symbol 0: the lowest scores
 *   symbol 1: from 127
 *   symbol 2: from 203
 *   symbol 3: from 319
 */

typedef uint16_t mote_ceiling_code_t;
typedef uint16_t mote_ceiling_value_t;

/* What an open window has gathered. It is the library's own. */
typedef struct {
    uint16_t sum1;
    uint16_t sum3;
    uint8_t count;
    uint8_t incomplete;
} mote_ceiling_window_t;
typedef int16_t mote_ceiling_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_ceiling_code_t mote_ceiling_clamp(int32_t scaled)
{
    return (mote_ceiling_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Yours to keep, one for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CEILING_FEATURES]; /* of the last step; you may read these two */
    uint8_t packet[MOTE_CEILING_PACKET_SIZE];
    uint8_t count, held_over;
    uint16_t bits, sequence;
    mote_ceiling_score_t score;
    uint8_t level; /* the symbol for that score; you may read it too */
    uint8_t sent;
    uint8_t fresh; /* 1 if the last step ended a window; you may read this, and its features' values */
    mote_ceiling_value_t values[MOTE_CEILING_FEATURES];
    uint8_t latest;
    mote_ceiling_window_t windows[1];
} mote_ceiling_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_ceiling_init(mote_ceiling_state_t *state, uint32_t seed);

/* mote_ceiling_step calls this when a window ends, so you need not. Here a sample is the whole of state->values. */
/* Takes the next sample, once a window. If it returns a length, send that much of state->packet before the next step. */
uint8_t mote_ceiling_step_values(mote_ceiling_state_t *state);

/* Takes every sample, at the log's rate. If it returns a length, send that much of state->packet before the next
 * window ends. */
uint8_t mote_ceiling_step(mote_ceiling_state_t *state, const mote_ceiling_code_t codes[MOTE_CEILING_CHANNELS]);

/* In place of a step, for a sample that lacks a reading. Each window that has it is sent as no reading. */
uint8_t mote_ceiling_skip(mote_ceiling_state_t *state);

/* Each channel's symbol, as listed above. */
void mote_ceiling_quantize(const mote_ceiling_value_t values[MOTE_CEILING_FEATURES], uint8_t symbols[MOTE_CEILING_FEATURES]);

/* The evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_ceiling_score_t mote_ceiling_score(const uint8_t symbols[MOTE_CEILING_FEATURES]);

#ifdef __cplusplus
}
#endif

#endif
