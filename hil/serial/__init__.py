"""A physical rig behind a serial port, served on the same plant link as a simulator."""
