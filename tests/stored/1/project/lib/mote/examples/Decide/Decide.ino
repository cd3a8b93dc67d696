/* Decides once a second, and prints 1 or 0. Put your own readings in place of the constants. */
#include <mote.h>

static mote_state_t state;

void setup()
{
    Serial.begin(115200);
    mote_init(&state, 0);
}

void loop()
{
    mote_code_t codes[MOTE_CHANNELS];
    codes[MOTE_CH_HEAT] = mote_clamp(lround(159.3 * MOTE_HEAT_SCALE));
    codes[MOTE_CH_SMOKE] = mote_clamp(lround(344.0 * MOTE_SMOKE_SCALE));
    Serial.println(mote_step(&state, codes));
    delay(1000);
}
