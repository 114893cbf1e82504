"""From claims to jobs to results."""
