"""Writes a run's rows and manifest to its folder, and checks that `--resume` finds nothing changed."""
