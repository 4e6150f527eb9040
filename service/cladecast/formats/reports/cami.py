"""The CAMI profiling format 0.10.0, with the ranks that OPAL knows."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from cladecast.core.base.arrays import NO_NODE
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import MAJOR_RANKS, Taxonomy
from cladecast.formats.reports.clades import Measure, amounts_of, clade_amounts, labels_of

_RANKS = ("superkingdom", *MAJOR_RANKS[1:], "strain")
_BARRED_FROM_NAMES = str.maketrans("|", "_", "[]'\"")
_MILLIONTHS = 10**6


def cami_profiles(profiles: Mapping[str, Profile], taxonomy: Taxonomy, by: Measure = "reads") -> bytes:
    samples = zip(_sample_ids(profiles), profiles.values(), strict=True)
    return "\n".join("".join(_lines(sample, profile, taxonomy, by)) for sample, profile in samples).encode()


def _sample_ids(samples: Iterable[str]) -> list[str]:
    """Distinct, and of the few characters that the format allows. A name that is already such stays with its sample."""
    samples = list(samples)
    taken, ids = set(samples), []
    for sample in samples:
        allowed = re.sub(r"[^A-Za-z0-9._]", "_", sample)
        while allowed != sample and allowed in taken:
            allowed += "_"
        taken.add(allowed)
        ids.append(allowed)
    return ids


def _lines(sample: str, profile: Profile, taxonomy: Taxonomy, by: Measure) -> Iterator[str]:
    amounts = amounts_of(profile, by)
    whole, unassigned = int(amounts.sum()), int(amounts[profile.nodes == NO_NODE].sum())
    yield f"# Percentages of {whole} {by}, of which {unassigned} are unassigned\n"
    yield f"@SampleID:{sample}\n@Version:0.10.0\n@Ranks:{'|'.join(_RANKS)}\n"
    yield "@@TAXID\tRANK\tTAXPATH\tTAXPATHSN\tPERCENTAGE\n"

    nodes, totals, _ = clade_amounts(profile, by, taxonomy.tree)
    taxids = {NO_NODE: ""} | dict(zip(nodes.tolist(), map(str, taxonomy.taxids[nodes]), strict=True))
    labels = (label.translate(_BARRED_FROM_NAMES) for label in labels_of(nodes, taxonomy))
    names = {NO_NODE: ""} | dict(zip(nodes.tolist(), labels, strict=True))
    paths = np.column_stack([taxonomy.ancestors_at(rank, nodes) for rank in (*MAJOR_RANKS, "strain")])
    for level, rank in enumerate(_RANKS):
        listed = paths[:, level] == nodes
        for path, total in zip(paths[listed, : level + 1].tolist(), totals[listed].tolist(), strict=True):
            # Rounded down, so that children never add up to more than their parent.
            percent, millionths = divmod(100 * _MILLIONTHS * total // whole, _MILLIONTHS)
            taxid_path, name_path = ("|".join(texts[node] for node in path) for texts in (taxids, names))
            yield f"{taxids[path[-1]]}\t{rank}\t{taxid_path}\t{name_path}\t{percent}.{millionths:06}\n"
