"""The fault harness. `python -m tests.faults --help` runs it at any size; docs/guarantees.md describes it."""
