"""The instructions whose result depends on their operands alone. They fold constants, and the emulator runs them."""
