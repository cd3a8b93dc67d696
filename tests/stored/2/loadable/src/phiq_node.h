/* What the node's files share. */
#ifndef PHIQ_NODE_H
#define PHIQ_NODE_H

#include "mote_float.h"
#include "phiq_agent.h"
#include "phiq_port.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef mote_code_t phiq_code_t;
#define PHIQ_INPUTS MOTE_CHANNELS
#define PHIQ_RECORD_SIZE MOTE_RECORD_SIZE

/* In sensors.c, which is yours. */
void start_sensors(void);
bool read_sensor(uint8_t channel, phiq_code_t *code);

/* In main.c: a channel's code now, from its ADC pin or from read_sensor. False if there is none. */
bool phiq_read(uint8_t channel, phiq_code_t *code);

/* In drift.c: the same, for the loop; and the answer to a host that asks for the counts. */
bool phiq_read_and_count(uint8_t channel, phiq_code_t *code);
int phiq_counts(const uint8_t *in, uint16_t length, uint8_t *out);

/* In hil.c: serves the host. While it returns true, call it without pause, and neither sample nor print. */
bool phiq_hil_poll(uint16_t now_ms);
/* And these two, for phiq_live.c. */
extern phiq_agent_t phiq_hil_agent;
extern int (*phiq_hil_extension)(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out);

/* In phiq_live.c: phiq_hil_poll, for a loop that a host can also play signals into. It says what the loop must do. */
enum { PHIQ_RUN, PHIQ_HOLD, PHIQ_RESTART };
uint8_t phiq_live_poll(void);
/* Milliseconds since the last call. While a host plays, they pass only when it says. */
uint32_t phiq_live_elapsed(void);
bool phiq_live_playing(void);
/* Whether a host feeds this channel; and if so, its code at this ADC input. False for no reading. */
bool phiq_live_feeds(uint8_t channel);
bool phiq_live_read(uint8_t channel, uint8_t input, phiq_code_t *code);

#ifdef __cplusplus
}
#endif

#endif
