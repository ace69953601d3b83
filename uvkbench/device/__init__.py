"""Devices as the host sees them. What runs beside the driver is in `worker/`."""
