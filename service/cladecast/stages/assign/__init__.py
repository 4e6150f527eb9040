"""Each read as it comes: its call, and its count in a window."""
