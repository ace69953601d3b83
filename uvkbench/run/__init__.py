"""A run: its settings, its plan of cases, and their way through pytest into a run folder."""
