"""The tree, its names and its references, up to the whole index."""
