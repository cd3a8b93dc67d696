/* Checks, copies and runs a loaded design's thresholds and tables. */
enum { HIGHEST_AT = RULE_AT + 4 * RULE_CONSTANTS, QUANTIZERS_AT = HIGHEST_AT + CHANNELS };
enum { HAS_CUTS = 0x80 }; /* added to a table's size of score */

/* Returns whether the tables from `at` on name only real channels, and end before `end`. */
static uint8_t phiq_record_are_tables(phiq_reader_t read, uint8_t slot, uint16_t start, uint16_t at, uint16_t end)
{
    while (read(slot, at) != 0) {
        const uint8_t has_cuts = read(slot, at) & HAS_CUTS, size = read(slot, at++) & (HAS_CUTS - 1);
        uint32_t bytes = (uint32_t)size * read(slot, (uint16_t)(start + WIDTH_AT));
        for (uint8_t left = read(slot, at++); left > 0; left--) {
            if (at >= end || bytes >= CAPACITY || read(slot, at) >= CHANNELS) {
                return 0;
            }
            const uint8_t channel = read(slot, at++);
            const uint8_t highest = read(slot, has_cuts ? at : (uint16_t)(start + HIGHEST_AT + channel));
            at = (uint16_t)(has_cuts ? at + 1 + highest : at);
            bytes *= highest + 1u;
        }
        if (!IS_SIZE(size) || at + bytes >= end) {
            return 0;
        }
        at = (uint16_t)(at + bytes);
    }
    return 1;
}

/* Returns whether the parameters that begin at `start` keep every later step within bounds. */
static uint8_t phiq_record_is_design(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    const uint16_t end = (uint16_t)(start + CAPACITY < CRC_AT ? start + CAPACITY : CRC_AT);
    uint16_t at = (uint16_t)(start + QUANTIZERS_AT);
    if (at >= end || !phiq_record_has_head(read, slot, start)) {
        return 0;
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = read(slot, at), highest = read(slot, (uint16_t)(start + HIGHEST_AT + channel));
        at = (uint16_t)(at + 1 + count * (unsigned)CODE_SIZE);
        if ((HAS_NO_READING && count == 0) || at + count + 1 >= end) {
            return 0;
        }
        for (int interval = 0; interval <= count; interval++) {
            if (read(slot, at++) > highest) {
                return 0;
            }
        }
    }
    return phiq_record_are_tables(read, slot, start, at, end);
}

/* Copies the parameters that begin at `start` into the state. */
static void phiq_record_copy(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    phiq_record_copy_bytes(state, read, slot, start);
    state->tables_at = QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        state->tables_at = (uint16_t)(state->tables_at + 2 + state->parameters[state->tables_at] * (CODE_SIZE + 1u));
        state->falling[channel] = 0;
    }
}

static void phiq_record_quantize(phiq_state_t *state, const phiq_code_t codes[CHANNELS])
{
    const uint8_t *at = state->parameters + QUANTIZERS_AT;
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = *at++;
        uint8_t passed = 0;
        for (uint8_t left = count; left > 0; left--, at += CODE_SIZE) {
            if (codes[channel] >= (phiq_code_t)phiq_record_number(at, CODE_SIZE)) {
                passed++;
            }
        }
        state->symbols[channel] = at[phiq_slot_interval(state->falling[channel], passed, count)];
        at += count + 1;
    }
}

/* Adds up one column of the tables. The sum is unsigned, so that no record can make it overflow. */
static phiq_score_t phiq_record_sum(const phiq_state_t *state, uint8_t column)
{
    const uint8_t *at = state->parameters + state->tables_at;
    const uint8_t width = state->parameters[WIDTH_AT];
    uint32_t total = 0;
    while (*at != 0) {
        const uint8_t has_cuts = *at & HAS_CUTS, size = *at++ & (HAS_CUTS - 1);
        unsigned index = 0, count = 1;
        for (uint8_t left = *at++; left > 0; left--, at++) {
            const uint8_t symbol = state->symbols[*at];
            unsigned levels = state->parameters[HIGHEST_AT + *at] + 1u, digit = symbol;
            if (has_cuts) {
                levels = *++at + 1u;
                digit = 0;
                for (unsigned cut = 1; cut < levels; cut++) {
                    digit += symbol >= *++at;
                }
            }
            index = index * levels + digit;
            count *= levels;
        }
        total += phiq_record_number(at + (index * width + column) * size, size);
        at += count * width * size;
    }
    return (phiq_score_t)total;
}
