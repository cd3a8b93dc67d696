/* Your sensors. Once you have changed this file, phiq never touches it. */
#include "phiq_node.h"

/* Runs once, after the clock and the serial line have started; or with a power_pin, each time that the sensors have settled. */
void start_sensors(void)
{
}

/* Runs every period, for each channel that has no ADC pin. Store its code and return true, or return false if
 * there is no reading; mote_ceiling_from_float does both for a reading in the log's units.
 * The #ifdef lets this build even if a redesign drops the channel. */
bool read_sensor(uint8_t channel, phiq_code_t *code)
{
    (void)code;
    switch (channel) {
    default:
        break;
    }
    return false;
}
