"""Whole samples: stored, re-clustered and watched."""
