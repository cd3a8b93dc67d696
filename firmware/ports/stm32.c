/* The STM32F100 and, with PHIQ_STM32F4, the STM32F405, each on the internal oscillator that it starts with.
 * USART1 is the serial line and SysTick the clock. A pin is 16 times its port's place from A, plus its bit. */
#include "phiq_bare.h"

#ifdef PHIQ_STM32F4
#define RCC_CR REGISTER(0x40023800u)
#define RCC_CFGR REGISTER(0x40023808u)
#define RCC_AHB1ENR REGISTER(0x40023830u)
#define RCC_APB2ENR REGISTER(0x40023844u)
#define USART(offset) REGISTER(0x40011000u + (offset))
#define ADC(offset) REGISTER(0x40012000u + (offset))
#define GPIO(pin, offset) REGISTER(0x40020000u + (pin) / 16u * 0x400u + (offset))
#define ADC_START BIT(30)
enum { HSI_HZ = 16000000, USART_CLOCK = 4, ADC_CLOCK = 8, ODR = 0x14, BSRR = 0x18, TX_PIN = 0x16, RX_PIN = 0x17 };
enum { OUTPUT = 1, TX_MODE = 2, RX_MODE = 2, ANALOG = 3 };
enum { HEADER_POWER_PIN = 0x12 }; /* PB2 switches on the supply pins of the Netduino's header */
#else
#define RCC_APB2ENR REGISTER(0x40021018u)
#define USART(offset) REGISTER(0x40013800u + (offset))
#define ADC(offset) REGISTER(0x40012400u + (offset))
#define GPIO(pin, offset) REGISTER(0x40010800u + (pin) / 16u * 0x400u + (offset))
#define ADC_START (BIT(22) | BIT(20) | UINT32_C(7) << 17) /* SWSTART, which is one of the external triggers */
enum { HSI_HZ = 8000000, USART_CLOCK = 14, ADC_CLOCK = 9, ODR = 0x0C, BSRR = 0x10, TX_PIN = 0x09, RX_PIN = 0x0A };
enum { OUTPUT = 0x2, TX_MODE = 0xA, RX_MODE = 0x8, ANALOG = 0x0 };
#endif

#define SYSTICK(offset) REGISTER(0xE000E010u + (offset))
#define SCB_ICSR REGISTER(0xE000ED04u)
#define SCB_VTOR REGISTER(0xE000ED08u)
#define FLASH_START 0x08000000u
#define DBGMCU_CR REGISTER(0xE0042004u)
#define DIVISOR ((HSI_HZ + PHIQ_BAUD / 2) / PHIQ_BAUD)

enum { SR = 0x00, DR = 0x04, BRR = 0x08, CR1 = 0x0C, USART_IRQ = 37 };
enum { CR2 = 0x08, SMPR1 = 0x0C, SMPR2 = 0x10, SQR3 = 0x34, ADC_DR = 0x4C };

_Static_assert(DIVISOR >= 16 && DIVISOR < 65536, "PHIQ_BAUD is out of reach of the internal oscillator");

static volatile uint16_t milliseconds;

static void on_receive(void)
{
    if (USART(SR) & (BIT(5) | BIT(3))) { /* a byte or an overrun: reading SR and then DR clears both */
        phiq_bare_store((uint8_t)USART(DR));
    }
}

static void on_tick(void)
{
    milliseconds++;
}

VECTORS = {
    [RESET_VECTOR] = phiq_start,
    [NMI_VECTOR] = phiq_bare_restart,
    [FAULT_VECTOR] = phiq_bare_restart,
    [SYSTICK_VECTOR] = on_tick,
    [IRQ(USART_IRQ)] = on_receive,
};

static void clock_on(volatile uint32_t *enable, uint32_t place)
{
    *enable |= BIT(place);
    (void)*enable; /* the peripheral needs a cycle or two before it answers */
}

static void set_field(volatile uint32_t *fields, uint32_t width, uint32_t place, uint32_t value)
{
    *fields = (*fields & ~((BIT(width) - 1u) << place * width)) | value << place * width;
}

static void set_pin(uint32_t pin, uint32_t mode, bool high)
{
#ifdef PHIQ_STM32F4
    clock_on(&RCC_AHB1ENR, pin / 16u);
    GPIO(pin, BSRR) = BIT(pin % 16u + (high ? 0u : 16u));
    if (mode == TX_MODE) { /* alternate function 7, pulled up */
        set_field(&GPIO(pin, 0x20u + pin % 16u / 8u * 4u), 4, pin % 8u, 7);
        set_field(&GPIO(pin, 0x0Cu), 2, pin % 16u, 1);
    }
    set_field(&GPIO(pin, 0u), 2, pin % 16u, mode);
#else
    clock_on(&RCC_APB2ENR, 2u + pin / 16u);
    GPIO(pin, BSRR) = BIT(pin % 16u + (high ? 0u : 16u)); /* for an input, this chooses the pull-up */
    set_field(&GPIO(pin, pin % 16u / 8u * 4u), 4, pin % 8u, mode);
#endif
}

#ifdef PHIQ_STM32F4
/* DFU runs from the crystal and the PLL, and need not undo that. */
static void use_internal_clock(void)
{
    RCC_CR |= BIT(0); /* HSION */
    if (RCC_CFGR != 0) {
        phiq_bare_await(&RCC_CR, BIT(1), BIT(1));
        RCC_CFGR &= ~3u; /* the source first, and only then the dividers */
        phiq_bare_await(&RCC_CFGR, 3u << 2, 0);
        RCC_CFGR = 0;
    }
}
#endif

void phiq_port_init(void)
{
    SCB_VTOR = FLASH_START; /* DFU starts a program with the boot ROM's vectors still in force */
#ifdef PHIQ_STM32F4
    use_internal_clock();
    set_pin(HEADER_POWER_PIN, OUTPUT, true);
#endif
    DBGMCU_CR |= 1u; /* or the probe could not reach a sleeping chip to flash it again */
    clock_on(&RCC_APB2ENR, USART_CLOCK);
    USART(BRR) = DIVISOR;
    USART(CR1) = BIT(13) | BIT(5) | BIT(3) | BIT(2); /* UE, RXNEIE, TE and RE */
    set_pin(TX_PIN, TX_MODE, true);
    set_pin(RX_PIN, RX_MODE, true);
    NVIC_ISER(USART_IRQ) = BIT(USART_IRQ % 32);

    SYSTICK(4) = HSI_HZ / 1000 - 1;
    SYSTICK(8) = 0;
    SYSTICK(0) = 7; /* on, interrupting, and from the core's clock */
}

void phiq_port_send(uint8_t byte)
{
    while (!(USART(SR) & BIT(7))) {
    }
    USART(DR) = byte;
}

uint16_t phiq_port_millis(void)
{
    return milliseconds;
}

uint32_t phiq_port_micros(void)
{
    static uint32_t laps, micros;
    uint32_t counted, left, now;
    do { /* the interrupt may come between the two reads, or be pending (PENDSTSET) */
        counted = milliseconds;
        left = SYSTICK(8);
    } while (SCB_ICSR & BIT(26) || counted != milliseconds);
    laps += (uint16_t)(counted - laps);
    now = laps * 1000u + (HSI_HZ / 1000 - left) % (HSI_HZ / 1000) / (HSI_HZ / 1000000); /* it interrupts on reaching 0 */
    if (micros - now > 1000u) { /* on QEMU, the interrupt can lag behind the counter */
        micros = now;
    }
    return micros;
}

bool phiq_port_adc(uint8_t input, uint16_t *code)
{
    bool finished;
    set_pin(input < 8 ? input : input < 10 ? 0x10u + input - 8u : 0x20u + input - 10u, ANALOG, false);
    clock_on(&RCC_APB2ENR, ADC_CLOCK);
    ADC(SMPR1) = UINT32_C(0x00FFFFFF); /* the longest sampling time, for sources of high impedance */
    ADC(SMPR2) = UINT32_C(0x3FFFFFFF);
    ADC(SQR3) = input;
    ADC(CR2) = 1;
    for (volatile int settling = 0; settling < 20; settling++) { /* it needs up to 3 us */
    }
#ifndef PHIQ_STM32F4
    ADC(CR2) |= BIT(2); /* the F100's ADC must calibrate itself after each power-up */
    phiq_bare_await(&ADC(CR2), BIT(2), 0);
    ADC(CR2) |= ADC_START & ~BIT(22);
#endif
    ADC(CR2) |= ADC_START;
    finished = phiq_bare_await(&ADC(SR), BIT(1), BIT(1));
    *code = (uint16_t)(ADC(ADC_DR) & 0xFFFu);
    ADC(CR2) = 0;
    return finished;
}

void phiq_port_output(uint8_t pin, bool high)
{
    set_pin(pin, OUTPUT, high);
}

static uint32_t mode_of(uint32_t pin)
{
#ifdef PHIQ_STM32F4
    return GPIO(pin, 0u) >> pin % 16u * 2u & 3u;
#else
    return GPIO(pin, pin % 16u / 8u * 4u) >> pin % 8u * 4u & 15u;
#endif
}

uint8_t phiq_port_level(uint8_t pin)
{
    if (pin >= 0x30 || mode_of(TX_PIN) != TX_MODE) { /* QEMU has no GPIO for these chips */
        return PHIQ_LEVEL_UNKNOWN;
    }
    return mode_of(pin) == OUTPUT ? (GPIO(pin, ODR) & BIT(pin % 16u)) != 0 : PHIQ_LEVEL_FLOATING;
}
