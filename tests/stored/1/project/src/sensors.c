/* Your sensors. Once you have changed this file, phiq never touches it. */
#include "phiq_node.h"

/* Runs once, after the clock and the serial line have started. */
void start_sensors(void)
{
}

/* Runs every period, for each channel that has no ADC pin. Store its code and return true, or return false if
 * there is no reading. The #ifdef lets this build even if a redesign drops the channel. */
bool read_sensor(uint8_t channel, phiq_code_t *code)
{
    (void)code;
    switch (channel) {
#ifdef MOTE_CH_HEAT
    case MOTE_CH_HEAT:
        /* *code = mote_clamp(lroundf(your_reading * MOTE_HEAT_SCALE)); return true; */
        break;
#endif
#ifdef MOTE_CH_SMOKE
    case MOTE_CH_SMOKE:
        /* *code = mote_clamp(lroundf(your_reading * MOTE_SMOKE_SCALE)); return true; */
        break;
#endif
    default:
        break;
    }
    return false;
}
