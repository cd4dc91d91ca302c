"""The real-time loop: the control service, the plant link, the guard and the plant servers."""
