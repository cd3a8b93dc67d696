/* A process has no deeper sleep, so it idles and still receives from its serial line. */
#include "phiq_port.h"

void phiq_port_sleep(uint16_t ms)
{
    phiq_port_idle(ms);
}
