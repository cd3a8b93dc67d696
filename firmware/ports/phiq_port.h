/* What the node needs of a chip. Each port is one C file that defines these functions. */
#ifndef PHIQ_PORT_H
#define PHIQ_PORT_H

#include <stdint.h>

/* Received bytes that a port holds until they are read. A power of two; more keeps a slow link fuller. */
#ifndef PHIQ_RX_BUFFER
#ifdef __AVR__
#define PHIQ_RX_BUFFER 64
#else
#define PHIQ_RX_BUFFER 512
#endif
#endif

/* Starts the clock, and the serial line at PHIQ_BAUD with 8 data bits, no parity and 1 stop bit. */
void phiq_port_init(void);

/* The next byte, or -1 at once if there is none. */
int phiq_port_receive(void);

void phiq_port_send(uint8_t byte);

/* Milliseconds from any starting point. It wraps. */
uint16_t phiq_port_millis(void);

/* Rests until a byte is waiting, or for a moment if none comes. */
void phiq_port_idle(void);

#endif
