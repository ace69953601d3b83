"""What every layer speaks of: kernels, buffers, jobs, capabilities, statuses and errors. It knows no device."""
