"""What a command is to measure: its settings, its benchmarks and their cases."""
