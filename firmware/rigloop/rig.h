/* The portable part of the firmware: the protocol, arming and the cut. It knows no pin or timer.

   A board calls rig_begin once, rig_take for each byte received, and rig_beat every RIG_BEAT_US,
   never from an interrupt. It provides the four board_ functions. It must be little-endian. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define RIG_BEAT_US 500
#define RIG_FULL_DUTY 1000
#define RIG_MAX_EDGES 60000UL /* a second, over both encoders */

enum { RIG_LIMIT_OPEN = 1, RIG_ESTOP_OPEN = 2 };
enum { RIG_TWO_PWM = 1, RIG_BRAKE = 2 };

typedef struct __attribute__((packed)) {
  int32_t counts[2];
  uint16_t analog[2];
} RigSensors;

void rig_begin(void);
void rig_take(uint8_t byte, uint32_t now_us);
/* `switches` are those that are open. `storm`: the encoders have passed RIG_MAX_EDGES. */
void rig_beat(uint32_t now_us, uint8_t switches, bool storm);

void board_sense(RigSensors *sensors);
/* Sends all of the bytes or none of them, and never waits. */
void board_send(const uint8_t *bytes, uint8_t length);
void board_drive(int16_t duty, uint8_t wiring);
/* A duty of 0, and the driver disabled unless `wiring` has RIG_BRAKE. */
void board_release(uint8_t wiring);
