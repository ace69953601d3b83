"""What each instruction does, a module to a class of them."""
