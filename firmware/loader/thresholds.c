/* Copies a good record's thresholds, and the direction of each sensor, into the state. */
static void phiq_slot_take(phiq_state_t *state, phiq_reader_t read, uint8_t slot)
{
    uint16_t at = BODY_AT;
    for (phiq_code_t *threshold = state->thresholds; at != BODY_AT + THRESHOLDS * CODE_SIZE; at = (uint16_t)(at + CODE_SIZE)) {
        *threshold++ = (phiq_code_t)phiq_slot_get(read, slot, at, CODE_SIZE);
    }
    for (uint8_t channel = 0; channel < CHANNELS; channel++) {
        state->falling[channel] = read(slot, at++);
    }
}
