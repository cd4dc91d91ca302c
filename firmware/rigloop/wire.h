/* Frames on the serial line: COBS(payload, CRC-32), then a zero byte. See docs/wire.md. */
#pragma once
#include <stdint.h>

#define WIRE_MAX_FRAME 48

typedef struct {
  uint8_t bytes[WIRE_MAX_FRAME];
  uint8_t length; /* WIRE_MAX_FRAME once a frame has grown too long */
} WireReader;

/* Takes one byte. Returns the length of the payload now in `bytes`, 0 if no frame has ended, or
   -1 if a damaged one has. */
int8_t wire_take(WireReader *reader, uint8_t byte);

/* Makes a frame from `payload`, which needs room for 4 more bytes. Returns the frame's length. */
uint8_t wire_frame(uint8_t *payload, uint8_t length, uint8_t *frame);
