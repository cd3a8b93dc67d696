/* avr_runner MCU HZ ELF
 * Runs a firmware on libsimavr, with USART0 on standard input and output, until they close. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <unistd.h>

#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

/* After this long with no byte either way, the chip is held to the wall clock. Otherwise it would take
 * a whole core, and its timeouts would pass while the host draws breath. */
enum { QUIET_MS = 20 };

static struct {
    FILE *to_host;
    uint8_t from_host[4096];
    ssize_t next, count;
    bool usart_full;
    unsigned quiet_ms;
} line;

static void chip_sent(avr_irq_t *irq, uint32_t byte, void *unused)
{
    fputc((int)byte, line.to_host);
    line.quiet_ms = 0;
}

static void usart_has_room(avr_irq_t *irq, uint32_t value, void *unused)
{
    line.usart_full = false;
}

static void usart_is_full(avr_irq_t *irq, uint32_t full, void *unused)
{
    line.usart_full = full;
}

static void keep_running(avr_t *chip, avr_cycle_count_t cycles) {}

static void report(avr_t *chip, const int level, const char *format, va_list values)
{
    if (level == LOG_ERROR) {
        vfprintf(stderr, format, values);
    }
}

static avr_irq_t *usart(avr_t *chip, int signal)
{
    return avr_io_getirq(chip, AVR_IOCTL_UART_GETIRQ('0'), signal);
}

static bool run_a_millisecond(avr_t *chip)
{
    const avr_cycle_count_t until = chip->cycle + chip->frequency / 1000;
    while (chip->cycle < until) {
        const int state = avr_run(chip);
        if (state != cpu_Running && state != cpu_Sleeping) {
            return false;
        }
    }
    return true;
}

/* False once the host has gone. */
static bool trade_bytes(avr_t *chip)
{
    struct timeval wait = {0, 0};
    fd_set input;
    if (line.quiet_ms < QUIET_MS) {
        line.quiet_ms++;
    } else {
        wait.tv_usec = 1000;
    }
    fflush(line.to_host);
    FD_ZERO(&input);
    FD_SET(STDIN_FILENO, &input);
    if (select(STDIN_FILENO + 1, &input, NULL, NULL, &wait) > 0) {
        /* Read even if the chip takes nothing, to notice the end. What does not fit is lost, as on a wire. */
        uint8_t fresh[sizeof line.from_host];
        const ssize_t length = read(STDIN_FILENO, fresh, sizeof fresh);
        if (length <= 0) {
            return false;
        }
        for (ssize_t i = 0; i < length && line.count - line.next < (ssize_t)sizeof line.from_host; i++) {
            line.from_host[line.count++ % sizeof line.from_host] = fresh[i];
        }
    }
    while (line.next < line.count && !line.usart_full) {
        avr_raise_irq(usart(chip, UART_IRQ_INPUT), line.from_host[line.next++ % sizeof line.from_host]);
        line.quiet_ms = 0;
    }
    return true;
}

static avr_t *start_chip(const char *mcu, const char *hz, const char *elf)
{
    static elf_firmware_t image;
    uint32_t no_flags = 0; /* by default the USART echoes to the console, and naps when polled */
    avr_t *chip;

    /* libsimavr prints on standard output, which must carry the line alone. */
    line.to_host = fdopen(dup(STDOUT_FILENO), "w");
    setvbuf(line.to_host, NULL, _IOFBF, BUFSIZ);
    if (!freopen("/dev/null", "w", stdout)) {
        exit(EXIT_FAILURE);
    }
    avr_global_logger_set(report);
    if (!(chip = avr_make_mcu_by_name(mcu)) || elf_read_firmware(elf, &image) != 0) {
        fputs("simavr does not know the chip, or cannot read the firmware\n", stderr);
        exit(EXIT_FAILURE);
    }
    avr_init(chip);
    avr_load_firmware(chip, &image);
    chip->frequency = (uint32_t)strtoul(hz, NULL, 10);
    chip->sleep = keep_running;
    chip->log = LOG_ERROR;
    avr_ioctl(chip, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUTPUT), chip_sent, NULL);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUT_XON), usart_has_room, NULL);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUT_XOFF), usart_is_full, NULL);
    return chip;
}

int main(int argc, char **argv)
{
    avr_t *const chip = argc == 4 ? start_chip(argv[1], argv[2], argv[3]) : NULL;
    if (!chip) {
        return EXIT_FAILURE;
    }
    while (run_a_millisecond(chip)) {
        if (!trade_bytes(chip)) {
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "the chip crashed or halted at address 0x%x\n", (unsigned)chip->pc);
    return EXIT_FAILURE;
}
