/* An estimator's maps follow its constants. Every read of them is checked as it is made, so they need no check here. */
enum { MAPS_AT = RULE_AT + 4 * RULE_CONSTANTS };

static uint8_t phiq_record_is_design(phiq_reader_t read, uint8_t slot, uint16_t start)
{
    return start + MAPS_AT < CRC_AT && phiq_record_has_head(read, slot, start);
}

static void phiq_record_copy(phiq_state_t *state, phiq_reader_t read, uint8_t slot, uint16_t start)
{
    phiq_record_copy_bytes(state, read, slot, start);
}
