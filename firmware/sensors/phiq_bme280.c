/* Bosch's compensation for the BME280 and BMP280, in integers. It follows the floating-point formulas of section 8.1
 * of the BME280's datasheet, whose names the calibration words have here. */
#include "phiq_chip.h"

/* The product, divided by 2 to the power `shift`, and rounded. It needs no 64-bit arithmetic, which is large on small
 * chips. It wraps at 30 bits, so that a sum of three cannot overflow even if the calibration is garbage. */
static int32_t product(int32_t a, int32_t b, uint8_t shift)
{
    int32_t low = 0;
    for (; shift > 0; shift--, b >>= 1) {
        low = (int32_t)((uint32_t)low + (b & 1 ? (uint32_t)a : 0) + (shift == 1)) >> 1;
    }
    return (int32_t)(((uint32_t)low + (uint32_t)a * (uint32_t)b) << 2) >> 2;
}

/* Returns the quotient, in which 2 to the power 24 stands for 1. It is held between 0 and 2. */
static int32_t quotient(int32_t rest, int32_t divisor)
{
    int32_t found = 0;
    for (uint8_t bit = 0; bit <= 24; bit++) {
        found *= 2;
        if (divisor > 0 && rest >= divisor) {
            found++;
            rest -= divisor;
        }
        rest = rest < 0 ? 0 : rest > divisor ? divisor : rest;
        rest = (int32_t)((uint32_t)rest << 1);
    }
    return found;
}

static int32_t unsigned_word(const uint8_t *bytes)
{
    return (int32_t)bytes[1] << 8 | bytes[0];
}

static int32_t signed_word(const uint8_t *bytes)
{
    return (int32_t)(int8_t)bytes[1] * 256 + bytes[0];
}

static int32_t twenty_bits(const uint8_t *bytes)
{
    return (int32_t)bytes[0] << 12 | (int32_t)bytes[1] << 4 | bytes[2] >> 4;
}

static void put_code(uint8_t *bytes, int32_t code, int32_t low, int32_t high)
{
    const uint16_t held = (uint16_t)(code < low ? low : code > high ? high : code);
    bytes[0] = (uint8_t)(held >> 8);
    bytes[1] = (uint8_t)held;
}

/* Returns the temperature in 5120ths of a degree. */
static int32_t temperature(int32_t raw, const uint8_t *words)
{
    const int32_t above = raw - 16 * unsigned_word(words);
    return product(above, signed_word(words + 2), 14) + product(product(above, above, 14), signed_word(words + 4), 20);
}

/* Returns the pressure in 16ths of a pascal. */
static int32_t pressure(int32_t raw, int32_t fine, const uint8_t *words)
{
#define P(number) signed_word(words + 2 * ((number)-1))
    const int32_t warmth = fine - 128000, squared = product(warmth, warmth, 12);
    /* The offset is in 16ths of a raw count, and the sensitivity in 256ths. */
    const int32_t offset = product(squared, P(6), 15) + product(warmth, P(5), 10) + P(4) * 256;
    const int32_t change = product(squared, P(3), 13) + product(warmth, P(2), 5);
    const int32_t sensitivity = unsigned_word(words) * 256 + product(change, unsigned_word(words), 22);
    const int32_t linear = product(quotient((INT32_C(1048576) - raw) * 16 - offset, sensitivity), 6250, 16);
    return linear + product(product(linear, linear, 19), P(9), 20) + product(linear, P(8), 19) + P(7);
#undef P
}

/* Returns the humidity in 65536ths of a percent. `words` are the registers from 0xE1. */
static int32_t humidity(int32_t raw, int32_t fine, int32_t h1, const uint8_t *words)
{
    const int32_t h4 = (int32_t)(int8_t)words[3] * 16 + (words[4] & 15);
    const int32_t h5 = (int32_t)(int8_t)words[5] * 16 + (words[4] >> 4);
    const int32_t warmth = fine - 76800, above = (raw - h4 * 64) * 256 - product(h5, warmth, 6);
    /* Both are ratios, in which 2 to the power 20 stands for 1. */
    const int32_t bend = (INT32_C(1) << 20) + product(warmth, words[2], 6);
    const int32_t gain = (INT32_C(1) << 20) + product(product(warmth, (int8_t)words[6], 6), bend, 20);
    const int32_t linear = product(product(above, signed_word(words), 8), gain, 20);
    return linear - product(product(linear, linear, 20), h1, 15);
}

/* The codes count 2 Pa from 700 hPa, hundredths of a degree, and twentieths of a percent. */
void phiq_bme280_compensate(uint8_t readings[8], const uint8_t calibration[33])
{
    const int32_t fine = temperature(twenty_bits(readings + 3), calibration);
    const int32_t pascals = pressure(twenty_bits(readings), fine, calibration + 6);
    const int32_t percent = humidity((int32_t)readings[6] << 8 | readings[7], fine, calibration[25], calibration + 26);
    put_code(readings, product(pascals, 1, 5) - 35000, -20000, 20000);
    put_code(readings + 3, product(fine, 5, 8), -4000, 8500);
    put_code(readings + 6, product(percent, 20, 16), 0, 2000);
}
