/* Packets as lines of text on the serial port: $, the bytes in hex, and optionally * and their CRC-16/CCITT-FALSE. */
#ifndef PHIQ_LINE_H
#define PHIQ_LINE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void phiq_line_send(void (*send)(uint8_t), const uint8_t *packet, uint8_t length);

/* Starts as all zeros. */
typedef struct {
    uint8_t phase, length;
    uint16_t digits, check;
} phiq_line_t;

/* Takes the next byte of the text. When a valid line ends, it returns the length of what is now in `packet`. */
uint8_t phiq_line_take(phiq_line_t *line, uint8_t byte, uint8_t *packet, uint8_t size);

#ifdef __cplusplus
}
#endif

#endif
