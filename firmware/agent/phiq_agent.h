/* The device's end of phiq's serial protocol, which lets `phiq hil` check a running firmware.
 * C99, with no heap, no libc and no interrupts. Describe the node once, then poll:
 *
 *     static phiq_agent_t agent;
 *     if (!phiq_agent_poll(&agent, &node, milliseconds)) { sample, decide and print as usual }
 */
#ifndef PHIQ_AGENT_H
#define PHIQ_AGENT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of a buffer for this many bytes of payload: a type, a sequence number and a CRC come on top. */
#define PHIQ_FRAME_SIZE(payload) ((payload) + 7)

enum { PHIQ_CYCLES = 0x04, PHIQ_SAMPLE, PHIQ_STATUS, PHIQ_READ, PHIQ_WRITE, PHIQ_PACK };
enum { PHIQ_SEQUENCE = 0x0A, PHIQ_PLAY, PHIQ_FEED, PHIQ_FEED_NOTICE, PHIQ_STREAM, PHIQ_IMAGE, PHIQ_COUNTS };
enum { PHIQ_KEEP_FEEDS = 0x11, PHIQ_CHALLENGE, PHIQ_UNLOCK, PHIQ_LOCK, PHIQ_BUS, PHIQ_SITE = 0x18 };
enum { PHIQ_UNKNOWN_TYPE = -2, PHIQ_BAD_LENGTH = -3, PHIQ_LOCKED = -4 };

typedef struct {
    uint32_t hash;     /* NAME_HASH of the design */
    const char *board; /* the board's name, which the host shows */
    const char *unit;  /* a serial number, or "" */

    int (*receive)(void); /* the next byte, or -1 at once if there is none */
    void (*send)(uint8_t byte);
    uint16_t window; /* how many bytes can wait for `receive` before one is lost */

    /* Turns one vector's codes into its symbols, score and decision. If it is null, vectors go to `command`. */
    void (*answer)(const uint8_t *vector, uint8_t *answer);
    uint16_t vector_size, answer_size;
    /* Restarts whatever `answer` remembers between vectors. Null if it remembers nothing. */
    void (*reset)(uint32_t seed);
    /* Serves any further type of request. Returns the length of its reply, or one of the refusals. May be null. */
    int (*command)(uint8_t type, const uint8_t *request, uint16_t length, uint8_t *reply);

    /* A request's payload holds at least 8 bytes and one vector.
     * A reply's holds at least one answer, and 17 bytes plus `board` and `unit`. */
    uint8_t *request, *reply;
    uint16_t request_size, reply_size;
} phiq_node_t;

/* Starts as all zeros. The fields are the agent's own. */
typedef struct {
    uint16_t received;     /* decoded bytes of this request; one past the buffer if it is too long */
    uint8_t block_left;    /* bytes until the next COBS code */
    bool zero_follows;     /* the COBS block under way stands for a zero too */
    bool in_session;       /* from a greeting until a goodbye */
    bool held;             /* in a session, and the host has spoken lately */
    uint16_t sequence;     /* of the request that `reply` answers */
    uint16_t reply_length;
    uint16_t heard_ms;
    uint8_t type;          /* of the request that `reply` answers */
} phiq_agent_t;

/* Reads what has arrived, and serves at most one request.
 * `now_ms` is any millisecond clock, and may wrap.
 * True while a host holds the node: from its greeting until its goodbye, except after 30 s of silence.
 * For that time, poll without pause, and neither sample nor print. */
bool phiq_agent_poll(phiq_agent_t *agent, const phiq_node_t *node, uint16_t now_ms);

/* Integers on the wire have 1 to 4 bytes, the lowest first. */
uint32_t phiq_get(const uint8_t *bytes, uint8_t size);
void phiq_put(uint8_t *bytes, uint8_t size, uint32_t value);

#ifdef __cplusplus
}
#endif

#endif
