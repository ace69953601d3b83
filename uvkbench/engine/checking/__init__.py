"""Verification: decides whether a kernel's outputs are right, in every run."""
