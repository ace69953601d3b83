"""The sample stage: clock holding, timers and the one timing loop."""

# Those of `stage.TIMERS` that a user can choose. They are here because every pytest run loads the options.
TIMER_CHOICES = ("timestamp", "submit", "submit-minus-empty", "shader")
