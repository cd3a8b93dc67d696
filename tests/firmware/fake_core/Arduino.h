/* As much of an Arduino core as the node uses, for a local process. Like most cores, its ADC starts at 10 bits.
 * Every input is at three quarters of full scale. */
#pragma once
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LOW, HIGH, INPUT = 0, OUTPUT, A0 = 14, A1, PIN_WIRE_SCL = 19 };

struct Port {
    void begin(long) {}
    void flush() {}
    int available() { pollfd line = {0, POLLIN, 0}; return poll(&line, 1, 0); }
    int read() { uint8_t byte; if (::read(0, &byte, 1) < 1) exit(0); return byte; }
    void write(uint8_t byte) { if (::write(1, &byte, 1) < 1) exit(0); }
};
inline Port SERIAL_NAME;
inline int adc_bits = 10;

inline unsigned long micros() { timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000 + t.tv_nsec / 1000; }
inline unsigned long millis() { return micros() / 1000; }
inline void delay(unsigned long ms) { usleep(ms * 1000); }
inline void delayMicroseconds(unsigned) {}
inline void pinMode(int, int) {}
inline void digitalWrite(int, int) {}
inline int analogRead(int) { return 3 << (adc_bits - 2); }
#ifndef FIXED_ADC
inline void analogReadResolution(uint8_t bits) { adc_bits = bits; }
#endif

void setup();
void loop();
#ifndef OWN_MAIN
__attribute__((weak)) int main() { for (setup();;) loop(); }
#endif
