"""The text that KronaTools' `ktImportText` draws. Krona sums up the tree itself, so the amounts are direct."""

from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.reports.clades import Measure, amounts_of, lineages_of


def krona_text(profile: Profile, taxonomy: Taxonomy, by: Measure = "reads") -> bytes:
    rows = zip(amounts_of(profile, by).tolist(), lineages_of(profile.nodes, taxonomy), strict=True)
    return "".join("\t".join((str(amount), *lineage)) + "\n" for amount, lineage in rows if amount).encode()
