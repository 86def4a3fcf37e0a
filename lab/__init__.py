"""A virtual compute node on which real faults are replayed against the packaged agent."""
