/* SipHash-2-4, the MAC of Aumasson and Bernstein (2012). It works a byte at a time, which keeps it small on an AVR. */
#ifndef PHIQ_SIPHASH_H
#define PHIQ_SIPHASH_H

#include <stdint.h>

/* Each of these takes 64-bit words, with the lowest byte first. */

static void sip_xor(uint8_t *word, const uint8_t *other)
{
    for (uint8_t i = 0; i < 8; i++) {
        word[i] ^= other[i];
    }
}

static void sip_rotate(uint8_t *word, uint8_t bits)
{
    uint8_t old[8];
    for (uint8_t i = 0; i < 8; i++) {
        old[(i + bits / 8u) % 8u] = word[i];
    }
    for (uint8_t i = 0; i < 8; i++) {
        word[i] = (uint8_t)(((unsigned)old[i] << 8 | old[(i + 7u) % 8u]) << bits % 8u >> 8);
    }
}

/* a += b, and then b = (b rotated left) ^ a. */
static void sip_mix(uint8_t *a, uint8_t *b, uint8_t bits)
{
    unsigned sum = 0;
    for (uint8_t i = 0; i < 8; i++) {
        sum = (sum >> 8) + a[i] + b[i];
        a[i] = (uint8_t)sum;
    }
    sip_rotate(b, bits);
    sip_xor(b, a);
}

static void sip_rounds(uint8_t v[4][8], uint8_t count)
{
    for (; count > 0; count--) {
        sip_mix(v[0], v[1], 13);
        sip_rotate(v[0], 32);
        sip_mix(v[2], v[3], 16);
        sip_mix(v[0], v[3], 21);
        sip_mix(v[2], v[1], 17);
        sip_rotate(v[2], 32);
    }
}

/* `mac` may overlap `message`. */
static void phiq_siphash(const uint8_t key[16], const uint8_t *message, uint8_t length, uint8_t mac[8])
{
    uint8_t v[4][8], word[8];
    for (uint8_t i = 0; i < 32; i++) {
        v[i / 8][i % 8] = (uint8_t)("somepseudorandomlygeneratedbytes"[i ^ 7] ^ key[i % 16]);
    }
    for (unsigned at = 0; at <= length; at += 8) {
        for (uint8_t i = 0; i < 8; i++) {
            word[i] = at + i < length ? message[at + i] : i == 7 ? length : 0;
        }
        sip_xor(v[3], word);
        sip_rounds(v, 2);
        sip_xor(v[0], word);
    }
    v[2][0] ^= 0xFF;
    sip_rounds(v, 4);
    for (uint8_t i = 0; i < 8; i++) {
        mac[i] = (uint8_t)(v[0][i] ^ v[1][i] ^ v[2][i] ^ v[3][i]);
    }
}

#endif
