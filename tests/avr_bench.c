/* avr_bench MCU HZ ELF FD
 * The emulator, with a bench around it. Each command on the socket FD gets a number in reply:
 *   volts INPUT MILLIVOLTS    reset    boot HEX_FILE    cut N (at the Nth byte written to EEPROM)
 *   peek ADDRESS    asleep (thousandths of the time since last asked)    millis */
#define main plain_main
#include "../hil/targets/avr_runner.c"
#undef main

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include <avr_adc.h>
#include <avr_eeprom.h>
#include <sim_hex.h>

enum { EECR = 0x3F, EEARL = 0x41, EEPE = 2 };
/* avrdude calls twice, and throws away what comes in the next 250 ms. On a busy machine a later reply would put it
 * out of step, so the chip misses those calls, as it would while it is being reset. */
enum { EARLY_BYTES = 4 };
static long cut_in = -1, cut_address = -1;
static avr_cycle_count_t slept, asked_at;

static void count_sleep(avr_t *chip, avr_cycle_count_t cycles)
{
    slept += cycles;
}

static void eeprom_written(avr_t *chip, avr_io_addr_t address, uint8_t value, void *unused)
{
    if ((value & EEPE) && cut_in > 0 && --cut_in == 0) {
        cut_address = chip->data[EEARL] | chip->data[EEARL + 1] << 8;
        chip->state = cpu_Stopped;
    }
}

static void restart(avr_t *chip)
{
    reset(chip);
    avr_regbit_set(chip, chip->reset_flags.extrf);
}

/* The chip then stands still in its bootloader until avrdude calls, since a pty has no DTR line to reset it. */
static void boot(avr_t *chip, const char *file)
{
    ihex_chunk_p chunks;
    const int count = read_ihex_chunks(file, &chunks);
    memset(chip->flash, 0xFF, chip->flashend + 1);
    for (int i = 0; i < count; i++) {
        avr_loadcode(chip, chunks[i].data, chunks[i].size, chunks[i].baseaddr);
    }
    chip->codeend = chip->flashend;
    restart(chip);
    chip->pc = chunks[0].baseaddr;
}

int main(int argc, char **argv)
{
    avr_t *const chip = start_chip(argv[1], argv[2], argv[3]);
    const int control = atoi(argv[4]);
    int unheard = 0;
    fcntl(fileno(line.to_host), F_SETFL, O_NONBLOCK); /* a board prints whether or not anyone listens */
    chip->vcc = chip->avcc = chip->aref = 5000;
    chip->sleep = count_sleep;
    avr_register_io_write(chip, EECR, eeprom_written, NULL);
    for (;;) {
        char text[512] = "", file[512];
        long a, b, reply = 0;
        if (recv(control, text, sizeof text - 1, MSG_DONTWAIT) > 0) {
            if (sscanf(text, "volts %ld %ld", &a, &b) == 2) {
                avr_raise_irq(avr_io_getirq(chip, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + a), b);
            } else if (sscanf(text, "boot %511s", file) == 1) {
                boot(chip, file);
                unheard = EARLY_BYTES;
            } else if (sscanf(text, "cut %ld", &a) == 1) {
                reply = cut_in;
                cut_in = a;
            } else if (sscanf(text, "peek %ld", &a) == 1) {
                reply = chip->data[a];
            } else if (!strcmp(text, "asleep")) {
                reply = slept * 1000 / (chip->cycle - asked_at + 1);
                slept = 0;
                asked_at = chip->cycle;
            } else if (!strcmp(text, "millis")) {
                reply = chip->cycle * 1000 / chip->frequency;
            } else {
                restart(chip);
            }
            dprintf(control, "%ld", reply);
        }
        if (unheard) {
            fd_set input;
            struct timeval moment = {0, 10000};
            FD_ZERO(&input);
            FD_SET(STDIN_FILENO, &input);
            if (select(STDIN_FILENO + 1, &input, NULL, NULL, &moment) > 0) {
                if (read(STDIN_FILENO, text, 1) <= 0) {
                    return EXIT_SUCCESS;
                }
                unheard--;
            }
            continue;
        }
        if (!run_a_millisecond(chip)) {
            if (cut_address >= 0) { /* the byte was erased, and never programmed */
                avr_eeprom_desc_t erased = {(uint8_t[]){0xFF}, cut_address, 1};
                avr_ioctl(chip, AVR_IOCTL_EEPROM_SET, &erased);
                cut_address = -1;
            }
            restart(chip);
        }
        if (!trade_bytes(chip)) {
            return EXIT_SUCCESS;
        }
    }
}
