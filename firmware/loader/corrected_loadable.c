/* In another image's record, only the fits count. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    uint16_t end = 0;
    const uint8_t found = phiq_record_check_fits(read, slot, &end);
    if (found != GOOD || phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_IMAGE_HASH) {
        return found;
    }
    return phiq_slot_sealed(read, slot, CRC_AT) && phiq_record_is_design(read, slot, (uint16_t)(end + 4)) ? GOOD : DAMAGED;
}

/* Loads a good record: its fits, and its design or else the built-in one. */
static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    if (phiq_slot_get(read, slot, HASH_AT, 4) == PHIQ_IMAGE_HASH) {
        phiq_record_copy(state, read, slot, (uint16_t)(phiq_record_fits_end(read, slot) + 4));
    } else {
        phiq_record_copy(state, phiq_record_built_in, 0, 0);
    }
    phiq_record_take_fits(state, read, slot);
}
