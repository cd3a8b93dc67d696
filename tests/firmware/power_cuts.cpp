/* Cuts the power at each step of saving each slot. It exits with 0 if the other slot always stays whole. */
#include "store_arduino.cpp"

static void write(uint8_t slot, uint8_t byte, long changes)
{
    const uint8_t word[4] = {byte, byte, byte, byte};
    changes_left = changes;
    for (uint16_t at = 0; at < PHIQ_RECORD_SIZE; at += 4) {
        phiq_store_write(slot, at, word);
    }
}

static bool holds(uint8_t slot, uint8_t byte)
{
    bool same = true;
    loaded[slot] = false;
    for (uint16_t at = 0; at < PHIQ_RECORD_SIZE; at++) {
        same &= phiq_store_read(slot, at) == byte;
    }
    return same;
}

int main()
{
    const long plenty = 1000;
    for (uint8_t slot = 0; slot < 2; slot++) {
        for (long cut = 0; cut <= plenty; cut++) {
            write(slot, 1, plenty);
            write(!slot, 2, plenty);
            write(slot, 3, cut);
            if (!holds(!slot, 2) || holds(slot, 3) != (changes_left >= 0)) {
                return 1;
            }
        }
    }
    return 0;
}
