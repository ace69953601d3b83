"""From a kernel to a number that can be trusted: verification, clock holding, timers, sampling and statistics."""
