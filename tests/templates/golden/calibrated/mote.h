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

#define MOTE_HASH UINT32_C(0x1c61231a)
#define MOTE_CHANNELS 2

/* heat: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 1592 (below 159.3)
 *   symbol 1: codes 1593 to 32767 (from 159.3) */
#define MOTE_CH_HEAT 0
#define MOTE_HEAT_SCALE 10

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 282 (below 283)
 *   symbol 1: codes 283 to 298 (from 283, below 299)
 *   symbol 2: codes 299 to 343 (from 299, below 344)
 *   symbol 3: codes 344 to 32767 (from 344) */
#define MOTE_CH_SMOKE 1
#define MOTE_SMOKE_SCALE 1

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
    mote_score_t score;
    uint8_t recent;
    uint8_t votes;
    mote_code_t thresholds[4];
    uint8_t falling[MOTE_CHANNELS];
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, and returns 1 if at least 2 of the last 3 scores are above 0, else 0. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Returns the evidence in one sample. It cannot overflow. Each symbol must be one that is listed above for its channel. */
mote_score_t mote_score(const uint8_t symbols[MOTE_CHANNELS]);

/* `phiq calibrate` writes a unit's record into one of two slots. A reader gives any byte of either.
 * A record's CRC finds damage, and says nothing of who wrote it. */
typedef uint8_t (*mote_reader_t)(uint8_t slot, uint16_t offset);
#define MOTE_RECORD_SIZE 40
#define MOTE_RECORD_UNIT 9 /* where the unit's name starts: 16 bytes, padded with zeros */
enum {
    MOTE_RECORD_GOOD,
    MOTE_RECORD_BLANK,
    MOTE_RECORD_DAMAGED,
    MOTE_RECORD_OTHER_DESIGN,
    MOTE_RECORD_OTHER_VERSION
};

/* Call it after mote_init. It takes the newer good record, and returns its slot; from then on, give mote_step
 * this unit's raw codes. With no good record it returns -1, and the thresholds listed above stand. */
int8_t mote_load(mote_state_t *state, mote_reader_t read);

/* Returns what a slot holds, as one of the values above. */
uint8_t mote_check(mote_reader_t read, uint8_t slot);

#ifdef __cplusplus
}
#endif

#endif
