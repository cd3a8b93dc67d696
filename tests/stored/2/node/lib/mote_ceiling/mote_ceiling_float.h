/* From a reading in your units to its code. Optional: mote_ceiling.h and mote_ceiling.c use no floating point without it. */
#ifndef MOTE_CEILING_PHIQ_FLOAT_H
#define MOTE_CEILING_PHIQ_FLOAT_H

#include <stdbool.h>

#include "mote_ceiling.h"

/* Scales a reading, rounds it (halves to even) and holds it within the channel's range, as phiq did with the log.
 * NaN, which many drivers give for a failed read, is no reading: it returns false, and leaves the code alone. */
static inline bool mote_ceiling_from_float(uint8_t channel, double reading, mote_ceiling_code_t *code)
{
    volatile union {
        float value;
        uint32_t bits;
    } narrow; /* its bits tell NaN, where -ffast-math would drop a comparison */
    volatile double scaled; /* so that no compiler fuses the product with the sum, which rounds differently */
    double rest;
    mote_ceiling_code_t low, high, whole;
    switch (channel) {
    case MOTE_CEILING_CH_HEAT:
        scaled = reading * (double)MOTE_CEILING_HEAT_SCALE;
        low = 0;
        high = 65535;
        break;
    case MOTE_CEILING_CH_SMOKE:
        scaled = reading * (double)MOTE_CEILING_SMOKE_SCALE;
        low = 0;
        high = 65535;
        break;
    default:
        return false;
    }
    narrow.value = (float)reading;
    if ((narrow.bits & UINT32_C(0x7FFFFFFF)) > UINT32_C(0x7F800000)) {
        return false;
    }
    if (scaled <= (double)low || scaled >= (double)high) {
        *code = scaled <= (double)low ? low : high;
        return true;
    }
    whole = (mote_ceiling_code_t)scaled;
    rest = scaled - (double)whole;
    if (whole % 2 != 0 ? rest >= 0.5 : rest > 0.5) {
        whole++;
    } else if (whole % 2 != 0 ? rest <= -0.5 : rest < -0.5) {
        whole--;
    }
    *code = whole;
    return true;
}

#endif
