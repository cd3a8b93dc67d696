/* Wire, with the overloads of the core that CORE_NAME selects. Each bus reaches phiq's emulated chips through the
 * socket that the environment gives under the bus's name, and aborts at a call that a real core would mishandle. */
#pragma once
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

class TwoWire {
    const char *name;
    uint8_t request[34], reply[34], taken;
    bool begun = false, held = false;
    uint32_t clock_hz = 0, timeout_us = 0;

    bool exchange()
    {
        assert(begun && clock_hz == 400000);
#if defined(CORE_AVR) || defined(CORE_RENESAS) || defined(CORE_ESP32_2) || defined(CORE_ESP32_3) || defined(CORE_PICO)
        assert(timeout_us >= 1000 && timeout_us <= 5000);
#endif
        const int end = atoi(getenv(name));
        return send(end, request, 34, 0) == 34 && recv(end, reply, 34, MSG_WAITALL) == 34 && reply[0];
    }
    size_t add(const uint8_t *bytes, size_t count) { memcpy(request + 2, bytes, count); return request[1] = count; }
    uint8_t finish(bool stop) { const bool good = exchange(); held = good && !stop; return good ? 0 : 2; }
    uint8_t fetch(int address, int count)
    {
        request[0] = address << 1 | 1;
        held = false;
        taken = 0;
        return exchange() ? count : 0;
    }

public:
    explicit TwoWire(const char *name) : name(name) {}
    void begin() { begun = true; clock_hz = 100000; }
    void setClock(uint32_t hz) { clock_hz = hz; }
    void setTimeout(unsigned long) {} /* Stream's, which has nothing to do with the bus */
    void beginTransmission(uint8_t address) { assert(!held); request[0] = address << 1; request[1] = 0; }
    int read() { return reply[2 + taken++]; }
    size_t write(const uint8_t *bytes, size_t count) { return add(bytes, count); }
    size_t write(const char *, size_t);

#if defined(CORE_AVR) || defined(CORE_STM32) || defined(CORE_TEENSY) || defined(CORE_ESP8266)
    void beginTransmission(int);
    uint8_t endTransmission(uint8_t stop) { return finish(stop); }
    uint8_t requestFrom(uint8_t address, uint8_t count) { return fetch(address, count); }
    uint8_t requestFrom(int address, int count) { return fetch(address, count); }
#else
    uint8_t endTransmission(bool stop) { return finish(stop); }
    size_t requestFrom(uint8_t address, size_t count) { return fetch(address, count); }
#endif
#if defined(CORE_MEGAAVR) || defined(CORE_ESP32_2)
    void beginTransmission(int);
    uint8_t requestFrom(int address, int count) { return fetch(address, count); }
#endif
#ifdef CORE_ESP32_2
    void beginTransmission(uint16_t);
    uint8_t requestFrom(uint8_t, uint8_t);
    uint8_t requestFrom(uint16_t, uint8_t);
#endif
#ifdef CORE_MBED
    size_t write(const uint8_t *bytes, int count) { return add(bytes, count); }
#endif
#if defined(CORE_AVR) || defined(CORE_RENESAS)
    void setWireTimeout(uint32_t us = 25000, bool = false) { timeout_us = us; }
#elif defined(CORE_ESP32_2) || defined(CORE_ESP32_3)
    void setTimeOut(uint16_t ms) { timeout_us = 1000 * ms; }
#elif defined(CORE_PICO)
    void setTimeout(uint32_t ms, bool) { timeout_us = 1000 * ms; }
#endif
#ifndef CORE_ESP8266
    void end() { begun = false; }
#endif
};

inline TwoWire Wire("Wire"), Wire1("Wire1");
