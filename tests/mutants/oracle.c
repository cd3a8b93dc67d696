/* In place of the port and sensors.c: plays a script from standard input, and prints a hash for each aspect of what the
 * firmware did. A millisecond passes whenever the firmware finds the serial line empty, however it sleeps. */
#include "phiq_node.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT, SLEEP, HOOKS, COUNTS, SESSION, ZEROS, ASPECTS };

static uint64_t hashes[ASPECTS];
static struct {
    uint32_t ms, kind, size;
} next;
static uint8_t data[1024], radio[1024], levels[256];
static uint32_t now, taken, filled, radio_size;
static int32_t sensors[16];
static int printing = OUTPUT;

static void note(int aspect, uint64_t value)
{
    hashes[aspect] = (hashes[aspect] ^ (value + 1) ^ (hashes[aspect] >> 29)) * UINT64_C(0x9E3779B97F4A7C15);
}

static void read_event(void)
{
    if (fread(&next, sizeof next, 1, stdin) != 1) {
        for (int i = 0; i < ASPECTS; i++) {
            printf("%llx ", (unsigned long long)hashes[i]);
        }
        exit(0);
    }
}

static void play_event(void)
{
    if (fread(data, 1, next.size, stdin) != next.size) {
        abort();
    }
    switch (next.kind) {
    case 'S': /* bytes on the serial line */
        taken = 0;
        filled = next.size;
        break;
    case 'R': /* a packet on the radio */
        memcpy(radio, data, radio_size = next.size);
        break;
    case 'A': /* each ADC input's code, and then each channel's from read_sensor; or -1 */
        memcpy(sensors, data, next.size);
        break;
    case 'J': /* a stall */
        now += data[0] | data[1] << 8;
        break;
    case 'H': /* whether a host is there */
        printing = data[0] ? SESSION : OUTPUT;
        break;
    }
    read_event();
}

void phiq_port_init(void)
{
    note(HOOKS, 1);
}

int phiq_port_receive(void)
{
    if (!next.kind) {
        read_event();
    }
    while (taken == filled && next.ms <= now) {
        play_event();
    }
    if (taken < filled) {
        return data[taken++];
    }
    for (int pin = 0; pin < 8; pin++) {
        note(printing, levels[pin]);
    }
    now++;
    return -1;
}

void phiq_port_send(uint8_t byte)
{
    note(byte || printing == SESSION ? printing : ZEROS, (uint64_t)now << 8 | byte);
}

uint16_t phiq_port_millis(void)
{
    return (uint16_t)(now + 60000);
}

uint32_t phiq_port_micros(void)
{
    return now * 1000u;
}

void phiq_port_idle(uint16_t ms)
{
    note(SLEEP, ms);
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    return input < 8 && sensors[input] >= 0 && (*code = (uint16_t)sensors[input], true);
}

void phiq_port_output(uint8_t pin, bool high)
{
    levels[pin] = (uint8_t)(high + 1);
}

uint8_t phiq_port_level(uint8_t pin)
{
    return levels[pin] ? (uint8_t)(levels[pin] - 1) : PHIQ_LEVEL_FLOATING;
}

#ifdef CENTRE
uint8_t __wrap_receive_packet(uint8_t *packet, uint8_t size)
{
    const uint8_t length = radio_size <= size ? (uint8_t)radio_size : 0;
    memcpy(packet, radio, length);
    radio_size = 0;
    return length;
}

/* The centre's state starts with its seven counts. */
int8_t __real_net_poll(uint32_t *centre, uint32_t now_ms);
int8_t __wrap_net_poll(uint32_t *centre, uint32_t now_ms)
{
    const int8_t decision = __real_net_poll(centre, now_ms);
    for (int i = 0; i < 7 && decision >= 0; i++) {
        note(COUNTS, centre[i]);
    }
    return decision;
}
#else
void start_sensors(void)
{
    note(HOOKS, 2 + levels[0]);
}

bool read_sensor(uint8_t channel, phiq_code_t *code)
{
    return sensors[8 + channel] >= 0 && (*code = (phiq_code_t)sensors[8 + channel], true);
}
#endif

void __wrap_start_radio(void)
{
    note(HOOKS, 5 + levels[0]);
}
