/* What the node's files share. */
#ifndef PHIQ_NODE_H
#define PHIQ_NODE_H

#include "mote.h"
#include "phiq_port.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef mote_code_t phiq_code_t;

/* In sensors.c, which is yours. */
void start_sensors(void);
bool read_sensor(uint8_t channel, phiq_code_t *code);

/* In main.c: a channel's code now, from its ADC pin or from read_sensor. False if there is none. */
bool phiq_read(uint8_t channel, phiq_code_t *code);

/* In hil.c: serves the host. While it returns true, call it without pause, and neither sample nor print. */
bool phiq_hil_poll(uint16_t now_ms);

#ifdef __cplusplus
}
#endif

#endif
