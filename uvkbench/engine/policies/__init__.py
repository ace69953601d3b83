"""Each command has a policy here, which decides what cases to try and what to conclude from them."""
