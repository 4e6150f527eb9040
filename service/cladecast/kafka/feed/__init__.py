"""The way into the hits topic."""
