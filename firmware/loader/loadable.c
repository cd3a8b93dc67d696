/* Checks and loads a record for a design whose thresholds are moved into the unit's codes. */

/* Checks a slot for a record of either version. In another image's record, only the fits count. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    if (read(slot, 0) != 2) {
        return phiq_slot_check(read, slot);
    }
    const uint16_t end = phiq_record_fits_end(read, slot);
    if (end == 0 || !phiq_slot_sealed(read, slot, end)) {
        return DAMAGED;
    }
    if (phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_IMAGE_HASH) {
        return GOOD;
    }
    return phiq_slot_sealed(read, slot, CRC_AT) && phiq_record_is_design(read, slot, (uint16_t)(end + 4)) ? GOOD : DAMAGED;
}

/* Returns the unit's code, in steps of 1 / FINE, at the reading where the design's code goes up to `nominal`. */
static int64_t phiq_record_fitted(phiq_reader_t read, uint8_t slot, uint16_t at, int32_t nominal)
{
    const int32_t x = nominal * FINE - FINE / 2;
    for (uint8_t left = read(slot, (uint16_t)(at - 1)); left > 2 && x >= GET32(at + 8); left--) {
        at = (uint16_t)(at + 8);
    }
    return GET32(at + 4) + (int64_t)(x - GET32(at)) * (GET32(at + 12) - GET32(at + 4)) / (GET32(at + 8) - GET32(at));
}

/* Moves a channel's thresholds into the unit's codes, strictly rising. For a falling sensor, it reverses them first. */
static void phiq_record_place(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint8_t channel, uint8_t *thresholds)
{
    const int32_t low = (int32_t)READ32(&phiq_code_limits[2 * channel]), high = (int32_t)READ32(&phiq_code_limits[2 * channel + 1]);
    const uint16_t at = phiq_record_fit_at(read, slot, channel);
    const int count = thresholds[-1] - HAS_NO_READING;
    int32_t before = low;
    if (at == 0) {
        return;
    }
    state->falling[channel] = GET32(at + 8u * read(slot, (uint16_t)(at - 1)) - 4) < GET32(at + 4);
    for (int k = 0; state->falling[channel] && k < count / 2 * CODE_SIZE; k++) {
        uint8_t *const other = thresholds + (count - 1 - k / CODE_SIZE) * CODE_SIZE + k % CODE_SIZE;
        const uint8_t byte = *other;
        *other = thresholds[k];
        thresholds[k] = byte;
    }
    for (int left = count; left > 0; left--) {
        const int32_t nominal = (int32_t)(phiq_code_t)phiq_record_number(thresholds, CODE_SIZE), most = high + 1 - left;
        const int64_t fine = phiq_record_fitted(read, slot, at, nominal < low ? low : nominal > high ? high : nominal);
        const int32_t least = before < most ? before + 1 : most;
        before = fine < least * FINE ? least : fine >= most * FINE ? most : least + ((int32_t)fine - least * FINE) / FINE + 1;
        for (uint8_t byte = 0; byte < CODE_SIZE; byte++) {
            *thresholds++ = (uint8_t)((uint32_t)before >> 8 * byte);
        }
    }
}

/* Loads a good record of either version: its design or else the built-in one, with the unit's own thresholds. */
static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    const uint8_t fitted = read(slot, 0) == 2;
    uint8_t *at = state->parameters + QUANTIZERS_AT;
    uint16_t from = BODY_AT;
    if (fitted && phiq_slot_get(read, slot, HASH_AT, 4) == PHIQ_IMAGE_HASH) {
        phiq_record_copy(state, read, slot, (uint16_t)(phiq_record_fits_end(read, slot) + 4));
    } else {
        phiq_record_copy(state, phiq_record_built_in, 0, 0);
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        const uint8_t count = *at++;
        if (fitted) {
            phiq_record_place(state, read, slot, channel, at);
        } else {
            for (int k = 0; k < count * CODE_SIZE; k++) {
                at[k] = read(slot, from++);
            }
            state->falling[channel] = read(slot, (uint16_t)(BODY_AT + THRESHOLDS * CODE_SIZE + channel));
        }
        at += count * (CODE_SIZE + 1) + 1;
    }
}
