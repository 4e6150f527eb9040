"""Our own method: a mixture of the species that were hit, and of their absent relatives."""
