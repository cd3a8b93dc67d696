/* Corrects each of a unit's codes by its fit, ahead of everything else. It divides only when a record is loaded. */
#define UNITY ((int64_t)1 << GAIN_SHIFT)

/* Returns the gain from the knot at `at` to the next, or 0 if that does not fit. */
static int32_t phiq_record_gain(phiq_reader_t read, uint8_t slot, uint16_t at)
{
    const int32_t run = GET32(at + 12) - GET32(at + 4);
    const int64_t gain = run == 0 ? 0 : (GET32(at + 8) - GET32(at)) * UNITY / run;
    return gain > INT32_MAX || gain < -INT32_MAX ? 0 : (int32_t)gain;
}

/* Returns whether the state can hold the fits of these inputs. The fits must lie within the record. */
static uint8_t phiq_record_corrects(phiq_reader_t read, uint8_t slot)
{
    uint16_t segments = 0;
    for (uint8_t input = 0; input < INPUTS; input++) {
        uint16_t at = phiq_record_fit_at(read, slot, input);
        for (uint8_t knots = at ? read(slot, (uint16_t)(at - 1)) : 0; knots > 1; knots--, at = (uint16_t)(at + 8)) {
            if (++segments > SEGMENTS || phiq_record_gain(read, slot, at) == 0) {
                return 0;
            }
        }
    }
    return 1;
}

/* Checks the fits of a record, and stores where they end. */
static uint8_t phiq_record_check_fits(phiq_reader_t read, uint8_t slot, uint16_t *end)
{
    if (read(slot, 0) != 2) { /* a record of version 1 has thresholds, which cannot be this design's */
        return read(slot, 0) == 1 ? OTHER_DESIGN : phiq_slot_check(read, slot);
    }
    *end = phiq_record_fits_end(read, slot);
    return *end != 0 && phiq_slot_sealed(read, slot, *end) && phiq_record_corrects(read, slot) ? GOOD : DAMAGED;
}

static void phiq_record_take_fits(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    phiq_segment_t *segment = state->segments;
    for (uint8_t input = 0; input < INPUTS; input++) {
        const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * input]);
        uint16_t at = phiq_record_fit_at(read, slot, input);
        state->fitted[input] = (uint8_t)(at ? read(slot, (uint16_t)(at - 1)) - 1 : 0);
        for (uint8_t left = state->fitted[input]; left > 0; left--, at = (uint16_t)(at + 8), segment++) {
            segment->from = GET32(at + 4);
            segment->gain = phiq_record_gain(read, slot, at);
            segment->offset = (GET32(at) * UNITY - (int64_t)segment->from * segment->gain) / FINE + UNITY / 2 - low * UNITY;
        }
    }
}

static void phiq_correct(const phiq_state_t *state, const phiq_input_t *codes, phiq_input_t *corrected)
{
    const phiq_segment_t *first = state->segments;
    for (uint8_t input = 0; input < INPUTS; first += state->fitted[input++]) {
        const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * input]), high = (int32_t)READ32(&phiq_code_limits[2 * input + 1]);
        const phiq_input_t raw = codes[input];
        const int32_t code = raw <= (phiq_input_t)low ? low : raw >= (phiq_input_t)high ? high : (int32_t)raw;
        const phiq_segment_t *segment = first;
        int64_t above_low;
        corrected[input] = raw;
        if (state->fitted[input] == 0 || IS_NO_READING(raw)) {
            continue;
        }
        for (uint8_t left = state->fitted[input]; left > 1; left--, segment++) {
            if (segment[1].gain > 0 ? code * FINE < segment[1].from : code * FINE > segment[1].from) {
                break;
            }
        }
        above_low = (int64_t)code * segment->gain + segment->offset;
        above_low = above_low < 0 ? 0 : above_low >> GAIN_SHIFT;
        corrected[input] = (phiq_input_t)(above_low < high - low ? low + (int32_t)above_low : high);
    }
}
