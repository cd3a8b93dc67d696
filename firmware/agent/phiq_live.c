/* Lets a host play signals into the running node: it feeds codes in where the sensors are read, and steps the clock
 * that the loop sees. phiq's docs/protocol.md describes PLAY, FEED and NOTICE. */
#include "phiq_node.h"

enum { PAUSED = 1, NO_TIMEOUT = 2 };                            /* PLAY's flags */
enum { NOT_FED, FED_NOTHING, FED_ANYWHERE, FED_AT_INPUT_ZERO }; /* a feed's kind */
enum { PLAY_SIZE = 6, FEED_SIZE = 2 + sizeof(phiq_code_t), LAPSE_MS = 30000 };

#ifdef PHIQ_ADAPTS
#define GOES_WITH_PLAY(type) ((type) == PHIQ_FEED || (type) == PHIQ_SITE)
#else
#define GOES_WITH_PLAY(type) ((type) == PHIQ_FEED)
#endif

static struct {
    uint8_t kind;
    phiq_code_t code;
} feeds[PHIQ_INPUTS];
static bool playing, holding, feeds_kept;
static uint8_t flags;
static uint32_t played_time;
static uint16_t now_ms, fed_ms;

static int serve_live(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out)
{
    if (type == PHIQ_PLAY) {
        if (length != PLAY_SIZE) {
            return PHIQ_BAD_LENGTH;
        }
        played_time = phiq_get(in, 4);
        flags = in[4];
        out[0] = playing;
        out[1] = in[5] == 0xFF ? PHIQ_LEVEL_UNKNOWN : phiq_port_level(in[5]);
        phiq_put(out + 2, 2, phiq_port_millis());
#ifdef PHIQ_FAULTS /* a fifth byte tells the host to expect a fault state */
        out[4] = 0;
        return 5;
#else
        return 4;
#endif
    }
    if (type == PHIQ_KEEP_FEEDS) {
        feeds_kept = true;
        return 0;
    }
    if (type != (playing ? PHIQ_FEED : PHIQ_FEED_NOTICE) || !(phiq_hil_agent.in_session || feeds_kept)) {
        return PHIQ_UNKNOWN_TYPE;
    }
    fed_ms = now_ms;
    for (; length >= FEED_SIZE && in[0] < PHIQ_INPUTS; length = (uint16_t)(length - FEED_SIZE), in += FEED_SIZE) {
        feeds[in[0]].kind = in[1];
        feeds[in[0]].code = (phiq_code_t)phiq_get(in + 2, sizeof(phiq_code_t));
    }
    return length == 0 ? 0 : PHIQ_BAD_LENGTH;
}

uint8_t phiq_live_poll(void)
{
    const bool was_playing = playing, was_holding = holding;
    now_ms = phiq_port_millis();
    phiq_hil_extension = serve_live;
    holding = phiq_hil_poll(now_ms);
    playing = phiq_hil_agent.in_session && (holding || (flags & NO_TIMEOUT)) &&
              (phiq_hil_agent.type == PHIQ_PLAY || (was_playing && GOES_WITH_PLAY(phiq_hil_agent.type)));
    if (playing) {
        holding = flags & PAUSED;
    } else if (was_playing || (!feeds_kept && (uint16_t)(now_ms - fed_ms) >= LAPSE_MS)) {
        /* A host that dies must not leave a node blind to its sensors. */
        fed_ms = now_ms;
        for (uint8_t i = 0; i < PHIQ_INPUTS; i++) {
            feeds[i].kind = NOT_FED;
        }
    }
    return holding ? PHIQ_HOLD : was_holding || was_playing != playing ? PHIQ_RESTART : PHIQ_RUN;
}

#ifdef PHIQ_MICROSECONDS
typedef uint32_t ticks_t;
#define NOW phiq_port_micros
#else
typedef uint16_t ticks_t;
#define NOW phiq_port_millis
#endif

uint32_t phiq_live_elapsed(void)
{
    static ticks_t last;
    const ticks_t now = NOW();
    const uint32_t elapsed = playing ? played_time : (ticks_t)(now - last);
    last = now;
    played_time = 0;
    return elapsed;
}

bool phiq_live_playing(void)
{
    return playing;
}

bool phiq_live_feeds(uint8_t channel)
{
    return feeds[channel].kind != NOT_FED;
}

bool phiq_live_read(uint8_t channel, uint8_t input, phiq_code_t *code)
{
    *code = feeds[channel].code;
    return feeds[channel].kind == FED_ANYWHERE || feeds[channel].kind == FED_AT_INPUT_ZERO + input;
}
