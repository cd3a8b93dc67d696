/* The lock. A unit whose store holds a key gives its identity to any host, and obeys only one that answers a challenge.
 * phiq's docs/protocol.md describes the exchange, and the block that ends each slot. */
#include "phiq_node.h"
#include "phiq_siphash.h"

enum { SALT_SIZE = 8, MAC_SIZE = 8, KEY_SIZE = 16 };
enum { WRITES_AT = 0, SALT_AT = 4, KEY_AT = SALT_AT + SALT_SIZE, CHECK_AT = KEY_AT + KEY_SIZE, BLOCK_SIZE = CHECK_AT + 4 };
enum { BLOCK_AT = PHIQ_RECORD_SIZE - BLOCK_SIZE };
/* A host without the key gets a burst of replies, and then one for each interval, so that it cannot starve the loop. */
enum { BURST = 16, INTERVAL_MS = 250, BYTES_A_POLL = 64 };

static uint8_t block[BLOCK_SIZE];
static uint8_t keyed; /* a bit for each slot that ends in a whole block; the unit is locked if either does */
static bool loaded;

static uint8_t challenge[2 * MAC_SIZE]; /* the latest challenge, then the input to the next */
static bool challenged, admitted;

/* Until a host is admitted, this agent serves it. The loop watches only phiq_hil_agent, and so goes on with its work. */
static phiq_agent_t outside;
static int (*receive)(void);
static uint8_t bytes_left, replies;
static uint16_t forgiven_ms;

static void copy(uint8_t *to, const uint8_t *from, uint8_t size)
{
    for (; size > 0; size--) {
        *to++ = *from++;
    }
}

/* Compares two MACs in constant time, so that timing does not show where they differ. */
static bool same(const uint8_t *a, const uint8_t *b, uint8_t size)
{
    uint8_t difference = 0;
    for (; size > 0; size--) {
        difference |= (uint8_t)(*a++ ^ *b++);
    }
    return difference == 0;
}

static void load(void)
{
    uint8_t found[BLOCK_SIZE], mac[MAC_SIZE];
    if (loaded) {
        return;
    }
    loaded = true;
    keyed = 0;
    for (uint8_t slot = 0; slot < 2; slot++) {
        for (uint8_t i = 0; i < BLOCK_SIZE; i++) {
            found[i] = phiq_store_read(slot, (uint16_t)(BLOCK_AT + i));
        }
        phiq_siphash(found + KEY_AT, found, KEY_AT, mac);
        if (same(mac, found + CHECK_AT, BLOCK_SIZE - CHECK_AT)) {
            if (!keyed || phiq_get(found + WRITES_AT, 4) > phiq_get(block + WRITES_AT, 4)) {
                copy(block, found, BLOCK_SIZE);
            }
            keyed |= (uint8_t)(slot + 1u);
        }
    }
}

static bool is_hidden(uint8_t slot)
{
    return keyed && !(keyed & (slot + 1u));
}

/* On a locked unit, a slot with no key reads as blank. So the record in use, which is never erased, always has one. */
uint8_t phiq_lock_read(uint8_t slot, uint16_t offset)
{
    load();
    return is_hidden(slot) ? 0xFF : phiq_store_read(slot, offset);
}

static void write_block(uint8_t slot)
{
    uint8_t mac[MAC_SIZE];
    phiq_put(block + WRITES_AT, 4, phiq_get(block + WRITES_AT, 4) + 1);
    phiq_siphash(block + KEY_AT, block, KEY_AT, mac);
    copy(block + CHECK_AT, mac, BLOCK_SIZE - CHECK_AT);
    for (uint8_t i = 0; i < BLOCK_SIZE; i = (uint8_t)(i + 4)) {
        phiq_store_write(slot, (uint16_t)(BLOCK_AT + i), block + i);
    }
    loaded = false;
    load();
}

/* Fills a slot with what `from` reads as, and then the key. */
static void write_copy(uint8_t slot, uint8_t from)
{
    uint8_t word[4];
    for (uint16_t at = 0; at < PHIQ_CONTENT_SIZE; at++) {
        word[at % 4] = phiq_lock_read(from, at);
        if (at % 4 == 3) {
            phiq_store_write(slot, (uint16_t)(at - 3), word);
        }
    }
    write_block(slot);
}

void phiq_lock_write(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    const uint8_t other = slot ^ 1u;
    if (is_hidden(other)) { /* this write may erase the only key, so the other slot gets it first */
        write_copy(other, other);
        if (is_hidden(other)) {
            return;
        }
    }
    for (uint8_t i = CHECK_AT; i < BLOCK_SIZE && offset == 0 && !keyed; i++) {
        block[i] = phiq_store_read(slot, (uint16_t)(BLOCK_AT + i));
    }
    keyed &= (uint8_t)(other + 1u);
    phiq_store_write(slot, offset, word);
    if (offset + 4u < PHIQ_CONTENT_SIZE) {
        return;
    }
    if (keyed) {
        write_block(slot);
    } else { /* some stores save a slot only at its last word, so that is written again as it was */
        phiq_store_write(slot, BLOCK_AT + CHECK_AT, block + CHECK_AT);
    }
}

/* With no random source, each challenge is a MAC of the last one, the clock, and the count of writes to the store. */
static int pose_challenge(uint8_t *out)
{
    phiq_put(challenge + MAC_SIZE, 4, phiq_port_micros());
    copy(challenge + MAC_SIZE + 4, block + WRITES_AT, 4);
    phiq_siphash(block + KEY_AT, challenge, sizeof challenge, challenge);
    challenged = true;
    copy(out, block + SALT_AT, SALT_SIZE);
    copy(out + SALT_SIZE, challenge, MAC_SIZE);
    return SALT_SIZE + MAC_SIZE;
}

static int check_answer(const uint8_t *in, uint16_t length)
{
    uint8_t mac[MAC_SIZE];
    const bool expected = challenged && length == MAC_SIZE;
    challenged = false;
    phiq_siphash(block + KEY_AT, challenge, MAC_SIZE, mac);
    if (!expected || !same(mac, in, MAC_SIZE)) {
        return PHIQ_LOCKED;
    }
    admitted = true;
    return 0;
}

int phiq_lock_command(uint8_t type, const uint8_t *in, uint16_t length, uint8_t *out)
{
    if (type == PHIQ_CHALLENGE) {
        return keyed ? pose_challenge(out) : 0;
    }
    if (type == PHIQ_UNLOCK) {
        return check_answer(in, length);
    }
    if (keyed && !admitted && type != PHIQ_FEED_NOTICE) { /* phiq_live.c ignores a notice from outside */
        return PHIQ_LOCKED;
    }
    if (type != PHIQ_LOCK) {
        return PHIQ_UNKNOWN_TYPE;
    }
    if (keyed || length != 1 + SALT_SIZE + KEY_SIZE || in[0] > 1) {
        return PHIQ_BAD_LENGTH;
    }
    phiq_put(block + WRITES_AT, 4, 0);
    copy(block + SALT_AT, in + 1, SALT_SIZE + KEY_SIZE);
    write_copy(in[0] ^ 1u, in[0]);
    return 0;
}

static int receive_some(void)
{
    if (bytes_left == 0) {
        return -1;
    }
    bytes_left--;
    return receive();
}

static void poll_outside(phiq_node_t *node, uint16_t now_ms)
{
    void (*const answer)(const uint8_t *, uint8_t *) = node->answer;
    if ((uint16_t)(now_ms - forgiven_ms) >= INTERVAL_MS) {
        forgiven_ms = now_ms;
        replies = (uint8_t)(replies - (replies > 0));
    }
    receive = node->receive;
    bytes_left = BYTES_A_POLL;
    if (replies == BURST) {
        while (receive_some() >= 0) {
        }
        return;
    }
    node->receive = receive_some;
    node->answer = 0;
    outside.heard_ms = (uint16_t)(now_ms - 1u); /* a request sets it to now */
    (void)phiq_agent_poll(&outside, node, now_ms);
    replies = (uint8_t)(replies + (outside.heard_ms == now_ms));
    node->receive = receive;
    node->answer = answer;
}

bool phiq_lock_poll(phiq_node_t *node, uint16_t now_ms)
{
    load();
    if (keyed && !admitted) {
        poll_outside(node, now_ms);
        if (admitted) {
            phiq_hil_agent = outside;
            replies = 0;
        }
        return admitted;
    }
    if (!phiq_agent_poll(&phiq_hil_agent, node, now_ms) && !(phiq_hil_agent.in_session && phiq_live_playing())) {
        admitted = false;
    }
    if (keyed && !admitted) { /* the session goes on outside, so that its host can answer a new challenge */
        outside = phiq_hil_agent;
        phiq_hil_agent.in_session = phiq_hil_agent.held = false;
    }
    return phiq_hil_agent.held;
}
