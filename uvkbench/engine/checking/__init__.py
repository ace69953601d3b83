"""The verify stage: whether a kernel is right, and right every time."""
