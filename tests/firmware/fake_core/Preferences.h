/* The ESP32's key-value store, as a file for each key. */
#pragma once
#include <stdio.h>
#include <unistd.h>

struct Preferences {
    bool begin(const char *) { return true; }
    void end() {}
    bool isKey(const char *key) { return access(key, F_OK) == 0; }
    size_t getBytes(const char *key, void *to, size_t size) { FILE *f = fopen(key, "rb"); size = fread(to, 1, size, f); fclose(f); return size; }
    size_t putBytes(const char *key, const void *from, size_t size) { FILE *f = fopen(key, "wb"); size = fwrite(from, 1, size, f); fclose(f); return size; }
};
