/* Keeps what the node took at its site in two slots, after any calibration. phiq's docs/protocol.md has the layout. */
enum { SITE_VERSION = 3, SITE_GENERATION_AT = SITE_AT + 1, SITE_EARLIER_AT, SITE_UNLIKE_AT, ENTRIES_AT };
enum { KEPT_SIZE = sizeof(phiq_kept_t), ENTRY_SIZE = ENTRY_NUMBERS * KEPT_SIZE };

/* Copies bytes from the slot in use. A number is stored as it is in RAM. */
OUT_OF_LINE static void phiq_site_copy(const phiq_site_t *site, void *to, uint16_t at, uint16_t count)
{
    for (uint8_t *byte = (uint8_t *)to; count > 0; count--) {
        *byte++ = site->read((uint8_t)site->slot, at++);
    }
}

OUT_OF_LINE static uint32_t phiq_site_crc(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) {
        const uint8_t carry = (uint8_t)crc & 1u;
        crc >>= 1;
        if (carry) {
            crc ^= UINT32_C(0xEDB88320);
        }
    }
    return crc;
}

/* The CRC starts from the design's hash, so another design's record fails as a damaged one does. */
OUT_OF_LINE static uint8_t phiq_site_is_whole(phiq_reader_t read, uint8_t slot)
{
    uint32_t crc = PHIQ_SITE_HASH;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        crc = phiq_site_crc(crc, read(slot, at));
    }
    return crc == 0 && read(slot, SITE_AT) == SITE_VERSION && read(slot, SITE_EARLIER_AT) < MODES;
}

/* Takes the newer whole record, unless the calibration in the slot `calibrated` has changed the codes since. */
static uint8_t phiq_site_load(phiq_site_t *site, phiq_reader_t read, int8_t calibrated)
{
    uint8_t found = 0;
    site->read = read;
    site->slot = calibrated;
    for (uint8_t slot = 0; slot < 2; slot++) {
        if (phiq_site_is_whole(read, slot) && (calibrated < 0 || read(slot, 1) == read((uint8_t)calibrated, 1)) &&
            (!found || (uint8_t)(read(1, SITE_GENERATION_AT) - site->head.generation) < 128u)) {
            site->slot = (int8_t)slot;
            phiq_site_copy(site, &site->head, SITE_AT, sizeof site->head);
            found = 1;
        }
    }
    if (found) {
        phiq_site_copy(site, ENTRY(site), (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE), ENTRY_SIZE);
        site->status = READY;
    }
    return found;
}

/* Returns a byte of the record that is to be saved, other than its CRC. */
static uint8_t phiq_site_byte(const phiq_site_t *site, uint16_t at)
{
    const uint16_t newest = (uint16_t)(ENTRIES_AT + site->head.earlier * ENTRY_SIZE);
    if ((uint16_t)(at - SITE_AT) < sizeof site->head) {
        return ((const uint8_t *)&site->head)[at - SITE_AT];
    }
    if (at < newest) { /* any calibration, and the earlier modes */
        return site->slot < 0 ? 0 : site->read((uint8_t)site->slot, at);
    }
    return at < newest + ENTRY_SIZE ? ((const uint8_t *)ENTRY(site))[at - newest] : 0xFF; /* as a blank EEPROM is */
}

/* Writes the slot that is not in use, from its first byte to its CRC. Until that is whole, the other one stands. */
static uint8_t phiq_site_save(phiq_site_t *site, phiq_writer_t write)
{
    const uint8_t to = site->slot == 0;
    uint32_t crc = PHIQ_SITE_HASH;
    uint8_t word[4];
    site->head.generation++;
    for (uint16_t at = 0; at < RECORD_SIZE; at++) {
        /* Adding a CRC's own low byte shifts it down, so its last four turns give its four bytes. */
        crc = phiq_site_crc(crc, word[at % 4u] = at < RECORD_SIZE - 4 ? phiq_site_byte(site, at) : (uint8_t)crc);
        if (at % 4u == 3) {
            write(to, (uint16_t)(at - 3u), word);
        }
    }
    /* A store that took no writes at all still has an older record, whose generation gives it away. */
    if (phiq_site_is_whole(site->read, to) && site->read(to, SITE_GENERATION_AT) == site->head.generation) {
        site->slot = (int8_t)to;
        site->unsaved = 0;
    } else {
        site->head.generation--;
    }
    return !site->unsaved;
}
