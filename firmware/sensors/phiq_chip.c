/* phiq_chip.h describes the steps. */
#include "phiq_chip.h"

#include "phiq_node.h"

enum { STEP_BYTES = 7 }; /* the longest step, to which the last one is padded */
#ifdef __AVR__
#define COPY_STEP(to, from) memcpy_P(to, from, STEP_BYTES)
#else
#define COPY_STEP(to, from) for (uint8_t i = 0; i < STEP_BYTES; i++) (to)[i] = (from)[i]
#endif

static void wait_ms(uint8_t ms)
{
    const uint16_t began = phiq_port_millis();
    while ((uint16_t)(phiq_port_millis() - began) <= ms) {
        phiq_port_idle(1);
    }
}

#ifdef PHIQ_USES_CHECKSUM
/* CRC-8 with the polynomial 0x31, from 0xFF. Over a word and its checksum, it gives 0. */
static bool is_intact(const uint8_t *word)
{
    uint8_t crc = 0xFF;
    for (uint8_t i = 0; i < 3; i++) {
        crc ^= word[i];
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (uint8_t)(crc & 0x80u ? crc << 1 ^ 0x31 : crc << 1);
        }
    }
    return crc == 0;
}
#endif

void phiq_chip_sample(phiq_chip_t *chip, uint8_t address, const uint8_t *steps, uint8_t *data, bool afresh)
{
    uint8_t next = afresh ? chip->reading : chip->next, tries = 2; /* one transfer that noise spoils is no fault */
    if (!afresh && chip->skip > 0) {
        chip->skip--;
        return;
    }
    for (;;) {
        uint8_t step[STEP_BYTES];
        COPY_STEP(step, steps + next);
        next = (uint8_t)(next + 4);
        chip->skip = (uint16_t)(step[2] | (uint16_t)step[3] << 8);
        if (step[0] == PHIQ_DO_TRANSFER) {
            if (phiq_port_i2c(address, step + 4, step[1], data + step[3], step[2])) {
                next = (uint8_t)(next + step[1]);
            } else if (--tries > 0) {
                next = (uint8_t)(next - 4);
            } else {
                break;
            }
        } else if (step[0] == PHIQ_DO_EXPECT) {
            if (data[step[1]] < step[2] || data[step[1]] > step[3]) {
                break;
            }
        } else if (step[0] == PHIQ_DO_WAIT) {
            if (!afresh && chip->skip-- > 0) {
                chip->next = next;
                return;
            }
            wait_ms(step[1]);
#ifdef PHIQ_USES_CHECKSUM
        } else if (step[0] == PHIQ_DO_CHECKSUM) {
            if (!is_intact(data + step[1])) {
                break;
            }
#endif
#ifdef PHIQ_USES_BME280
        } else if (step[0] == PHIQ_DO_BME280) {
            phiq_bme280_compensate(data + step[1], data + step[2]);
#endif
        } else {
            chip->next = chip->reading = step[1];
            return;
        }
    }
    chip->skip = chip->next = chip->reading = 0;
}
