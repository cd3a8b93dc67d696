/* The start of a design's parameters: its hash, its size of score, its count of sums and its constants. */
enum { SCORE_SIZE_AT = 4, WIDTH_AT, RULE_AT };
#define IS_SIZE(size) ((size) == 1 || (size) == 2 || (size) == 4)

/* Reads a little-endian number, and extends its sign. */
static uint32_t phiq_record_number(const uint8_t *bytes, uint8_t size)
{
    uint32_t value = bytes[size - 1] & 0x80u ? UINT32_MAX : 0u;
    while (size > 0) {
        value = value << 8 | bytes[--size];
    }
    return value;
}

/* Reads the built-in design's parameters as if they began a slot. */
static uint8_t phiq_record_built_in(uint8_t slot, uint16_t at)
{
    (void)slot;
    return at < sizeof phiq_built_in ? READ8(&phiq_built_in[at]) : 0;
}

/* Returns whether the sizes and constants at `start` are within their limits. */
static uint8_t phiq_record_has_head(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    const uint8_t score_size = read(slot, (uint16_t)(start + SCORE_SIZE_AT)), width = read(slot, (uint16_t)(start + WIDTH_AT));
    if (!IS_SIZE(score_size) || (CLASSES > 2 ? width != CLASSES - 1 : width == 0)) {
        return 0;
    }
    for (uint8_t k = 0; k < RULE_CONSTANTS; k++) {
        const int32_t constant = GET32(start + RULE_AT + 4u * k);
        if (constant < (int32_t)READ32(&phiq_rule_limits[2 * k]) || constant > (int32_t)READ32(&phiq_rule_limits[2 * k + 1])) {
            return 0;
        }
    }
    return 1;
}

static void phiq_record_copy_bytes(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    for (uint16_t k = 0; k < CAPACITY; k++) {
        state->parameters[k] = start + k < CRC_AT ? read(slot, (uint16_t)(start + k)) : 0;
    }
    state->hash = phiq_record_number(state->parameters, 4);
    for (uint8_t k = 0; k < RULE_CONSTANTS; k++) {
        state->rule[k] = (int32_t)phiq_record_number(state->parameters + RULE_AT + 4 * k, 4);
    }
}
