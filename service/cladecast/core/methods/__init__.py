"""From hit sets to calls."""
