/* A pin is the byte at its number in the file that PHIQ_PINS names: '0' or '1'. With any other, nothing drives it. */
#include "phiq_port.h"

#include <stdio.h>
#include <stdlib.h>

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    const char *const path = getenv("PHIQ_PINS");
    FILE *const file = path ? fopen(path, "rb") : NULL;
    int level = EOF;
    if (file) {
        fseek(file, pin, SEEK_SET);
        level = fgetc(file);
        fclose(file);
    }
    return level == '1' || (pull_up && level != '0');
}
