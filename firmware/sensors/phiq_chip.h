/* The driver of every I2C sensor chip. It follows a list of steps, which phiq makes from the chip's description.
 * C99, with no heap and no floating point. It never waits on the bus for longer than the port's time-outs. */
#ifndef PHIQ_CHIP_H
#define PHIQ_CHIP_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __AVR__ /* where a plain table would be copied into RAM */
#include <avr/pgmspace.h>
#define PHIQ_STEPS PROGMEM
#else
#define PHIQ_STEPS
#endif

/* A step is one of these and three numbers. A place is an offset into the chip's data.
 * If a step fails, the chip has failed, and its next sample begins again with the first step. */
enum {
    PHIQ_DO_TRANSFER, /* the bytes to write, the bytes to read, their place; and then those to write */
    PHIQ_DO_EXPECT,   /* a place, and the least and the greatest value that it may hold */
    PHIQ_DO_WAIT,     /* milliseconds; and as 16 bits the samples that those last, or 0 for the loop to wait */
    PHIQ_DO_CHECKSUM, /* the place of a word that has Sensirion's CRC after it */
    PHIQ_DO_BME280,   /* the places of the readings, which become codes, and of the calibration */
    PHIQ_DO_DONE      /* the offset of a reading's first step; and as 16 bits the samples to skip before it */
};

/* The driver's state for one chip. It starts as all zeros. */
typedef struct {
    uint16_t skip;   /* the samples to skip before the next step */
    uint8_t next;    /* the offset of the next step */
    uint8_t reading; /* the offset of a reading's first step; or 0 while the data hold no good reading */
} phiq_chip_t;

/* Call it once a sample. With `afresh` it takes a new reading whatever the chip's period, however long that takes. */
void phiq_chip_sample(phiq_chip_t *chip, uint8_t address, const uint8_t *steps, uint8_t *data, bool afresh);

/* Turns a BME280's raw readings into codes, in place. It is defined in phiq_bme280.c. */
void phiq_bme280_compensate(uint8_t readings[8], const uint8_t calibration[33]);

#endif
