"""The window: a client of the service, in a process of its own. It holds no control logic."""
