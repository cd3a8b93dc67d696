/* mote: decides 1 for state = fault, and 0 for normal|other.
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

#define MOTE_HASH UINT32_C(0xa84ae3de)
#define MOTE_CHANNELS 2
#define MOTE_FEATURES 2
#define MOTE_WINDOW 16u /* samples */
#define MOTE_HOP 8u /* from the start of one window to that of the next */
#define MOTE_PERIOD_US UINT32_C(10000) /* step it this often: it was designed for 100 Hz */

/* x: code = reading * SCALE, rounded. */
#define MOTE_CH_X 0
#define MOTE_X_SCALE 1

/* y: code = reading * SCALE, rounded. */
#define MOTE_CH_Y 1
#define MOTE_Y_SCALE 1

/* The features, in the order of state.values and state.symbols.
 * 0: x: energy at 22 to 28 Hz / mean step, in dB
 *   symbol 0: codes 0 to 1634 (below -13.405 dB)
 *   symbol 1: codes 1635 to 1647 (from -13.405, below -12.794 dB)
 *   symbol 2: codes 1648 to 1655 (from -12.794, below -12.417 dB)
 *   symbol 3: codes 1656 to 4095 (from -12.417 dB)
 * 1: y: spread
 *   symbol 0: codes 0 to 153 (below 9.625)
 *   symbol 1: codes 154 to 222 (from 9.625, below 13.938)
 *   symbol 2: codes 223 to 227 (from 13.938, below 14.25)
 *   symbol 3: codes 228 to 4080 (from 14.25) */

typedef uint16_t mote_code_t;

/* One straight piece of a unit's fit. It is the library's own. */
typedef struct {
    int64_t offset;
    int32_t from, gain;
} mote_segment_t;
typedef uint16_t mote_value_t;

/* What an open window has gathered. It is the library's own. */
typedef struct {
    int16_t fourier1_re;
    int16_t fourier1_im;
    uint16_t sum3;
    uint16_t sum6;
    uint16_t deviation8;
    uint16_t sum10;
    uint8_t step4;
    uint8_t count;
    uint8_t wait; /* samples until it opens */
} mote_window_t;
typedef int8_t mote_score_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_FEATURES]; /* you may read the last step's symbols and scores */
    mote_score_t score;
    uint8_t recent;
    uint8_t votes;
    uint8_t fresh; /* 1 if the last step ended a window; you may read this, and its features' values */
    mote_value_t values[MOTE_FEATURES];
    uint8_t latest;
    mote_window_t windows[2];
    uint8_t fitted[MOTE_CHANNELS]; /* the count of each input's segments */
    mote_segment_t segments[10];
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next window, and returns 1 if at least 2 of the last 3 scores are above 0, else 0. */
uint8_t mote_step_values(mote_state_t *state);

/* Takes every sample, at the log's rate. It returns the latest window's class, and 0 before the first.
 * When a window ends, it fills state->values and calls mote_step_values, so you need not. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_quantize(const mote_value_t values[MOTE_FEATURES], uint8_t symbols[MOTE_FEATURES]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_score_t mote_score(const uint8_t symbols[MOTE_FEATURES]);

/* `phiq calibrate` writes a unit's record into one of two slots. A reader gives any byte of either.
 * A record's CRC finds damage, and says nothing of who wrote it. */
typedef uint8_t (*mote_reader_t)(uint8_t slot, uint16_t offset);
#define MOTE_RECORD_SIZE 140
#define MOTE_RECORD_UNIT 9 /* where the unit's name starts: 16 bytes, padded with zeros */
enum {
    MOTE_RECORD_GOOD,
    MOTE_RECORD_BLANK,
    MOTE_RECORD_DAMAGED,
    MOTE_RECORD_OTHER_DESIGN,
    MOTE_RECORD_OTHER_VERSION
};

/* Call it after mote_init. It takes the newer good record, and returns its slot; from then on, give mote_step
 * this unit's raw codes. With no good record it returns -1, and the codes are taken as they are. */
int8_t mote_load(mote_state_t *state, mote_reader_t read);

/* Returns what a slot holds, as one of the values above. */
uint8_t mote_check(mote_reader_t read, uint8_t slot);

#ifdef __cplusplus
}
#endif

#endif
