/* An image that is not loadable takes only the fits of a record. */
static uint8_t phiq_record_check(phiq_reader_t read, uint8_t slot)
{
    uint16_t end;
    return phiq_record_check_fits(read, slot, &end);
}

static void phiq_record_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    phiq_record_take_fits(state, read, slot);
}
