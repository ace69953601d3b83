"""The sample stage: clock holding, timers and the one timing loop."""
