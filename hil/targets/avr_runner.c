/* avr_runner MCU HZ ELF
 * Runs a firmware on libsimavr, with USART0 on standard input and output, until they close.
 * The EEPROM is kept in the file that PHIQ_STORE names. If PHIQ_CONTROL gives a socket's descriptor, the chip starts
 * stopped, and each command there gets a number in reply:
 *   adc INPUT CODE   holds an analogue input at the voltage of that code
 *   queue INPUT CODE  gives it that voltage for a later conversion, after those that are queued already
 *   interrupt LEVEL  sets the sensor chips' interrupt line, which goes to the pin whose number is in PHIQ_INTERRUPT
 *   pin PIN          0 or 1, or 2 if it is not an output
 *   drive PIN LEVEL  holds an input at 0 or 1 from outside, or with 2 lets it go. Only one pin of a port can be held
 *   watch pin PIN    from now on, traces each of its levels as "TIME pin PIN LEVEL", in the file that PHIQ_TRACE names
 *   watch adc        traces the start of each conversion as "TIME adc INPUT 0"
 *   watch serial     traces "TIME KIND 0 0", where a line of text "began" or "ended", or the chip "heard" the first byte
 *                    of a request, or "answered" with its first
 *   stick PIN COUNT  jams the I2C bus until that pin, its clock, has been pulsed so many times. A count of 0 frees it
 *   line MS          runs until it has printed a line, or MS after power-up; gives when the line began, or -1
 *   time             gives the time since power-up. Times in replies are in microseconds
 *   down             gives the time spent in power-down
 *   reset            as the reset pin does. Time goes on
 *   go               lets it run
 *   pace             holds it to the wall clock from now on, however busy its line */
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#include <avr_adc.h>
#include <avr_eeprom.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>

/* After this long with no byte either way, the chip is held to the wall clock. Otherwise it would take
 * a whole core, and its timeouts would pass while the host draws breath. */
enum { QUIET_MS = 20 };
enum { MILLIVOLTS_A_CODE = 5, SUPPLY = 1023 * MILLIVOLTS_A_CODE }; /* simavr converts mV * 1023 / supply */

static struct {
    FILE *to_host;
    uint8_t from_host[4096];
    ssize_t next, count;
    bool usart_full;
    unsigned quiet_ms;
    bool unfinished, ended;
    avr_cycle_count_t began; /* of the latest line of text */
} line;

enum { FLOATING = 2, UNTRACED, MOST_WATCHED = 16 };

static struct {
    FILE *file;
    bool adc, serial, asked;
    int count;
    struct pin {
        int number, level;
        const uint8_t *direction, *output;
    } pins[MOST_WATCHED];
} watched;

static long long microseconds(avr_t *chip, avr_cycle_count_t cycles)
{
    return (long long)(cycles * 1e6 / chip->frequency);
}

static void trace(avr_t *chip, bool wanted, const char *kind, int number, int level)
{
    if (wanted && watched.file) {
        fprintf(watched.file, "%lld %s %d %d\n", microseconds(chip, chip->cycle), kind, number, level);
    }
}

/* A pin is 16 times its port's place in ABCDEFGHJKL, plus its bit. One that the chip lacks is never an output. */
static struct pin find_pin(avr_t *chip, int number)
{
    static const uint8_t absent;
    for (avr_io_t *io = chip->io_port; io && number >= 0 && number < 11 * 16; io = io->next) {
        const avr_ioport_t *const port = (avr_ioport_t *)io;
        if (strcmp(io->kind, "port") == 0 && port->name == "ABCDEFGHJKL"[number / 16]) {
            return (struct pin){number, UNTRACED, chip->data + port->r_ddr, chip->data + port->r_port};
        }
    }
    return (struct pin){number, UNTRACED, &absent, &absent};
}

static int level_of(struct pin pin)
{
    return *pin.direction >> pin.number % 16 & 1 ? *pin.output >> pin.number % 16 & 1 : FLOATING;
}

static void drive(avr_t *chip, int number, int level)
{
    const char port = "ABCDEFGHJKL"[(unsigned)number / 16 % 11];
    const int bit = number % 8;
    avr_ioport_external_t held = {.name = port, .mask = (level != FLOATING) << bit, .value = (level & 1) << bit};
    avr_ioctl(chip, AVR_IOCTL_IOPORT_SET_EXTERNAL(port), &held);
    if (level != FLOATING) {
        avr_raise_irq(avr_io_getirq(chip, AVR_IOCTL_IOPORT_GETIRQ(port), bit), level);
    }
}

/* It runs after every instruction, so no pulse is too short to be seen. */
static void trace_pins(avr_t *chip)
{
    for (struct pin *pin = watched.pins; pin < watched.pins + watched.count; pin++) {
        if (pin->level != level_of(*pin)) {
            trace(chip, true, "pin", pin->number, pin->level = level_of(*pin));
        }
    }
}

#include "avr_bus.h"

enum { QUEUED_INPUTS = 8, MOST_QUEUED = 1 << 16 };
static struct {
    uint16_t codes[MOST_QUEUED], stored, taken;
} queues[QUEUED_INPUTS];

static void set_input(avr_t *chip, long long input, long long code)
{
    avr_raise_irq(avr_io_getirq(chip, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + input), code * MILLIVOLTS_A_CODE);
}

static void conversion_began(avr_irq_t *irq, uint32_t value, void *chip)
{
    avr_adc_mux_t mux = {0};
    memcpy(&mux, &value, sizeof value);
    trace(chip, watched.adc, "adc", (int)mux.src, 0);
    if (mux.src < QUEUED_INPUTS && queues[mux.src].taken != queues[mux.src].stored) {
        set_input(chip, mux.src, queues[mux.src].codes[queues[mux.src].taken++]);
    }
}

static void chip_sent(avr_irq_t *irq, uint32_t byte, void *chip)
{
    trace(chip, watched.serial && watched.asked, "answered", 0, 0);
    trace(chip, watched.serial && !line.unfinished, "began", 0, 0);
    trace(chip, watched.serial && byte == '\n', "ended", 0, 0);
    watched.asked = false;
    fputc((int)byte, line.to_host);
    line.began = line.unfinished ? line.began : ((avr_t *)chip)->cycle;
    line.unfinished = !(line.ended = byte == '\n');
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

static avr_cycle_count_t powered_down;

/* A sleep skips to the next event, which without this one could be seconds away. */
static avr_cycle_count_t tick(avr_t *chip, avr_cycle_count_t now, void *unused)
{
    return now + chip->frequency / 1000;
}

static void reset(avr_t *chip)
{
    uint32_t no_flags = 0; /* by default the USART echoes to the console, and naps when polled */
    avr_reset(chip);
    avr_ioctl(chip, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
    avr_cycle_timer_register(chip, 1, tick, NULL);
    reset_interrupt_line(chip);
    line.usart_full = false;
    line.next = line.count;
}

/* A chip that waits for its USART or ADC turns in a loop of five cycles: lds, then sbrs or sbrc, then rjmp back.
 * Only an event can end that, so the whole turns before the next event are counted, and not run. */
static void skip_polling(avr_t *chip)
{
    enum { ADCSRA = 0x7A, UCSR0A = 0xC0, LDS = 0x9000, SBRC = 0xFC00, SBRS = 0xFE00, RJMP_BACK = 0xCFFC, TURN = 5 };
    const uint8_t *const code = chip->flash + chip->pc;
    if (chip->pc + 7 > chip->flashend || (code[6] | code[7] << 8) != RJMP_BACK) {
        return;
    }
    const int load = code[0] | code[1] << 8, address = code[2] | code[3] << 8, test = code[4] | code[5] << 8;
    if ((load & 0xFE0F) != LDS || (address != ADCSRA && address != UCSR0A)) {
        return;
    }
    const int bit = test & 7, waits = (chip->data[address] >> bit & 1 ? SBRC : SBRS) | (load & 0x01F0) | bit;
    const avr_cycle_timer_slot_t *const event = chip->cycle_timers.timer;
    if (test == waits && chip->state == cpu_Running && !chip->interrupt_state && event && event->when > chip->cycle) {
        chip->cycle += (event->when - chip->cycle - 1) / TURN * TURN;
    }
}

static bool step(avr_t *chip)
{
    enum { SMCR = 0x53, POWER_DOWN = 0x05 };
    const avr_cycle_count_t before = chip->cycle;
    const avr_flashaddr_t from = chip->pc;
    const int state = avr_run(chip);
    trace_pins(chip);
    count_bus_pulses();
    powered_down += state == cpu_Sleeping && chip->data[SMCR] == POWER_DOWN ? chip->cycle - before : 0;
    if (chip->pc + 6 == from) {
        skip_polling(chip);
    }
    return state == cpu_Running || state == cpu_Sleeping;
}

static bool run_a_millisecond(avr_t *chip)
{
    const avr_cycle_count_t until = chip->cycle + chip->frequency / 1000;
    while (chip->cycle < until) {
        if (!step(chip)) {
            return false;
        }
    }
    return true;
}

static bool paced;

/* The microseconds by which the chip is ahead of the wall clock. A long stall is not made up. */
static long long lead(avr_t *chip)
{
    static long long origin;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long long ahead = origin + microseconds(chip, chip->cycle) - now.tv_sec * 1000000LL - now.tv_nsec / 1000;
    if (llabs(ahead) > 200000) {
        origin -= ahead;
        return 0;
    }
    return ahead > 0 ? ahead : 0;
}

/* False once the host has gone. */
static bool trade_bytes(avr_t *chip)
{
    struct timeval wait = {0, 0};
    fd_set input;
    if (paced) {
        wait.tv_usec = lead(chip);
    } else if (line.quiet_ms < QUIET_MS) {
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
        trace(chip, watched.serial && !watched.asked, "heard", 0, 0);
        watched.asked = true;
        avr_raise_irq(usart(chip, UART_IRQ_INPUT), line.from_host[line.next++ % sizeof line.from_host]);
        line.quiet_ms = 0;
    }
    return true;
}

static avr_t *start_chip(const char *mcu, const char *hz, const char *elf)
{
    static elf_firmware_t image;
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
    chip->vcc = chip->avcc = chip->aref = SUPPLY;
    chip->sleep = keep_running;
    chip->log = LOG_ERROR;
    attach_bus(chip);
    reset(chip);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUTPUT), chip_sent, chip);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUT_XON), usart_has_room, NULL);
    avr_irq_register_notify(usart(chip, UART_IRQ_OUT_XOFF), usart_is_full, NULL);
    avr_irq_register_notify(avr_io_getirq(chip, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER), conversion_began, chip);
    return chip;
}

static int crashed(avr_t *chip)
{
    fprintf(stderr, "the chip crashed or halted at address 0x%x\n", (unsigned)chip->pc);
    return EXIT_FAILURE;
}

/* The first call loads the EEPROM, and later ones save any change. */
static void keep_store(avr_t *chip, const char *path)
{
    static avr_eeprom_desc_t eeprom;
    static uint8_t kept[4096];
    const size_t size = chip->e2end + 1u;
    int file = -1;
    if (!eeprom.ee) {
        avr_ioctl(chip, AVR_IOCTL_EEPROM_GET, &eeprom);
        if ((file = open(path, O_RDONLY)) >= 0 && read(file, eeprom.ee, size) < 0) {
            perror(path);
        }
    } else if (memcmp(kept, eeprom.ee, size) == 0) {
        return;
    } else if ((file = open(path, O_WRONLY | O_CREAT, 0666)) < 0 || write(file, eeprom.ee, size) < 0) {
        perror(path);
    }
    memcpy(kept, eeprom.ee, size);
    close(file);
}

/* Serves the control socket. While the chip is stopped, it waits for commands. False once the host has gone. */
static bool obey(avr_t *chip, int control)
{
    static bool running;
    for (;;) {
        char text[64] = "";
        long long a, b, reply = 0;
        struct timeval at_once = {0, 0};
        fd_set input;
        FD_ZERO(&input);
        FD_SET(control, &input);
        if (running && select(control + 1, &input, NULL, NULL, &at_once) <= 0) {
            return true;
        }
        if (read(control, text, sizeof text - 1) <= 0) {
            return false;
        }
        if (sscanf(text, "adc %lld %lld", &a, &b) == 2) {
            set_input(chip, a, b);
        } else if (sscanf(text, "queue %lld %lld", &a, &b) == 2 && a >= 0 && a < QUEUED_INPUTS) {
            queues[a].codes[queues[a].stored++] = (uint16_t)b;
        } else if (sscanf(text, "interrupt %lld", &a) == 1) {
            set_interrupt_line(a != 0);
        } else if (sscanf(text, "pin %lld", &a) == 1) {
            reply = level_of(find_pin(chip, (int)a));
        } else if (sscanf(text, "drive %lld %lld", &a, &b) == 2) {
            drive(chip, (int)a, (int)b);
        } else if (sscanf(text, "watch pin %lld", &a) == 1 && watched.count < MOST_WATCHED) {
            watched.pins[watched.count++] = find_pin(chip, (int)a);
            trace_pins(chip);
        } else if (sscanf(text, "stick %lld %lld", &a, &bus.stuck_for) == 2) {
            bus.clock = find_pin(chip, (int)a);
        } else if (strcmp(text, "watch adc") == 0) {
            watched.adc = true;
        } else if (strcmp(text, "watch serial") == 0) {
            watched.serial = true;
        } else if (sscanf(text, "line %lld", &a) == 1) {
            const avr_cycle_count_t until = (avr_cycle_count_t)a * chip->frequency / 1000;
            for (line.ended = false; !line.ended && chip->cycle < until;) {
                if (!step(chip)) {
                    exit(crashed(chip));
                }
            }
            fflush(line.to_host);
            reply = line.ended ? microseconds(chip, line.began) : -1;
        } else if (strcmp(text, "down") == 0) {
            reply = microseconds(chip, powered_down);
        } else if (strcmp(text, "reset") == 0) {
            reset(chip);
        } else if (strcmp(text, "go") == 0) {
            running = true;
        } else if (strcmp(text, "pace") == 0) {
            paced = true;
        } else {
            reply = microseconds(chip, chip->cycle);
        }
        if (watched.file) {
            fflush(watched.file);
        }
        dprintf(control, "%lld", reply);
        line.quiet_ms = 0;
    }
}

int main(int argc, char **argv)
{
    const char *const store = getenv("PHIQ_STORE"), *const control = getenv("PHIQ_CONTROL");
    avr_t *const chip = argc == 4 ? start_chip(argv[1], argv[2], argv[3]) : NULL;
    if (!chip) {
        return EXIT_FAILURE;
    }
    watched.file = getenv("PHIQ_TRACE") ? fopen(getenv("PHIQ_TRACE"), "a") : NULL;
    do {
        if (store) { /* before the reply to a write goes out */
            keep_store(chip, store);
        }
        if ((control && !obey(chip, atoi(control))) || !trade_bytes(chip)) {
            return EXIT_SUCCESS;
        }
    } while (run_a_millisecond(chip));
    return crashed(chip);
}
