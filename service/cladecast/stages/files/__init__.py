"""The jobs that start from a finished file."""
