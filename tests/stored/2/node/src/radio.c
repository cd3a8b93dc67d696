/* Your radio. Until you write it, packets go over the serial line. Once you have changed this file, phiq never touches it. */
#include "phiq_node.h"

/* Runs once, after the clock and the serial line have started. */
void start_radio(void)
{
}

/* Start to send it, and return at once: the centre dates windows by their arrival, and meanwhile nothing is sampled. */
void send_packet(const uint8_t *packet, uint8_t length)
{
    phiq_line_send(phiq_print_later, packet, length);
}
