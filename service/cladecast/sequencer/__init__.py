"""From a sequencer's files, or an aligner's, to batches of reads with their hits."""
