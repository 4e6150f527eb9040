"""Reports to save from the page."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.reports import biom_table, cami_profiles, kraken_report, krona_text, taxa_table
from cladecast.messages.models import Sample

OF_ONE_SAMPLE = {"kreport": kraken_report, "krona.txt": krona_text}
OF_ANY_SAMPLES = {"tsv": taxa_table, "biom": biom_table, "cami.txt": cami_profiles}


def write_download(extension: str, profiles: Mapping[Sample, Profile], taxonomy: Taxonomy) -> bytes:
    if extension in OF_ONE_SAMPLE:
        return OF_ONE_SAMPLE[extension](Profile.total(list(profiles.values())), taxonomy)
    return OF_ANY_SAMPLES[extension](dict(zip(_labels(list(profiles)), profiles.values(), strict=True)), taxonomy)


def attachment(stem: str, extension: str) -> str:
    """A Content-Disposition whose file name has no separator, quote or leading dot, whatever the sample's name."""
    name = re.sub(r"[^\w.-]+", "_", stem).strip("._-")[:100] or "sample"
    return f"attachment; filename*=UTF-8''{quote(name)}.{extension}"


def _labels(samples: list[Sample]) -> list[str]:
    """A different one for each sample: its name, with its run if there are several."""
    if len({sample.run for sample in samples}) == 1:
        return [sample.name for sample in samples]
    return [f"{quote(sample.run, safe=' ')}/{sample.name}" for sample in samples]
