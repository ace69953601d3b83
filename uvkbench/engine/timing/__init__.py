"""Clock holding, timers, and the batches of runs that they time."""

# The timers of `sampling.TIMERS` that a user can choose. They are here so that the options can be loaded quickly.
TIMER_CHOICES = ("timestamp", "submit", "submit-minus-empty", "shader")
