/* mote: estimates CO, in mg/m³, as a scaled integer.
 * It is loadable: what is said here of breakpoints, the estimate's range and the levels is of its built-in design.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. It does not divide. */
#ifndef MOTE_PHIQ_H
#define MOTE_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_HASH UINT32_C(0xbbffba5d)
#define MOTE_CHANNELS 3
#define MOTE_NO_READING 65535 /* the code to give for a sensor that has failed */

/* An estimate is CO, in mg/m³, times PER_UNIT. It is always within MIN..MAX. */
#define MOTE_ESTIMATE_PER_UNIT 100
#define MOTE_ESTIMATE_DECIMALS (2)
#define MOTE_ESTIMATE_UNIT "mg/m\302\263"
#define MOTE_ESTIMATE_MIN (-8000)
#define MOTE_ESTIMATE_MAX (8000)

/* The level starts at 0: below -20.
 * Level 1, -20 to 20, begins at an estimate of -2000, and ends below -3000.
 * Level 2, 20 or more, begins at an estimate of 2000, and ends below 1000.
 */
#define MOTE_CLASSES 3
#define MOTE_LABELS {"below -20", "-20 to 20", "20 or more"} /* for an array of each level's name */

/* ch0: code = reading * SCALE, rounded.
 *   breakpoints at codes 16332, 30915, 31105
 *   which are 16332, 30915, 31105 */
#define MOTE_CH_CH0 0
#define MOTE_CH0_SCALE 1

/* ch1: code = reading * SCALE, rounded.
 *   breakpoints at codes 1806, 26734, 26735, 26752, 35266
 *   which are 1806, 26734, 26735, 26752, 35266 */
#define MOTE_CH_CH1 1
#define MOTE_CH1_SCALE 1

/* ch2: code = reading * SCALE, rounded.
 *   breakpoints at codes 1299, 25043, 25044
 *   which are 1299, 25043, 25044 */
#define MOTE_CH_CH2 2
#define MOTE_CH2_SCALE 1

typedef uint16_t mote_code_t;

/* One straight piece of a unit's fit. It is the library's own. */
typedef struct {
    int64_t offset;
    int32_t from, gain;
} mote_segment_t;
typedef int32_t mote_estimate_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65534 ? 65534 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    mote_estimate_t estimate; /* you may read the last sample's estimate, and `outside` */
    uint8_t outside; /* 1 if a channel was outside the logged range, so that the estimate is in doubt */
    uint8_t level;
    uint8_t fitted[MOTE_CHANNELS]; /* the count of each input's segments */
    mote_segment_t segments[11];
    uint32_t hash; /* of the design in use; you may read it */
    int32_t rule[7];
    uint8_t parameters[356];
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, stores its estimate in the state, and returns its level. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* `phiq load` and `phiq calibrate` write a record into one of two slots. A reader gives any byte of either.
 * A record's CRC finds damage, and says nothing of who wrote it. */
typedef uint8_t (*mote_reader_t)(uint8_t slot, uint16_t offset);
#define MOTE_RECORD_SIZE 512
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
