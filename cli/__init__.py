"""The `rigloop` command: thin wrappers over the Python API."""
