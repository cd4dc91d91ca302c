/* Runs the firmware on simavr's ATmega328P, a beat at a time, for tests/firmware/chips.py.
   It links libsimavr, which is GPL, so it is a test program of its own and no part of rigloop. */
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BEAT_CYCLES 8000
enum { DDRB = 0x24, PORTB = 0x25, DDRD = 0x2A, PORTD = 0x2B, TCCR1A = 0x80, ICR1 = 0x86, OCR1A = 0x88, OCR1B = 0x8A };

struct __attribute__((packed)) { int32_t counts[2]; uint16_t analog[2]; uint8_t switches, reset, length; } order;
struct __attribute__((packed)) { uint16_t pin9, pin10; uint8_t enable, length, bytes[250]; } reply;
avr_t *avr;

void no_sleep(avr_t *avr, avr_cycle_count_t cycles) {}
void no_log(avr_t *avr, const int level, const char *format, va_list arguments) {}
void on_byte(avr_irq_t *irq, uint32_t byte, void *unused) { reply.bytes[reply.length++] = byte; }

void set_pins(char port, uint8_t mask, uint8_t value) {
  avr_ioport_external_t external = {.name = port, .mask = mask, .value = value};
  avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL(port), &external);
  for (int pin = 0; pin < 8; pin++)
    if (mask >> pin & 1) avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(port), pin), value >> pin & 1);
}

/* simavr's own PWM pin is wrong in this timer mode, so the duty comes from the registers. */
uint16_t duty_of(int pin, int connected, int compare) {
  uint8_t *data = avr->data;
  if (!(data[DDRB] >> pin & 1)) return 0;
  if (!(data[TCCR1A] >> connected & 1)) return data[PORTB] >> pin & 1 ? 1000 : 0;
  return 1000 * ((data[compare] | data[compare + 1] << 8) + 1) / ((data[ICR1] | data[ICR1 + 1] << 8) + 1);
}

void quiet_uart(void) {
  uint32_t flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
}

int main(int count, char **arguments) {
  static elf_firmware_t firmware;
  FILE *replies = fdopen(dup(1), "w");
  dup2(2, 1); /* simavr prints to standard output. */
  avr_global_logger_set(no_log);
  if (elf_read_firmware(arguments[1], &firmware)) return 1;
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = 16000000;
  avr->vcc = avr->avcc = avr->aref = 5000;
  avr->sleep = no_sleep;
  quiet_uart();
  avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_byte, NULL);

  const uint8_t gray[] = {0, 1, 3, 2};
  int32_t counts[2] = {0, 0};
  avr_cycle_count_t start = avr->cycle;
  uint8_t bytes[256];
  while (fread(&order, sizeof order, 1, stdin) && fread(bytes, 1, order.length, stdin) == order.length) {
    if (order.reset) {
      avr_reset(avr);
      quiet_uart();
      start = avr->cycle;
      counts[0] = order.counts[0], counts[1] = order.counts[1];
    }
    set_pins('C', 0x0C, order.switches << 2);
    for (int i = 0; i < 2; i++)
      avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, i), (order.analog[i] * 5000 + 2500) / 1023);
    for (int i = 0; i < order.length; i++)
      avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), bytes[i]);

    /* Spread each encoder's edges evenly over the beat. */
    int32_t from[2] = {counts[0], counts[1]}, moves[2] = {order.counts[0] - counts[0], order.counts[1] - counts[1]};
    int slices = 1 + abs(moves[0]) + abs(moves[1]);
    reply.length = 0;
    for (int slice = 1; slice <= slices; slice++) {
      for (int i = 0; i < 2; i++) counts[i] = from[i] + moves[i] * slice / slices;
      set_pins('D', 0x3C, gray[counts[0] & 3] << 2 | gray[counts[1] & 3] << 4);
      while (avr->cycle < start + (avr_cycle_count_t)BEAT_CYCLES * slice / slices)
        if (avr_run(avr) == cpu_Crashed) return 2;
    }
    start += BEAT_CYCLES;
    reply.pin9 = duty_of(1, 7, OCR1A);
    reply.pin10 = duty_of(2, 5, OCR1B);
    reply.enable = (avr->data[PORTD] & avr->data[DDRD]) >> 7;
    fwrite(&reply, 6 + reply.length, 1, replies);
    fflush(replies);
  }
  return 0;
}
