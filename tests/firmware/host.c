/* The firmware's portable part on this computer, for the sanitizers. Each record of standard input
   is a length and that many received bytes. After each, one beat runs and the duty is written. */
#include <stdio.h>
#include <string.h>

#include "rig.h"

static int16_t output;

void board_sense(RigSensors *sensors) { memset(sensors, 0, sizeof *sensors); }
void board_send(const uint8_t *bytes, uint8_t length) { (void)bytes, (void)length; }
void board_drive(int16_t duty, uint8_t wiring) { output = duty, (void)wiring; }
void board_release(uint8_t wiring) { output = 0, (void)wiring; }

int main(void) {
  uint16_t length;
  rig_begin();
  for (uint32_t now = 0; fread(&length, 2, 1, stdin); now += RIG_BEAT_US) {
    while (length--) rig_take(getchar(), now);
    rig_beat(now, 0, false);
    fwrite(&output, 2, 1, stdout);
  }
}
