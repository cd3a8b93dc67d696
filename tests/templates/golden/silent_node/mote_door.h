/* mote_door: node door of a network. It turns readings into symbols, and packs those for the fusion centre.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. A code equal to a threshold takes the upper interval. */
#ifndef MOTE_DOOR_PHIQ_H
#define MOTE_DOOR_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_DOOR_HASH UINT32_C(0xab89e57a)
#define MOTE_DOOR_CHANNELS 1
#define MOTE_DOOR_NO_READING 32767 /* the code to give for a sensor that has failed */
#define MOTE_DOOR_PACKET_SIZE 7

/* smoke: code = reading * SCALE, rounded.
 *   symbol 0: codes -32768 to 282 (below 283)
 *   symbol 1: codes 283 to 32766 (from 283)
 *   symbol 2: no reading */
#define MOTE_DOOR_CH_SMOKE 0
#define MOTE_DOOR_SMOKE_SCALE 1

typedef int16_t mote_door_code_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_door_code_t mote_door_clamp(int32_t scaled)
{
    return (mote_door_code_t)(scaled < -32768 ? -32768 : scaled > 32766 ? 32766 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_DOOR_CHANNELS]; /* you may read the last step's symbols and scores */
    uint8_t packet[MOTE_DOOR_PACKET_SIZE];
    uint8_t count, held_over;
    uint16_t bits, sequence, silent;
} mote_door_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_door_init(mote_door_state_t *state, uint32_t seed);

/* Takes the next sample. If it returns a length, send that much of state->packet before the next step. */
uint8_t mote_door_step(mote_door_state_t *state, const mote_door_code_t codes[MOTE_DOOR_CHANNELS]);

/* Stores each channel's symbol, as listed above. */
void mote_door_quantize(const mote_door_code_t codes[MOTE_DOOR_CHANNELS], uint8_t symbols[MOTE_DOOR_CHANNELS]);

#ifdef __cplusplus
}
#endif

#endif
