"""The jobs that join plants, controllers and the loop. Each is one function of the public API."""
