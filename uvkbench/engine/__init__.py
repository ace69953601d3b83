"""Takes a kernel through compiling, verifying and timing to a row of results. Nothing here imports pytest."""
