"""The command line: it wires the edges together and does the talking."""
