/* Finds a unit's fits in a record of version 2. */
#define GET32(at) ((int32_t)phiq_slot_get(read, slot, (uint16_t)(at), 4))

/* Returns where the fits end, or 0 unless each lies within the record and has rising knots that cannot overflow. */
static uint16_t phiq_record_fits_end(phiq_reader_t read, uint8_t slot)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        uint8_t knots = read(slot, (uint16_t)(at + 4));
        int32_t before = -LARGEST_KNOT;
        at = (uint16_t)(at + 5);
        if (knots == 1 || at + 8u * knots > CRC_AT - 4) {
            return 0;
        }
        for (; knots > 0; knots--, at = (uint16_t)(at + 8)) {
            const int32_t x = GET32(at), y = GET32(at + 4);
            if (x <= before || x >= LARGEST_KNOT || y <= -LARGEST_KNOT || y >= LARGEST_KNOT) {
                return 0;
            }
            before = x;
        }
    }
    return at;
}

/* Returns where an input's first knot is, or 0 if it has none. The count of its knots comes just before. */
static uint16_t phiq_record_fit_at(phiq_reader_t read, uint8_t slot, uint8_t channel)
{
    uint16_t at = BODY_AT + 1;
    for (uint8_t left = read(slot, BODY_AT); left > 0; left--) {
        const uint8_t knots = read(slot, (uint16_t)(at + 4));
        if (phiq_slot_get(read, slot, at, 4) == READ32(&phiq_fit_keys[channel])) {
            return (uint16_t)(knots ? at + 5 : 0);
        }
        at = (uint16_t)(at + 5 + 8u * knots);
    }
    return 0;
}
