/* The I2C bus of avr_runner.c: it joins simavr's TWI to the emulated chips behind the socket that PHIQ_BUS gives.
 * hil/targets/bus.py describes the messages. */
#include <sys/socket.h>

#include <avr_extint.h>
#include <avr_twi.h>

enum { BUS_BYTES = 32 };

static struct {
    int socket;
    avr_twi_t *twi;
    avr_io_write_t control; /* simavr's own handler of TWCR */
    uint8_t request[2 + BUS_BYTES], reply[2 + BUS_BYTES], taken;
    bool addressing;
    avr_cycle_count_t byte_ends;
    struct pin clock;
    long long stuck_for; /* pulses of that pin */
    avr_irq_t *interrupt; /* the pin that the chips' interrupt line goes to, if any */
} bus;

static void set_interrupt_line(bool high)
{
    if (bus.interrupt) {
        avr_raise_irq(bus.interrupt, high);
    }
}

/* simavr forgets the pin's level at a reset. And it would poll a low level in every cycle, even during sleep. */
static void reset_interrupt_line(avr_t *chip)
{
    for (uint8_t number = 0; bus.interrupt && number < EXTINT_COUNT; number++) {
        avr_extint_set_strict_lvl_trig(chip, number, 0);
    }
    set_interrupt_line(false);
}

/* Sends the request, and says whether a chip acknowledged it. */
static bool bus_exchange(void)
{
    const bool answered = bus.socket && send(bus.socket, bus.request, sizeof bus.request, MSG_NOSIGNAL) > 0 &&
                          recv(bus.socket, bus.reply, sizeof bus.reply, MSG_WAITALL) == sizeof bus.reply;
    bus.request[1] = bus.taken = 0;
    bus.reply[0] = answered && bus.reply[0];
    if (answered) {
        set_interrupt_line(bus.reply[1]);
    }
    return bus.reply[0];
}

static void bus_answer(int condition, uint8_t data)
{
    avr_raise_irq(bus.twi->io.irq + TWI_IRQ_INPUT, avr_twi_irq_msg(condition, bus.request[0], data));
}

static void bus_message(avr_irq_t *irq, uint32_t value, void *parameter)
{
    const avr_t *const chip = parameter;
    const avr_twi_msg_t message = ((avr_twi_msg_irq_t){.u.v = value}).u.twi;
    if (message.msg & (TWI_COND_START | TWI_COND_STOP) && bus.request[1] > 0) {
        bus_exchange();
    }
    if (message.msg & TWI_COND_STOP) {
        return;
    }
    bus.byte_ends = chip->cycle + 9 * (16 + (2 * chip->data[bus.twi->r_twbr] << 2 * (chip->data[bus.twi->r_twsr] & 3)));
    if (message.msg & TWI_COND_START) {
        bus.request[0] = message.addr;
        bus_answer(TWI_COND_ACK, bus_exchange());
    } else if (message.msg & TWI_COND_READ) {
        bus_answer(TWI_COND_READ, bus.reply[0] && bus.taken < BUS_BYTES ? bus.reply[2 + bus.taken++] : 0xFF);
    } else if (bus.reply[0] && bus.request[1] < BUS_BYTES) {
        bus.request[2 + bus.request[1]++] = message.data;
        bus_answer(TWI_COND_ACK, 1);
    }
}

/* simavr 1.6 ends a byte sooner than the bus's clock allows, and gives an address the status of a data byte. */
static void bus_status(avr_irq_t *irq, uint32_t status, void *parameter)
{
    avr_t *const chip = parameter;
    if (bus.addressing && (status == 0x28 || status == 0x30)) {
        chip->data[bus.twi->r_twsr] -= 0x10;
    }
    bus.addressing = status == 0x08 || status == 0x10;
    if (chip->cycle < bus.byte_ends) {
        chip->cycle = bus.byte_ends;
    }
}

/* On a stuck bus, nothing that is started ever ends. And writing TWINT clears it, which simavr 1.6 leaves out. */
static void bus_control(avr_t *chip, avr_io_addr_t address, uint8_t value, void *twi)
{
    enum { TWINT = 0x80, TWEN = 0x04 };
    if (bus.stuck_for > 0 && value & TWEN) {
        chip->data[address] = value;
    } else {
        bus.control(chip, address, value, twi);
    }
    if (value & TWINT) {
        chip->data[address] &= ~TWINT;
    }
}

/* It runs after every instruction. */
static void count_bus_pulses(void)
{
    if (bus.stuck_for > 0 && bus.clock.level != level_of(bus.clock)) {
        bus.stuck_for -= (bus.clock.level = level_of(bus.clock)) == 0;
    }
}

static void attach_bus(avr_t *chip)
{
    avr_io_t *io = chip->io_port;
    while (strcmp(io->kind, "twi") != 0) {
        io = io->next;
    }
    bus.twi = (avr_twi_t *)io;
    bus.socket = getenv("PHIQ_BUS") ? atoi(getenv("PHIQ_BUS")) : 0;
    if (getenv("PHIQ_INTERRUPT")) {
        const int pin = atoi(getenv("PHIQ_INTERRUPT"));
        bus.interrupt = avr_io_getirq(chip, AVR_IOCTL_IOPORT_GETIRQ("ABCDEFGHJKL"[pin / 16]), pin % 16);
    }
    bus.control = chip->io[AVR_DATA_TO_IO(bus.twi->twen.reg)].w.c;
    chip->io[AVR_DATA_TO_IO(bus.twi->twen.reg)].w.c = bus_control;
    avr_irq_register_notify(io->irq + TWI_IRQ_OUTPUT, bus_message, chip);
    avr_irq_register_notify(io->irq + TWI_IRQ_STATUS, bus_status, chip);
}
