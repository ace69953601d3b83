"""What a GPU's driver does not report, and launches are chosen by: measured once, and then remembered."""
