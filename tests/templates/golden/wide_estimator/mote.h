/* mote: estimates CO, in mg/m³, as a scaled integer.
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

#define MOTE_HASH UINT32_C(0x6bc14aaf)
#define MOTE_CHANNELS 2

/* An estimate is CO, in mg/m³, times PER_UNIT. It is always within MIN..MAX. */
#define MOTE_ESTIMATE_PER_UNIT 100
#define MOTE_ESTIMATE_DECIMALS (2)
#define MOTE_ESTIMATE_UNIT "mg/m\302\263"
#define MOTE_ESTIMATE_MIN (-8000)
#define MOTE_ESTIMATE_MAX (8000)

/* ch0: code = reading * SCALE, rounded.
 *   breakpoints at codes -709172012, 1449875481, 1449875533, 1449875541
 *   which are -709172012, 1449875481, 1449875533, 1449875541 */
#define MOTE_CH_CH0 0
#define MOTE_CH0_SCALE 1

/* ch1: code = reading * SCALE, rounded.
 *   breakpoints at codes -1030105727, -966499261, -966499200, 267428984
 *   which are -1030105727, -966499261, -966499200, 267428984 */
#define MOTE_CH_CH1 1
#define MOTE_CH1_SCALE 1

typedef int32_t mote_code_t;
typedef int16_t mote_estimate_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int64_t scaled)
{
    return (mote_code_t)(scaled < INT32_MIN ? INT32_MIN : scaled > 2147483647 ? 2147483647 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    mote_estimate_t estimate; /* you may read the last sample's estimate, and `outside` */
    uint8_t outside; /* 1 if a channel was outside the logged range, so that the estimate is in doubt */
    uint8_t level;
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, stores its estimate in the state, and returns 0, as the design has no levels. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Returns the estimate for one sample, and needs no state. Beyond its breakpoints, a channel counts as at the nearest. */
mote_estimate_t mote_estimate(const mote_code_t codes[MOTE_CHANNELS]);

/* Returns 1 if a channel is outside the logged range. It takes as long as the estimate; a step gives both at once. */
uint8_t mote_outside(const mote_code_t codes[MOTE_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
