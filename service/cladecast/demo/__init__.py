"""The bundled sample, and the whole job on it."""
