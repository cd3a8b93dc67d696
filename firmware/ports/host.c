/* The node as a POSIX process: standard input and output are its serial line. It ends when they close. */
#define _POSIX_C_SOURCE 200809L

#include "phiq_port.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

static uint8_t received[PHIQ_RX_BUFFER];
static ssize_t taken, filled;

void phiq_port_init(void)
{
    /* On a terminal, the default would flush at every byte that looks like a newline. */
    static char unsent[BUFSIZ];
    setvbuf(stdout, unsent, _IOFBF, sizeof unsent);
}

int phiq_port_receive(void)
{
    phiq_port_idle(0); /* a loop that samples fast never sleeps */
    return taken < filled ? received[taken++] : -1;
}

void phiq_port_send(uint8_t byte)
{
    putchar(byte);
}

uint16_t phiq_port_millis(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint16_t)((uint64_t)now.tv_sec * 1000u + (uint64_t)now.tv_nsec / 1000000u);
}

uint32_t phiq_port_micros(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint32_t)((uint64_t)now.tv_sec * 1000000u + (uint64_t)now.tv_nsec / 1000u);
}

void phiq_port_idle(uint16_t ms)
{
    struct timeval moment = {ms / 1000, ms % 1000 * 1000};
    fd_set line;
    if (taken < filled) {
        return;
    }
    fflush(stdout);
    FD_ZERO(&line);
    FD_SET(STDIN_FILENO, &line);
    if (select(STDIN_FILENO + 1, &line, NULL, NULL, &moment) > 0) { /* macOS cannot poll() a terminal */
        taken = 0;
        filled = read(STDIN_FILENO, received, sizeof received);
        if (filled <= 0) {
            exit(EXIT_SUCCESS);
        }
    }
}

/* The file that PHIQ_ADC names holds a code for each input, and is read afresh each time. */
bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    const char *const path = getenv("PHIQ_ADC");
    FILE *const file = path ? fopen(path, "r") : NULL;
    bool found = file != NULL;
    for (int i = 0; found && i <= input; i++) {
        found = fscanf(file, "%5hu", code) == 1;
    }
    if (file) {
        fclose(file);
    }
    return found;
}

static uint8_t levels[256]; /* each plus 1, or 0 for a pin that was never set */

/* Each change of a pin adds "MICROSECONDS pin PIN LEVEL" to the file that PHIQ_TRACE names. */
static void trace(uint8_t pin, bool high)
{
    const char *const path = getenv("PHIQ_TRACE");
    FILE *const file = path ? fopen(path, "a") : NULL;
    struct timespec now;
    if (file) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        fprintf(file, "%lld pin %d %d\n", now.tv_sec * 1000000LL + now.tv_nsec / 1000, pin, high);
        fclose(file);
    }
}

/* Each pin is the byte at its number in the file that PHIQ_PINS names: '0' or '1'. */
void phiq_port_output(uint8_t pin, bool high)
{
    const char *const path = getenv("PHIQ_PINS");
    FILE *const file = path && levels[pin] != high + 1 ? fopen(path, "r+b") : NULL;
    if (levels[pin] != high + 1) {
        trace(pin, high);
    }
    levels[pin] = (uint8_t)(high + 1);
    if (file) {
        fseek(file, pin, SEEK_SET);
        fputc(high ? '1' : '0', file);
        fclose(file);
    }
}

uint8_t phiq_port_level(uint8_t pin)
{
    return levels[pin] ? (uint8_t)(levels[pin] - 1) : PHIQ_LEVEL_FLOATING;
}
