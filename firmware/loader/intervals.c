/* Returns the interval of a code that has passed so many of its channel's `count` thresholds. A falling sensor's
 * intervals run backwards, except the one for no reading. */
static uint8_t phiq_slot_interval(uint8_t falling, uint8_t passed, uint8_t count)
{
    return falling && !(HAS_NO_READING && passed == count) ? (uint8_t)(count - HAS_NO_READING - passed) : passed;
}
