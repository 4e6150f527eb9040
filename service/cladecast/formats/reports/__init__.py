"""Profiles in the formats that other tools read. Each writer needs only a taxonomy, and returns the file's bytes."""

from cladecast.formats.reports.biom import biom_table
from cladecast.formats.reports.cami import cami_profiles
from cladecast.formats.reports.clades import Measure
from cladecast.formats.reports.kraken import kraken_report
from cladecast.formats.reports.krona import krona_text
from cladecast.formats.reports.table import taxa_table

__all__ = ["Measure", "biom_table", "cami_profiles", "kraken_report", "krona_text", "taxa_table"]
