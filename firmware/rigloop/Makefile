# For Debian's arduino-mk: make upload [BOARD_TAG=mega BOARD_SUB=atmega2560] [MONITOR_PORT=...]
# The Arduino IDE needs no Makefile.
BOARD_TAG ?= uno
CPPFLAGS += -DDECIMAL_DIG=__DECIMAL_DIG__
include /usr/share/arduino/Arduino.mk
