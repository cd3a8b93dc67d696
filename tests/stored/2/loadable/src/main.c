/* The node. Each period it samples, decides, sets the alarm pin and prints a line of CSV. In between, it sleeps. */
#include "phiq_node.h"

#define PERIOD_MS UINT32_C(1000)
#define SET_ALARM(on) phiq_port_output(0, (on)) /* alarm */
#ifndef PHIQ_SEED
#define PHIQ_SEED 0
#endif

static mote_state_t state;

bool phiq_read(uint8_t channel, phiq_code_t *code)
{
    return phiq_live_feeds(channel) ? phiq_live_read(channel, 0, code) : read_sensor(channel, code);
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
    "code_heat,"
    "code_smoke,"
    "decision\r\n";

static void print_text(const char *in_flash)
{
    for (; READ_CHAR(in_flash) != 0; in_flash++) {
        phiq_port_send(READ_CHAR(in_flash));
    }
}

static void print_calibration(int8_t active)
{
    static const char heading[] IN_FLASH = "\r\n# calibration slot ", used[] IN_FLASH = ", in use";
    static const char states[][20] IN_FLASH = {"good", "blank", "damaged", "for another design", "of another version"};
    for (uint8_t slot = 0; slot < 2; slot++) {
        print_text(heading);
        phiq_port_send((uint8_t)('0' + slot));
        phiq_port_send(' ');
        print_text(states[mote_check(phiq_store_read, slot)]);
        if (slot == active) {
            print_text(used);
        }
    }
}

static void print_number(uint16_t number)
{
    uint8_t digits[10], count = 0;
    uint16_t rest = (uint16_t)number;
    do {
        digits[count++] = (uint8_t)('0' + rest % 10u);
        rest = (uint16_t)(rest / 10u);
    } while (rest > 0);
    while (count > 0) {
        phiq_port_send(digits[--count]);
    }
}

/* With a reading missing, its cell and the decision's stay empty, and the alarm pin keeps its level. */
static void sample(void)
{
    phiq_code_t codes[MOTE_CHANNELS];
    bool present[MOTE_CHANNELS], alarm = false, complete = true;
    for (uint8_t i = 0; i < MOTE_CHANNELS; i++) {
        present[i] = phiq_read_and_count(i, &codes[i]);
        complete = complete && present[i];
    }
    if (complete) {
        alarm = mote_step(&state, codes);
        SET_ALARM(alarm);
    }
    for (uint8_t i = 0; i < MOTE_CHANNELS; i++) {
        if (present[i]) {
            print_number(codes[i]);
        }
        phiq_port_send(',');
    }
    if (complete) {
        phiq_port_send(alarm ? '1' : '0');
    }
    phiq_port_send('\r');
    phiq_port_send('\n');
}

static uint32_t waited_ms;

/* At boot, and after a host has held the node, since what it remembered is then out of date. */
static void start(void)
{
    SET_ALARM(false);
    mote_init(&state, PHIQ_SEED);
    print_calibration(mote_load(&state, phiq_store_read));
    print_text(header);
    (void)phiq_live_elapsed();
    waited_ms = PERIOD_MS;
}

static void setup(void)
{
    phiq_port_init();
    SET_ALARM(false);
    start_sensors();
    start();
}

static void loop(void)
{
    const uint8_t host = phiq_live_poll();
    waited_ms += phiq_live_elapsed();
    if (host == PHIQ_HOLD) {
        waited_ms = 0;
    } else if (host == PHIQ_RESTART) {
        start();
    }
    if (waited_ms >= PERIOD_MS) {
        waited_ms -= PERIOD_MS;
        if (waited_ms >= PERIOD_MS) { /* the last sample overran, and catching up would only bunch the next */
            waited_ms = 0;
        }
        sample();
    } else {
        const uint32_t left_ms = PERIOD_MS - waited_ms;
        phiq_port_idle(left_ms < 1000 ? (uint16_t)left_ms : 1000);
    }
}

int main(void)
{
    setup();
    for (;;) {
        loop();
    }
}
