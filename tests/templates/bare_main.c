/* Runs runs.h with no C library, on QEMU's RISC-V `virt` machine or its Xtensa `sim`, and prints in hexadecimal. */
#include <stddef.h>
#include <stdint.h>

void start(void);
uint32_t stack[2048] __attribute__((aligned(16)));

#ifdef __riscv
__asm__(".global _start\n_start: la sp, stack + 8192\nj start");

static void put(char letter)
{
    *(volatile char *)0x10000000 = letter;
}

static void stop(void)
{
    *(volatile uint32_t *)0x100000 = 0x5555;
}
#else
__asm__(".literal_position\n.global _start\n.align 4\n_start: movi a1, stack + 8192\ncall0 start");

static void simcall(int number, int first, const char *second, int third)
{
    register int a2 __asm__("a2") = number, a3 __asm__("a3") = first, a5 __asm__("a5") = third;
    register const char *a4 __asm__("a4") = second;
    __asm__ volatile("simcall" : "+r"(a2), "+r"(a3) : "r"(a4), "r"(a5) : "memory");
}

static void put(char letter)
{
    simcall(4, 1, &letter, 1); /* write */
}

static void stop(void)
{
    simcall(1, 0, NULL, 0); /* exit */
}
#endif

/* GCC may call these even in a freestanding program. */
void *memset(void *to, int value, size_t count)
{
    while (count-- > 0) {
        ((volatile char *)to)[count] = (char)value;
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t count)
{
    while (count-- > 0) {
        ((volatile char *)to)[count] = ((const char *)from)[count];
    }
    return to;
}

static void print(int32_t number)
{
    int shift = 28;
    while (shift > 0 && (uint32_t)number >> shift == 0) {
        shift -= 4;
    }
    for (; shift >= 0; shift -= 4) {
        put("0123456789abcdef"[(uint32_t)number >> shift & 15u]);
    }
    put(' ');
}

#include "runs.h"

void start(void)
{
    run();
    stop();
}
