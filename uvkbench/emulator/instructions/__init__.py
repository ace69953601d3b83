"""What each instruction does, with a module for each group of related instructions."""
