"""The types that every layer shares: kernels, buffers, jobs, capabilities, statuses and errors."""
