"""Taxonomic assignment of sequencing reads, live from Kafka or from files."""
