/* What the node needs of a chip. Each port defines these functions. */
#ifndef PHIQ_PORT_H
#define PHIQ_PORT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Received bytes that a port holds until they are read. More keeps a slow link fuller. */
#ifndef PHIQ_RX_BUFFER
#if defined(ARDUINO)
#define PHIQ_RX_BUFFER 63 /* the smallest among the cores */
#elif defined(__AVR_ATmega328P__)
#define PHIQ_RX_BUFFER 64
#else
#define PHIQ_RX_BUFFER 512
#endif
#endif

/* Starts the clock, and the serial line at PHIQ_BAUD with 8 data bits, no parity and 1 stop bit. */
void phiq_port_init(void);

/* Returns the next byte, or -1 at once if there is none. */
int phiq_port_receive(void);

void phiq_port_send(uint8_t byte);

/* Milliseconds from any starting point. It wraps. */
uint16_t phiq_port_millis(void);

/* Microseconds from any starting point; it wraps at 2^32. It never goes back, but may lose time unless it is called
 * at least every 50 ms. Call it with interrupts on. */
uint32_t phiq_port_micros(void);

/* Sleeps until a byte is waiting, for at most this long. It may wake sooner. */
void phiq_port_idle(uint16_t ms);

/* With --low-power: sleeps as deeply as the chip can, for at most 30,000 ms, and receives nothing. phiq_port_millis
 * counts that time all the same, because the sleep adds it with phiq_port_skip. */
void phiq_port_sleep(uint16_t ms);
void phiq_port_skip(uint16_t ms);
/* With --wake-on-motion. While the port watches the interrupt pin, a low level ends phiq_port_sleep, which then counts
 * more time than it slept. The second function says whether the pin has been low since the watch began. */
void phiq_port_watch(bool on);
bool phiq_port_signalled(void);
#ifdef ARDUINO
/* Yours to define: sleep for at most this long, and return the milliseconds that millis() did not count. */
uint16_t phiq_sleep(uint16_t ms);
#endif

/* Takes one ADC reading, against the supply or an Arduino core's own reference. False if the ADC did not finish. */
bool phiq_port_adc(uint8_t input, uint16_t *code);

/* In a project with sensor chips: writes up to 32 bytes to the chip at this 7-bit address, and then reads up to 32
 * after a repeated start. Either count may be 0. False if the chip did not acknowledge, or if the bus is stuck, which
 * it then tries to clear. It never waits for more than a few milliseconds. */
bool phiq_port_i2c(uint8_t address, const uint8_t *out, uint8_t out_count, uint8_t *in, uint8_t in_count);

/* Makes the pin an output at this level. */
void phiq_port_output(uint8_t pin, bool high);

/* In a project with a button: makes the pin an input, with or without the chip's pull-up, and returns its level. */
bool phiq_port_input(uint8_t pin, bool pull_up);

/* What a pin is really driving, read back from the chip: 0, 1, or one of these. */
enum { PHIQ_LEVEL_FLOATING = 2, PHIQ_LEVEL_UNKNOWN };
uint8_t phiq_port_level(uint8_t pin);

/* Two slots that outlast a reset, in a project with calibration or a site. Writes go in order, and start at offset 0. */
uint8_t phiq_store_read(uint8_t slot, uint16_t offset);
void phiq_store_write(uint8_t slot, uint16_t offset, const uint8_t word[4]);

#ifdef __cplusplus
}
#endif

#endif
