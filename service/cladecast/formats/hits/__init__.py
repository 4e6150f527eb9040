"""Aligner output in any format, as batches in which each read comes once and whole."""

from cladecast.formats.hits.file import HitsFile, ReadingSettings, ScatteredRowsError, sample_names

__all__ = ["HitsFile", "ReadingSettings", "ScatteredRowsError", "sample_names"]
