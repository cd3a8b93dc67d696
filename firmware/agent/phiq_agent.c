/* A frame is COBS(type, sequence, payload, CRC-32) and a zero. phiq's docs/protocol.md has the rest. */
#include "phiq_agent.h"

enum { VERSION = 1, STATEFUL = 1, SESSION_MS = 30000 };
enum { HEAD = 3, CRC = 4, HELLO_SIZE = 8, IDENTITY_SIZE = 16, FULL_BLOCK = 254 };
enum { HELLO = 0x01, GOODBYE = 0x02, VECTORS = 0x03, REPLY = 0x80, REFUSAL = 0xFF };
enum { NO_SESSION = 1, BAD_LENGTH = -PHIQ_BAD_LENGTH };

uint32_t phiq_get(const uint8_t *bytes, uint8_t size)
{
    uint32_t value = 0;
    while (size > 0) {
        value = value << 8 | bytes[--size];
    }
    return value;
}

void phiq_put(uint8_t *bytes, uint8_t size, uint32_t value)
{
    for (; size > 0; size--) {
        *bytes++ = (uint8_t)value;
        value >>= 8;
    }
}

/* The CRC is computed bit by bit: a table would cost flash, and this is still faster than the serial line. */
static uint32_t crc32(const uint8_t *bytes, uint16_t length)
{
    uint32_t crc = UINT32_C(0xFFFFFFFF);
    for (; length > 0; length--) {
        crc ^= *bytes++;
        for (uint8_t bit = 0; bit < 8; bit++) {
            const uint8_t carry = (uint8_t)crc & 1u;
            crc >>= 1;
            if (carry) {
                crc ^= UINT32_C(0xEDB88320);
            }
        }
    }
    return ~crc;
}

static void send_reply(const phiq_agent_t *agent, const phiq_node_t *node)
{
    const uint8_t *at = node->reply, *const end = at + agent->reply_length;
    node->send(0); /* cuts off whatever the firmware printed before */
    for (;;) {
        uint8_t run = 0;
        while (run < FULL_BLOCK && at + run < end && at[run] != 0) {
            run++;
        }
        node->send((uint8_t)(run + 1));
        for (uint8_t i = 0; i < run; i++) {
            node->send(*at++);
        }
        if (at == end) {
            break;
        }
        if (run < FULL_BLOCK) {
            at++;
        }
    }
    node->send(0);
}

/* Each command fills in the reply's payload, and returns the end of it. */

static uint8_t *refuse(const phiq_node_t *node, uint8_t reason)
{
    node->reply[0] = REFUSAL;
    node->reply[HEAD] = reason;
    return node->reply + HEAD + 1;
}

static uint8_t *put_text(uint8_t *at, const uint8_t *end, const char *text)
{
    while (at < end && *text != '\0') {
        *at++ = (uint8_t)*text++;
    }
    return at;
}

static uint8_t *hello(phiq_agent_t *agent, const phiq_node_t *node)
{
    uint8_t *at = node->reply + HEAD;
    const uint8_t *const end = node->reply + node->reply_size - CRC;
    agent->in_session = true;
    if (node->reset) {
        node->reset(phiq_get(node->request + HEAD + 4, 4));
    }
    at[0] = VERSION;
    phiq_put(at + 1, 4, phiq_get(node->request + HEAD, 4));
    phiq_put(at + 5, 4, node->hash);
    phiq_put(at + 9, 2, node->window);
    phiq_put(at + 11, 2, (uint16_t)(node->request_size - HEAD - CRC));
    phiq_put(at + 13, 2, (uint16_t)(node->reply_size - HEAD - CRC));
    at[15] = node->reset ? STATEFUL : 0;
    at = put_text(at + IDENTITY_SIZE, end - 1, node->board);
    *at++ = 0;
    return put_text(at, end, node->unit);
}

static uint8_t *vectors(const phiq_node_t *node, uint16_t length)
{
    const uint8_t *vector = node->request + HEAD;
    uint8_t *at = node->reply + HEAD;
    uint16_t count = 0, room = (uint16_t)(node->reply_size - HEAD - CRC);
    /* The vectors are counted first, so that a refused request changes no state. */
    for (; length >= node->vector_size && room >= node->answer_size; count++) {
        length = (uint16_t)(length - node->vector_size);
        room = (uint16_t)(room - node->answer_size);
    }
    if (length > 0) {
        return refuse(node, BAD_LENGTH);
    }
    for (; count > 0; count--) {
        node->answer(vector, at);
        vector += node->vector_size;
        at += node->answer_size;
    }
    return at;
}

static uint8_t *execute(phiq_agent_t *agent, const phiq_node_t *node, uint8_t type, uint16_t length)
{
    int served;
    if (type == HELLO) { /* a later version's greeting may be longer, and still gets a reply */
        return length < HELLO_SIZE ? refuse(node, BAD_LENGTH) : hello(agent, node);
    }
    if (!agent->in_session) { /* this refusal tells the host that the node has reset */
        return refuse(node, NO_SESSION);
    }
    if (type == VECTORS && node->answer) {
        return vectors(node, length);
    }
    served = node->command ? node->command(type, node->request + HEAD, length, node->reply + HEAD) : PHIQ_UNKNOWN_TYPE;
    return served < 0 ? refuse(node, (uint8_t)-served) : node->reply + HEAD + served;
}

/* The request has passed its CRC, and has `length` bytes of payload. */
static void serve(phiq_agent_t *agent, const phiq_node_t *node, uint16_t length)
{
    const uint8_t type = node->request[0];
    const uint16_t sequence = (uint16_t)phiq_get(node->request + 1, 2);
    if (type & REPLY) { /* the node's own reply, on a line that echoes */
        return;
    }
    if (type == GOODBYE) {
        agent->in_session = false;
        return;
    }
    if (agent->in_session && type != HELLO) {
        if (sequence == agent->sequence) { /* the reply was lost: nothing may run twice */
            send_reply(agent, node);
            return;
        }
        if (node->reset && sequence != (uint16_t)(agent->sequence + 1u)) {
            return;
        }
    }
    agent->sequence = sequence;
    agent->type = type;
    node->reply[0] = (uint8_t)(type | REPLY);
    phiq_put(node->reply + 1, 2, sequence);
    length = (uint16_t)(execute(agent, node, type, length) - node->reply);
    phiq_put(node->reply + length, CRC, crc32(node->reply, length));
    agent->reply_length = (uint16_t)(length + CRC);
    send_reply(agent, node);
}

static void keep(phiq_agent_t *agent, const phiq_node_t *node, uint8_t byte)
{
    if (agent->received < node->request_size) {
        node->request[agent->received] = byte;
    }
    if (agent->received <= node->request_size) {
        agent->received++;
    }
}

static bool intact(const phiq_agent_t *agent, const phiq_node_t *node)
{
    const uint16_t covered = (uint16_t)(agent->received - CRC);
    return agent->block_left == 0 && agent->received >= HEAD + CRC && agent->received <= node->request_size &&
           crc32(node->request, covered) == phiq_get(node->request + covered, CRC);
}

bool phiq_agent_poll(phiq_agent_t *agent, const phiq_node_t *node, uint16_t now_ms)
{
    int byte;
    while ((byte = node->receive()) >= 0) {
        if (byte == 0) {
            if (intact(agent, node)) {
                const uint16_t length = (uint16_t)(agent->received - HEAD - CRC);
                if (node->request[0] != PHIQ_FEED_NOTICE) {
                    agent->heard_ms = now_ms;
                    serve(agent, node, length);
                    agent->held = agent->in_session;
                } else if (node->command) { /* it has no reply, and does not hold the node */
                    node->command(PHIQ_FEED_NOTICE, node->request + HEAD, length, node->reply + HEAD);
                }
            }
            agent->received = 0;
            agent->block_left = 0;
            agent->zero_follows = false;
            break; /* so that `now_ms` stays fresh, however busy the line */
        }
        if (agent->block_left > 0) {
            keep(agent, node, (uint8_t)byte);
            agent->block_left--;
        } else {
            if (agent->zero_follows) {
                keep(agent, node, 0);
            }
            agent->block_left = (uint8_t)(byte - 1);
            agent->zero_follows = agent->block_left < FULL_BLOCK;
        }
    }
    if ((uint16_t)(now_ms - agent->heard_ms) >= SESSION_MS) {
        agent->held = false;
    }
    return agent->held;
}
