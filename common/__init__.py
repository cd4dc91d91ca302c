"""What every other folder shares: errors, settings, files and the kernel compiler."""

VERSION = "0.1.0"
