"""Find devices, and send them work. The code that runs in the driver's own process is in `worker/`."""
