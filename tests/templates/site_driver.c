/* Drives a library that zeroes or learns, with a store in RAM. Each command is a letter and its numbers. */
#include "mote.h"

#include <stdio.h>
#include <string.h>

static uint8_t slots[2][MOTE_RECORD_SIZE];
static long bytes_left; /* until the power fails */
static mote_state_t state;

static uint8_t read_slot(uint8_t slot, uint16_t offset)
{
    return slots[slot][offset];
}

static void write_slot(uint8_t slot, uint16_t offset, const uint8_t word[4])
{
    for (int k = 0; k < 4 && bytes_left > 0; k++, bytes_left--) {
        slots[slot][offset + k] = word[k];
    }
}

static long long next(void)
{
    long long number;
    return scanf("%lld", &number) == 1 ? number : 0;
}

static void step(void)
{
    mote_code_t codes[MOTE_CHANNELS];
    for (int k = 0; k < MOTE_CHANNELS; k++) {
        codes[k] = (mote_code_t)next();
    }
    printf("%d", mote_step(&state, codes));
    for (unsigned k = 0; k < sizeof state.symbols; k++) {
        printf(" %d", state.symbols[k]);
    }
#ifdef MOTE_CLASSES
    printf(" %d\n", state.scores[1]);
#else
    printf(" %d\n", state.score);
#endif
}

int main(void)
{
    char command;
    memset(slots, 0xFF, sizeof slots);
    while (scanf(" %c", &command) == 1) {
        if (command == 'b') { /* boot, from RAM that holds rubbish */
            memset(&state, 0xA5, sizeof state);
            mote_init(&state, 0);
            printf("%d\n", mote_load(&state, read_slot));
        } else if (command == 's') {
            step();
        } else if (command == 'a') { /* adapt */
#ifdef MOTE_LEARNING
            printf("%d\n", mote_learn(&state, (uint8_t)next()));
#else
            mote_zero(&state);
            printf("%d\n", !next());
#endif
        } else if (command == 'l') {
            mote_as_logged(&state);
            printf("0\n");
        } else if (command == 'w') {
            bytes_left = (long)next();
            printf("%d\n", mote_save(&state, write_slot));
        } else if (command == 'p') { /* put a byte in the store */
            const long long slot = next(), offset = next();
            printf("%d\n", slots[slot][offset] = (uint8_t)next());
        } else if (command == 'd') { /* dump a slot */
            const long long slot = next();
            for (int k = 0; k < MOTE_RECORD_SIZE; k++) {
                printf("%d ", slots[slot][k]);
            }
            printf("\n");
        } else {
            printf("%d %d %d\n", state.site.status, state.site.channel, state.site.head.unlike);
        }
    }
    return 0;
}
