"""Load work on a device and run it, and ask a device what its capabilities do not tell."""
