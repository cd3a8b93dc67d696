/* The node. Each period it samples, and sends a packet if one is due. In between, it sleeps. */
#include "phiq_node.h"

#define PERIOD_US UINT32_C(10000)
#define BYTE_US 92u    /* on the serial line */
#define WAKING_US 2100u /* it sleeps only if the next sample is further off than this */
#define SET_ALARM(on) (void)(on)
#ifndef PHIQ_SEED
#define PHIQ_SEED 0
#endif

static mote_ceiling_state_t state;

bool phiq_read(uint8_t channel, phiq_code_t *code)
{
    uint16_t raw;
    uint8_t input;
    switch (channel) {
    case MOTE_CEILING_CH_HEAT:
        input = 0; /* A0 */
        break;
    case MOTE_CEILING_CH_SMOKE:
        input = 1; /* A1 */
        break;
    default:
        return phiq_live_feeds(channel) ? phiq_live_read(channel, 0, code) : read_sensor(channel, code);
    }
    if (phiq_live_feeds(channel)) {
        return phiq_live_read(channel, input, code);
    }
    if (!phiq_port_adc(input, &raw)) {
        return false;
    }
    *code = (phiq_code_t)raw;
    return true;
}

#ifdef __AVR__ /* where a plain string would be copied into RAM */
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ_CHAR(address) pgm_read_byte(address)
#else
#define IN_FLASH
#define READ_CHAR(address) ((uint8_t)*(address))
#endif

static const char header[] IN_FLASH =
    "\r\n"
    "# mote_ceiling\r\n";

static void print_text(const char *in_flash)
{
    for (; READ_CHAR(in_flash) != 0; in_flash++) {
        phiq_port_send(READ_CHAR(in_flash));
    }
}

/* A packet's line goes out a byte at a time, between samples, so that printing never holds one up. */
static struct {
    uint8_t text[2 * MOTE_CEILING_PACKET_SIZE + sizeof "$*CRC0\r\n"];
    uint16_t length, printed, pause_us;
} line;

void phiq_print_later(uint8_t byte)
{
    if (line.length < sizeof line.text) {
        line.text[line.length++] = byte;
    }
}

static bool printing(void)
{
    return line.printed != line.length;
}

static void drop_line(void)
{
    line.printed = line.length = 0;
}

static void print_next(void)
{
    phiq_port_send(line.text[line.printed++]);
    line.pause_us = BYTE_US;
}

/* Such samples are left out, so that a radio that is slow to send spoils no window. */
static void miss(uint32_t samples)
{
    (void)samples;
}

static void sample(void)
{
    phiq_code_t codes[MOTE_CEILING_CHANNELS];
    bool complete = true;
    uint8_t length;
    for (uint8_t i = 0; i < MOTE_CEILING_CHANNELS && complete; i++) {
        complete = phiq_read(i, &codes[i]);
    }
    length = complete ? mote_ceiling_step(&state, codes) : mote_ceiling_skip(&state);
    if (length > 0) {
        drop_line();
        send_packet(state.packet, length);
    }
}

static uint32_t waited_us;

/* At boot, and after a host has held the node, since what it remembered is then out of date. */
static void start(void)
{
    SET_ALARM(false);
    mote_ceiling_init(&state, PHIQ_SEED);
    print_text(header);
    (void)phiq_live_elapsed();
    waited_us = PERIOD_US;
    drop_line();
}

static void setup(void)
{
    phiq_port_init();
    SET_ALARM(false);
    start_sensors();
    start_radio();
    start();
}

static void loop(void)
{
    const uint8_t host = phiq_live_poll();
    const uint32_t elapsed_us = phiq_live_elapsed();
    waited_us += elapsed_us;
    line.pause_us = (uint16_t)(elapsed_us < line.pause_us ? line.pause_us - elapsed_us : 0);
    if (host == PHIQ_HOLD) {
        waited_us = 0;
        drop_line();
    } else if (host == PHIQ_RESTART) {
        start();
    }
    if (waited_us >= PERIOD_US) {
        waited_us -= PERIOD_US;
        if (waited_us >= PERIOD_US) { /* whole periods have gone by, and the samples that follow stay on the beat */
            miss(waited_us / PERIOD_US);
            waited_us %= PERIOD_US;
        }
        sample();
        while (phiq_live_playing() && printing()) { /* time stands still, so there is no pause to wait out */
            print_next();
        }
    } else if (printing()) {
        if (line.pause_us == 0) {
            print_next();
        }
    } else if (PERIOD_US - waited_us > WAKING_US) {
        phiq_port_idle(1);
    }
}

int main(void)
{
    setup();
    for (;;) {
        loop();
    }
}
