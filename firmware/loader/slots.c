/* Reads a unit's two slots, and finds the newer good record. phiq's docs/protocol.md has the layouts. */
enum { GENERATION_AT = 1, HASH_AT = 5, BODY_AT = 25, CRC_AT = SLOT_SIZE - 4, CODE_SIZE = sizeof(phiq_code_t) };
enum { GOOD, BLANK, DAMAGED, OTHER_DESIGN, OTHER_VERSION };

static uint32_t phiq_slot_get(phiq_reader_t read, uint8_t slot, uint16_t at, uint8_t size)
{
    uint32_t value = 0;
    while (size > 0) {
        value = value << 8 | read(slot, (uint16_t)(at + --size));
    }
    return value;
}

/* Returns whether the bytes before `end` are followed by their CRC-32. */
static uint8_t phiq_slot_sealed(phiq_reader_t read, uint8_t slot, uint16_t end)
{
    uint32_t crc = UINT32_C(0xFFFFFFFF);
    for (uint16_t at = 0; at < end; at++) {
        crc ^= read(slot, at);
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1u) ? UINT32_C(0xEDB88320) : 0u);
        }
    }
    return ~crc == phiq_slot_get(read, slot, end, 4);
}

/* Checks a slot for a record of version 1, which holds one unit's thresholds for the built-in design. */
static uint8_t phiq_slot_check(phiq_reader_t read, uint8_t slot)
{
    const uint8_t version = read(slot, 0);
    if (version != 1) {
        return version == 0 || version == 0xFF ? BLANK : OTHER_VERSION;
    }
    if (phiq_slot_get(read, slot, HASH_AT, 4) != PHIQ_DESIGN_HASH) {
        return OTHER_DESIGN;
    }
    return phiq_slot_sealed(read, slot, VERSION_1_SIZE - 4) ? GOOD : DAMAGED;
}

/* Returns the slot of the newer good record, given what each slot holds, or -1 if neither is good. */
static int8_t phiq_slot_newest(phiq_reader_t read, uint8_t first, uint8_t second)
{
    if (second != GOOD) {
        return first == GOOD ? 0 : -1;
    }
    return first != GOOD || phiq_slot_get(read, 1, GENERATION_AT, 4) > phiq_slot_get(read, 0, GENERATION_AT, 4);
}
