#include "phiq_line.h"

enum { OUTSIDE, IN_PACKET, IN_CHECK };

static uint16_t crc16(const uint8_t *bytes, uint8_t length)
{
    uint16_t crc = 0xFFFF;
    for (; length > 0; length--) {
        crc = (uint16_t)(crc ^ (unsigned)*bytes++ << 8);
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = (uint16_t)((unsigned)crc << 1 ^ ((crc & 0x8000u) ? 0x1021u : 0u));
        }
    }
    return crc;
}

static void send_hex(void (*send)(uint8_t), uint8_t byte)
{
    for (uint8_t half = 0; half < 2; half++, byte = (uint8_t)(byte << 4)) {
        const uint8_t digit = byte >> 4;
        send((uint8_t)(digit < 10 ? '0' + digit : 'A' - 10 + digit));
    }
}

void phiq_line_send(void (*send)(uint8_t), const uint8_t *packet, uint8_t length)
{
    const uint16_t crc = crc16(packet, length);
    send('$');
    for (uint8_t i = 0; i < length; i++) {
        send_hex(send, packet[i]);
    }
    send('*');
    send_hex(send, (uint8_t)(crc >> 8));
    send_hex(send, (uint8_t)crc);
    send('\r');
    send('\n');
}

uint8_t phiq_line_take(phiq_line_t *line, uint8_t byte, uint8_t *packet, uint8_t size)
{
    const uint8_t phase = line->phase, letter = (uint8_t)((byte | 0x20) - 'a'), numeral = (uint8_t)(byte - '0');
    line->phase = OUTSIDE;
    if (byte == '$') {
        line->phase = IN_PACKET;
        line->digits = line->length = 0;
    } else if (phase != OUTSIDE && (numeral < 10 || letter < 6)) {
        line->check = (uint16_t)((unsigned)line->check << 4 | (numeral < 10 ? numeral : letter + 10u));
        line->phase = phase;
        line->digits++;
        if (phase == IN_PACKET && line->digits % 2 == 0) {
            if (line->length < size) {
                packet[line->length++] = (uint8_t)line->check;
            } else {
                line->phase = OUTSIDE;
            }
        }
    } else if (phase == IN_PACKET && line->digits % 2 == 0 && byte == '*') {
        line->phase = IN_CHECK;
        line->digits = 0;
    } else if (byte == '\r' || byte == '\n') {
        const uint8_t checked = phase == IN_CHECK && line->digits == 4 && line->check == crc16(packet, line->length);
        return checked || (phase == IN_PACKET && line->digits % 2 == 0) ? line->length : 0;
    }
    return 0;
}
