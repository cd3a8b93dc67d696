/* The fusion centre of mote: packets in, and a decision for each period out. Made by phiq 0.1.0.
 * Times are milliseconds on any clock, which may wrap. A period is decided once 4 more have ended. */
#ifndef MOTE_PHIQ_CENTRE_H
#define MOTE_PHIQ_CENTRE_H

#include "mote.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_NODES 2
#define MOTE_PACKET_SIZE 8

typedef struct {
    uint32_t seen;  /* bit k is for the sequence number k before the newest */
    uint32_t heard; /* the period of its newest sample */
    uint16_t sequence;
    uint8_t suspect; /* its newest packet said that a sensor is bad */
} mote_peer_t;

/* Keep one of these. You may read the fields in its first five lines. */
typedef struct {
    uint32_t accepted, lost, late, repeated, reboots, other_design, damaged; /* packets */
    uint8_t symbols[MOTE_CHANNELS];                                    /* of the last decision */
    mote_score_t score;
    uint8_t health[MOTE_CHANNELS]; /* 0 if its symbol is good, 1 if it has none, and 2 if its node doubts it */
    uint8_t heard_any;                   /* 0 if no channel had a symbol, so that the decision means nothing */
    uint32_t now, first, began_ms;
    uint16_t row_now;
    mote_peer_t peers[MOTE_NODES];
    uint8_t rows[6][MOTE_CHANNELS];
} mote_centre_t;

void mote_start(mote_centre_t *centre, uint32_t now_ms);

/* The next decision that is due, or -1 if none is. Call it until it gives -1, often and before each receive. */
int8_t mote_poll(mote_centre_t *centre, uint32_t now_ms);

/* Takes a packet that has just arrived. Any bytes at all are safe. */
void mote_receive(mote_centre_t *centre, const uint8_t *packet, uint8_t length, uint32_t now_ms);

#ifdef __cplusplus
}
#endif

#endif
