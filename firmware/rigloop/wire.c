#include "wire.h"

#include <string.h>

static uint32_t crc32(const uint8_t *bytes, uint8_t length) {
  static uint32_t table[16];
  if (!table[1]) {
    for (uint8_t nibble = 0; nibble < 16; nibble++) {
      uint32_t crc = nibble;
      for (uint8_t bit = 0; bit < 4; bit++) crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320UL : 0);
      table[nibble] = crc;
    }
  }
  uint32_t crc = 0xFFFFFFFFUL;
  while (length--) {
    crc ^= *bytes++;
    crc = (crc >> 4) ^ table[crc & 15];
    crc = (crc >> 4) ^ table[crc & 15];
  }
  return ~crc;
}

/* Undoes COBS in place: each code byte says how far away the next one is, and stands for a zero. */
static int8_t decode(uint8_t *bytes, uint8_t length) {
  for (uint16_t code = 0; code != length;) {
    uint16_t next = code + bytes[code];
    if (next > length) return -1;
    bytes[code] = 0;
    code = next;
  }
  if (length < 6) return -1;
  memmove(bytes, bytes + 1, length - 1);
  uint32_t crc;
  memcpy(&crc, bytes + length - 5, 4);
  return crc == crc32(bytes, length - 5) ? length - 5 : -1;
}

int8_t wire_take(WireReader *reader, uint8_t byte) {
  uint8_t length = reader->length;
  if (byte) {
    if (length < WIRE_MAX_FRAME) reader->bytes[reader->length++] = byte;
    return 0;
  }
  reader->length = 0;
  if (length == WIRE_MAX_FRAME) return -1;
  return length ? decode(reader->bytes, length) : 0;
}

uint8_t wire_frame(uint8_t *payload, uint8_t length, uint8_t *frame) {
  uint32_t crc = crc32(payload, length);
  memcpy(payload + length, &crc, 4);
  length += 4;
  memcpy(frame + 1, payload, length);
  frame[length + 1] = 0;
  for (uint8_t code = 0, i = 1; i <= length + 1; i++) {
    if (frame[i]) continue;
    frame[code] = i - code;
    code = i;
  }
  return length + 2;
}
