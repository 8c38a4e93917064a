"""From what the user passes to checked arrays."""
