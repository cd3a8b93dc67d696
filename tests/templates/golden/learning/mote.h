/* mote: decides 1 for an anomaly, and 0 for readings like those it learnt at its site. A higher score is stranger.
 * It begins by learning, and until that ends mote_step returns MOTE_LEARNING. See mote_learn.
 * Made by phiq 0.1.0 from design.json. To change it, design and generate again.
 *
 * C99, and usable from C++. It has no heap, no floating point and no state of its own, so any function may be
 * called from an interrupt. A code equal to a threshold takes the upper interval. */
#ifndef MOTE_PHIQ_H
#define MOTE_PHIQ_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MOTE_HASH UINT32_C(0x943ec2d5)
#define MOTE_CHANNELS 2

/* heat: code = reading * SCALE, rounded. */
#define MOTE_CH_HEAT 0
#define MOTE_HEAT_SCALE 1

/* smoke: code = reading * SCALE, rounded. */
#define MOTE_CH_SMOKE 1
#define MOTE_SMOKE_SCALE 1

typedef uint16_t mote_code_t;
typedef int16_t mote_score_t;

/* What the node takes at its site is kept in one of two slots. A reader gives any byte of either. A writer is given
 * one slot's words in order, from offset 0, so a flash page may be erased at that offset. */
typedef uint8_t (*mote_reader_t)(uint8_t slot, uint16_t offset);
typedef void (*mote_writer_t)(uint8_t slot, uint16_t offset, const uint8_t word[4]);
#define MOTE_RECORD_SIZE 88

#define MOTE_LEARNING 2 /* what a step returns until the node is ready */
#define MOTE_STRETCH 32u /* the samples that it takes */
#define MOTE_MODES 8
#define MOTE_NO_CHANNEL 255
enum {
    MOTE_SITE_AS_LOGGED,
    MOTE_SITE_READY,
    MOTE_SITE_TAKING,   /* it is in its first stretch */
    MOTE_SITE_UNSTEADY, /* it has started again, because `channel` moved too far. NO_CHANNEL means all together */
    MOTE_SITE_STUCK     /* it has started again, because `channel` seems dead */
};

/* You may read `status`, `channel`, `unsaved` and `head`. */
typedef struct {
    uint8_t status, channel;
    uint8_t unsaved; /* 1 from when the node is ready until mote_save succeeds */
    struct {
        uint8_t version, generation;
        uint8_t earlier; /* the count of modes, less one */
        uint8_t unlike;  /* once ready: a channel that was unlike the design's log, or NO_CHANNEL. Tell someone */
    } head;
    int8_t slot;
    uint16_t count;
    mote_reader_t read;
    uint16_t ranges[2 * MOTE_CHANNELS + 1];
    uint8_t sides[MOTE_CHANNELS];
} mote_site_t;

/* A scaled reading as a code. One that is out of range saturates, as it does in phiq, where a cast would wrap. */
static inline mote_code_t mote_clamp(int32_t scaled)
{
    return (mote_code_t)(scaled < 0 ? 0 : scaled > 65535 ? 65535 : scaled);
}

/* Keep one of these for each stream of samples. */
typedef struct {
    uint8_t symbols[MOTE_CHANNELS]; /* you may read the last step's symbols and scores */
    mote_score_t score;
    mote_site_t site;
} mote_state_t;

/* Call it before the first step. This design has no use for the seed. */
void mote_init(mote_state_t *state, uint32_t seed);

/* Takes the next sample, and returns 1 if its score is above 0, else 0. */
uint8_t mote_step(mote_state_t *state, const mote_code_t codes[MOTE_CHANNELS]);

/* Starts learning, as mote_init does. The machine must run normally for the next MOTE_STRETCH samples.
 * With `further`, the modes that it has learnt stay, and this adds one. That returns 0, and changes nothing, if the last
 * mode is not saved or there is no room. Earlier modes are read from the store at each decision. */
uint8_t mote_learn(mote_state_t *state, uint8_t further);

/* Call it after mote_init, even on a blank store. If a slot has this design's site, the node is ready at once.
 * It returns the slot in use, or -1. */
int8_t mote_load(mote_state_t *state, mote_reader_t read);

/* Call it when site.unsaved is 1, after mote_load. It returns 1 if the store then has the site. If power fails
 * meanwhile, the store keeps the site that it had. */
uint8_t mote_save(mote_state_t *state, mote_writer_t write);

/* Makes the node decide at once, as at the site of the design's log. It is for tests. */
void mote_as_logged(mote_state_t *state);

#ifdef __cplusplus
}
#endif

#endif
