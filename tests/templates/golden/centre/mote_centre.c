/* Made by phiq 0.1.0. mote_centre.h is the manual. */
#include "mote_centre.h"

#ifdef __AVR__ /* where a plain constant would be copied into RAM */
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ8(address) pgm_read_byte(address)
#define READ16(address) pgm_read_word(address)
#define READ32(address) pgm_read_dword(address)
#else
#define IN_FLASH
#define READ8(address) (*(address))
#define READ16(address) (*(address))
#define READ32(address) (*(address))
#endif

/* Where each node's channels begin in the arrays below. */
static const uint8_t mote_starts[3] IN_FLASH = {
    0, 1, 2
};

/* The place among all channels. */
static const uint8_t mote_places[2] IN_FLASH = {
    0, 1
};

/* Bits in a packet. */
static const uint8_t mote_widths[2] IN_FLASH = {
    2, 2
};

/* The symbol for no reading. */
static const uint8_t mote_missing[2] IN_FLASH = {
    4, 4
};

/* The symbol that silence stands for, or 255 for none. */
static const uint8_t mote_quiet[2] IN_FLASH = {
    255, 255
};

#define PERIOD_MS UINT32_C(1000)
#define TAG 61992u
#define ELAPSED(from, to) ((int32_t)((to) - (from)))

enum { HEAD = 6, BATCH = 4, ROWS = BATCH + 2, HEARTBEAT = 60 };
enum { REMEMBERED = 32, SPARE = 8, NONE = 255, SUSPECT = 0x80 };
enum { GOOD, ABSENT, UNTRUSTED }; /* a channel's health */

typedef struct {
    const uint8_t *bits;
    uint8_t node, from, channels, age, count;
    uint16_t sample_bits;
} packet_t;

static uint8_t take(const uint8_t *bits, unsigned place, uint8_t width)
{
    unsigned value = 0;
    while (width > 0) {
        const unsigned own = place + --width;
        value = (value << 1) | (((unsigned)bits[own / 8] >> (own % 8)) & 1u);
    }
    return (uint8_t)value;
}

/* Puts one sample into `row`, if there is one. Returns 0 if it holds a symbol that does not exist. */
static uint8_t unpack(const packet_t *packet, uint8_t sample, uint8_t *row)
{
    unsigned place = 1u + packet->channels + (unsigned)sample * packet->sample_bits;
    for (uint8_t k = 0; k < packet->channels; k++) {
        const uint8_t own = (uint8_t)(packet->from + k), width = (uint8_t)READ8(&mote_widths[own]);
        const uint8_t missing = (uint8_t)READ8(&mote_missing[own]), failed = take(packet->bits, 1u + k, 1);
        const uint8_t symbol = failed ? missing : take(packet->bits, place, width);
        if (!failed && symbol >= missing) {
            return 0;
        }
        if (row) {
            row[own] = symbol;
        }
        place += width;
    }
    return 1;
}

static uint8_t parse(packet_t *packet, const uint8_t *bytes, uint8_t length)
{
    if (length <= HEAD || bytes[2] % SUSPECT >= MOTE_NODES) {
        return 0;
    }
    packet->node = bytes[2] % SUSPECT;
    packet->bits = bytes + HEAD;
    packet->from = (uint8_t)READ8(&mote_starts[packet->node]);
    packet->channels = (uint8_t)((uint8_t)READ8(&mote_starts[packet->node + 1]) - packet->from);
    packet->age = bytes[HEAD] & 1u;
    packet->count = bytes[5];
    packet->sample_bits = 0;
    for (uint8_t k = 0; k < packet->channels; k++) {
        packet->sample_bits = (uint16_t)(packet->sample_bits + (uint8_t)READ8(&mote_widths[packet->from + k]));
    }
    if (packet->count == 0 || packet->count + packet->age > BATCH ||
        length != HEAD + (8u + packet->channels + (uint32_t)packet->count * packet->sample_bits) / 8) {
        return 0;
    }
    for (uint8_t sample = 0; sample < packet->count; sample++) {
        if (!unpack(packet, sample, 0)) {
            return 0;
        }
    }
    return 1;
}

/* Whether a sequence that has passed 0 began again, because the node had no time to send all those between.
 * Its clock may run an eighth fast, failing sensors may halve its batches, and SPARE allows for jitter. */
static uint8_t restarted(uint16_t sequence, uint16_t ahead, int32_t idle)
{
    return sequence == 0 || (ahead > SPARE && ((int32_t)ahead - ahead / 8 - SPARE) * (BATCH + 1) / 2 > idle);
}

static uint8_t is_new(mote_centre_t *centre, mote_peer_t *peer, uint16_t sequence)
{
    const uint16_t ahead = (uint16_t)(sequence - peer->sequence), back = (uint16_t)(peer->sequence - sequence);
    const int32_t idle = ELAPSED(peer->heard, centre->now);
    const uint8_t wrapped = sequence < peer->sequence;
    if (peer->seen == 0) {
        peer->seen = 1;
    } else if (ahead == 1 || (ahead > 0 && ahead < 0x8000u && !(wrapped && restarted(sequence, ahead, idle)))) {
        centre->lost += ahead - 1u;
        peer->seen = (ahead < REMEMBERED ? peer->seen << ahead : 0) | 1u;
    } else if (back >= REMEMBERED || idle >= (sequence == 0 ? BATCH : 2 * BATCH + 1)) {
        centre->reboots++;
        peer->seen = 1;
    } else if ((peer->seen >> back) & 1u) {
        centre->repeated++;
        return 0;
    } else { /* it was overtaken, so its arrival says nothing of when it was sampled */
        centre->late++;
        centre->lost -= centre->lost > 0;
        peer->seen |= UINT32_C(1) << back;
        return 0;
    }
    peer->sequence = sequence;
    return 1;
}

static uint8_t *row_of(mote_centre_t *centre, uint32_t period)
{
    return centre->rows[((int)centre->row_now + ROWS + (int)ELAPSED(centre->now, period)) % ROWS];
}

void mote_receive(mote_centre_t *centre, const uint8_t *packet, uint8_t length, uint32_t now_ms)
{
    packet_t parsed;
    if (length >= HEAD && (packet[0] | (unsigned)packet[1] << 8) != TAG) {
        centre->other_design++;
        return;
    }
    if (!parse(&parsed, packet, length)) {
        centre->damaged++;
        return;
    }
    mote_peer_t *const peer = &centre->peers[parsed.node];
    const uint16_t sequence = (uint16_t)(packet[3] | (unsigned)packet[4] << 8);
    const uint8_t hushes = (uint8_t)READ8(&mote_quiet[parsed.from]) != NONE;
    const uint8_t follows = peer->seen != 0 && sequence == (uint16_t)(peer->sequence + 1u) && !hushes;
    const uint32_t quarters = 4 * (now_ms - centre->began_ms), expected = peer->heard + parsed.count;
    uint32_t end = centre->now - parsed.age;
    if (!is_new(centre, peer, sequence)) {
        return;
    }
    /* A node whose packets come near the edge of a period must not hop between two on a little jitter. */
    if (follows && ((expected == end - 1 && quarters < PERIOD_MS) || (expected == end + 1 && quarters >= 3 * PERIOD_MS))) {
        end = expected;
    }
    peer->heard = end;
    peer->suspect = packet[2] >= SUSPECT;
    centre->accepted++;
    for (uint8_t sample = 0; sample < parsed.count; sample++) {
        const uint32_t period = end - (uint8_t)(parsed.count - 1 - sample);
        unpack(&parsed, sample, row_of(centre, period));
        if (ELAPSED(centre->first, period) < 0) {
            centre->first = period;
        }
    }
}

static void gather(mote_centre_t *centre, uint32_t period)
{
    uint8_t *const row = row_of(centre, period);
    centre->heard_any = 0;
    for (uint8_t node = 0, own = 0; node < MOTE_NODES; node++) {
        const mote_peer_t *const peer = &centre->peers[node];
        const uint8_t alive = peer->seen != 0 && ELAPSED(peer->heard, period) <= 2 * HEARTBEAT;
        for (; own < (uint8_t)READ8(&mote_starts[node + 1]); own++) {
            const uint8_t quiet = (uint8_t)READ8(&mote_quiet[own]);
            const uint8_t missing = (uint8_t)READ8(&mote_missing[own]), place = (uint8_t)READ8(&mote_places[own]);
            const uint8_t symbol = row[own] != NONE ? row[own] : alive && quiet != NONE ? quiet : missing;
            centre->symbols[place] = symbol;
            centre->health[place] = symbol == missing ? ABSENT : peer->suspect ? UNTRUSTED : GOOD;
            centre->heard_any = centre->heard_any || symbol != missing;
            row[own] = NONE;
        }
    }
}

int8_t mote_poll(mote_centre_t *centre, uint32_t now_ms)
{
    while (now_ms - centre->began_ms >= PERIOD_MS) {
        const uint32_t period = centre->now - BATCH;
        gather(centre, period);
        centre->began_ms += PERIOD_MS;
        centre->now++;
        centre->row_now = (uint16_t)((centre->row_now + 1u) % ROWS);
        if (ELAPSED(centre->first, period) >= 0) {
            centre->first = period;
            const uint8_t decision = mote_decide(centre->symbols);
            centre->score = mote_score(centre->symbols);
            return (int8_t)decision;
        }
    }
    return -1;
}

/* A bare chip may have no <string.h>. */
static void fill(uint8_t *bytes, unsigned size, uint8_t value)
{
    while (size-- > 0) {
        *bytes++ = value;
    }
}

void mote_start(mote_centre_t *centre, uint32_t now_ms)
{
    fill((uint8_t *)centre, sizeof *centre, 0);
    fill((uint8_t *)centre->rows, sizeof centre->rows, NONE);
    centre->first = 1;
    centre->began_ms = now_ms;
}
