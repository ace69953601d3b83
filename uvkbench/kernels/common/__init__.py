"""Code that several families share: launches, references, error bounds and pieces of sweeps."""
