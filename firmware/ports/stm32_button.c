/* Reads a pin of the STM32F100 or, with PHIQ_STM32F4, the STM32F405. It is numbered as in stm32.c. */
#include "phiq_bare.h"

#ifdef PHIQ_STM32F4
#define CLOCKS REGISTER(0x40023830u) /* AHB1ENR */
#define GPIO(offset) REGISTER(0x40020000u + port * 0x400u + (offset))
enum { FIRST_CLOCK = 0, MODER = 0x00, PUPDR = 0x0C, IDR = 0x10 };
#else
#define CLOCKS REGISTER(0x40021018u) /* APB2ENR */
#define GPIO(offset) REGISTER(0x40010800u + port * 0x400u + (offset))
enum { FIRST_CLOCK = 2, IDR = 0x08, BSRR = 0x10, FLOATING = 0x4, PULLED = 0x8 };
#endif

bool phiq_port_input(uint8_t pin, bool pull_up)
{
    const uint32_t port = pin / 16u, bit = pin % 16u;
    CLOCKS |= BIT(FIRST_CLOCK + port);
    (void)CLOCKS; /* the port needs a cycle or two before it answers */
#ifdef PHIQ_STM32F4
    GPIO(MODER) &= ~(UINT32_C(3) << 2u * bit);
    GPIO(PUPDR) = (GPIO(PUPDR) & ~(UINT32_C(3) << 2u * bit)) | (uint32_t)pull_up << 2u * bit;
#else
    const uint32_t modes = bit / 8u * 4u, place = bit % 8u * 4u, mode = pull_up ? PULLED : FLOATING;
    GPIO(BSRR) = BIT(bit); /* for a pulled input, this chooses the pull-up */
    GPIO(modes) = (GPIO(modes) & ~(UINT32_C(15) << place)) | mode << place;
#endif
    return (GPIO(IDR) & BIT(bit)) != 0;
}
