/* The node's fault state: it notices a sensor that has failed, and keeps that sensor from lowering an alarm.
 * Include it once, after defining:
 *
 *     FAULT_INPUTS    how many inputs there are
 *     FAULT_AFTER     the count of bad samples at which an input is in fault
 *     FAULT_RECOVERY  the good samples for which an alarm is still held after a fault, while the design catches up
 *     FAULT_FORGIVEN  what a good sample takes off that count. By default it is 1, so that a loose wire adds up
 */
#ifndef PHIQ_FAULT_H
#define PHIQ_FAULT_H

#include <stdbool.h>
#include <stdint.h>

#ifndef FAULT_FORGIVEN
#define FAULT_FORGIVEN 1u
#endif

enum { PHIQ_GOOD, PHIQ_ABSENT, PHIQ_AT_RAIL };  /* an input's health in one sample */
enum { PHIQ_UNDECIDED, PHIQ_CALM, PHIQ_ALARM }; /* what the design made of that sample */
enum { PHIQ_NO_FAULT = 255 };

#if FAULT_AFTER < 255 && FAULT_RECOVERY < 255
typedef uint8_t phiq_samples_t;
#elif FAULT_AFTER < 65535 && FAULT_RECOVERY < 65535
typedef uint16_t phiq_samples_t;
#else
typedef uint32_t phiq_samples_t;
#endif

typedef struct {
    phiq_samples_t bad;  /* bad samples, less FAULT_FORGIVEN for each good one */
    phiq_samples_t held; /* the good samples that this input must give before the alarm can end */
} phiq_input_t;

typedef struct {
    bool alarm;
    uint8_t failed; /* the first input that is in fault, or PHIQ_NO_FAULT */
    phiq_input_t inputs[FAULT_INPUTS];
} phiq_fault_t;

static inline void phiq_fault_start(phiq_fault_t *fault)
{
    fault->alarm = false;
    fault->failed = PHIQ_NO_FAULT;
    for (uint8_t i = 0; i < FAULT_INPUTS; i++) {
        fault->inputs[i].bad = fault->inputs[i].held = 0;
    }
}

/* Puts an input that is known to have failed in fault at once, without waiting for more bad samples. */
static inline void phiq_fault_declare(phiq_fault_t *fault, uint8_t input)
{
    fault->inputs[input].bad = FAULT_AFTER;
}

/* Whether an input that helped to raise the alarm is bad. Such a sample must not count toward ending the alarm. */
static inline bool phiq_fault_holds(const phiq_fault_t *fault, const uint8_t health[FAULT_INPUTS])
{
    for (uint8_t i = 0; i < FAULT_INPUTS; i++) {
        if (fault->inputs[i].held > 0 && health[i] != PHIQ_GOOD) {
            return true;
        }
    }
    return false;
}

static inline void phiq_fault_step(phiq_fault_t *fault, const uint8_t health[FAULT_INPUTS], uint8_t outcome)
{
    fault->alarm = false;
    fault->failed = PHIQ_NO_FAULT;
    for (uint8_t i = FAULT_INPUTS; i-- > 0;) {
        phiq_samples_t bad = fault->inputs[i].bad, held = fault->inputs[i].held;
        if (held > 0 && health[i] == PHIQ_GOOD && outcome != PHIQ_UNDECIDED) {
            held--;
        }
        if (held == 0 && health[i] != PHIQ_ABSENT && outcome == PHIQ_ALARM) {
            held = 1;
        }
        /* A design that decides without an absent input does not need it, except to end an alarm that it raised. */
        if (health[i] == PHIQ_AT_RAIL || (health[i] == PHIQ_ABSENT && (outcome == PHIQ_UNDECIDED || held > 0))) {
            if (++bad >= FAULT_AFTER) {
                bad = FAULT_AFTER;
                held = (phiq_samples_t)(held > 0 ? 1 + FAULT_RECOVERY : 0);
                fault->failed = i;
            }
        } else if (outcome != PHIQ_UNDECIDED) {
            bad = (phiq_samples_t)(bad > FAULT_FORGIVEN ? bad - FAULT_FORGIVEN : 0);
        }
        fault->alarm = fault->alarm || held > 0;
        fault->inputs[i].bad = bad;
        fault->inputs[i].held = held;
    }
}

#endif
