/* A buffered window, a 16-bit radix-2 FFT of each input, and an emlearn forest. It overwrites the window. */
#include "shape.h"

#include <stdint.h>
#include <stdlib.h>
#ifdef __AVR__
#include <avr/pgmspace.h>
#else
#define PROGMEM
#define pgm_read_word(address) (*(address))
#endif

#define FEATURES (INPUTS * (4 + BANDS))

static const int16_t sines[] PROGMEM = {SINES}, edges[] PROGMEM = {EDGES};
static int16_t im[LENGTH];

/* Decimation in frequency, halved at each stage. The bins end up in bit-reversed order. */
static void fft(int16_t *re)
{
    for (uint16_t half = LENGTH / 2, stride = 1; half; half /= 2, stride *= 2) {
        for (uint16_t k = 0; k < half; k++) {
            const int16_t sine = pgm_read_word(&sines[k * stride]);
            const int16_t cosine = pgm_read_word(&sines[k * stride + LENGTH / 4]);
            for (uint16_t a = k; a < LENGTH; a += 2 * half) {
                const int16_t x = re[a] - re[a + half], y = im[a] - im[a + half];
                re[a] = (re[a] + re[a + half]) >> 1;
                im[a] = (im[a] + im[a + half]) >> 1;
                re[a + half] = ((int32_t)x * cosine + (int32_t)y * sine) >> 16;
                im[a + half] = ((int32_t)y * cosine - (int32_t)x * sine) >> 16;
            }
        }
    }
}

static uint16_t reversed(uint16_t bin)
{
    uint16_t place = 0;
    for (uint16_t bit = 1; bit < LENGTH; bit *= 2) {
        place = 2 * place + !!(bin & bit);
    }
    return place;
}

/* For samples of up to 12 bits. */
void features_of(int16_t (*window)[LENGTH], int16_t *out)
{
    for (uint8_t input = 0; input < INPUTS; input++) {
        int16_t *const re = window[input], low = re[0], high = re[0];
        int32_t sum = 0;
        for (uint16_t i = 0; i < LENGTH; i++) {
            sum += re[i];
            low = re[i] < low ? re[i] : low;
            high = re[i] > high ? re[i] : high;
        }
        const int16_t mean = sum / LENGTH;
        for (uint16_t i = 0; i < LENGTH; i++) {
            re[i] = 4 * (re[i] - mean);
            im[i] = 0;
        }
        *out++ = mean, *out++ = low, *out++ = high, *out++ = high - low;
        fft(re);
        for (uint8_t band = 0; band < BANDS; band++) {
            sum = 0;
            for (uint16_t bin = pgm_read_word(&edges[band]); bin < pgm_read_word(&edges[band + 1]); bin++) {
                const uint16_t place = reversed(bin);
                sum += abs(re[place]) + abs(im[place]);
            }
            *out++ = sum < INT16_MAX ? sum : INT16_MAX;
        }
    }
}

#ifdef __AVR__
#include "model.h"

uint8_t decide(const int16_t *sample)
{
    static int16_t window[INPUTS][LENGTH], features[FEATURES];
    static uint16_t count;
    static uint8_t latest;
    for (uint8_t input = 0; input < INPUTS; input++) {
        window[input][count] = sample[input];
    }
    if (++count == LENGTH) {
        count = 0;
        features_of(window, features);
        latest = model_predict(features, FEATURES);
    }
    return latest;
}
#endif
