"""Clock holding, timers, and the batches of runs that they time."""

# Those of `sampling.TIMERS` that a user can choose. They are here because every pytest run loads the options.
TIMER_CHOICES = ("timestamp", "submit", "submit-minus-empty", "shader")
