"""The report options of `assign`, and the files that they stand for."""

from collections.abc import Collection, Mapping
from pathlib import Path

import click
from pydantic import Field

from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.formats.reports import Measure, biom_table, cami_profiles, kraken_report, krona_text, taxa_table
from cladecast.formats.streams import PIPE, write_whole
from cladecast.settings import Settings

_SAMPLE = "{sample}"
_OF_ONE_SAMPLE = {"report": kraken_report, "krona": krona_text}
_OF_ALL_SAMPLES = {"cami": cami_profiles, "biom": biom_table, "table": taxa_table}


class ReportSettings(Settings):
    report: Path | None = Field(
        None, description="Write a Kraken-style report. {sample} stands for each sample's name."
    )
    krona: Path | None = Field(None, description="Write text for ktImportText. {sample} stands for each sample's name.")
    cami: Path | None = Field(None, description="Write the samples' CAMI profiles.")
    biom: Path | None = Field(None, description="Write a BIOM table.")
    table: Path | None = Field(None, description="Write a table of taxa by samples.")
    by: Measure = Field("reads", description="What the reports count.")

    def paths(self, samples: Collection[str]) -> list[Path]:
        """Every file that would be written."""
        return [path for _, path, _ in _plan(self, samples)]


def write_reports(settings: ReportSettings, profiles: Mapping[str, Profile], taxonomy: Taxonomy) -> None:
    contents, notes = {}, []
    for kind, path, samples in _plan(settings, profiles):
        chosen = {sample: profiles[sample] for sample in samples}
        if kind in _OF_ALL_SAMPLES:
            contents[path] = _OF_ALL_SAMPLES[kind](chosen, taxonomy, settings.by)
            continue
        contents[path] = _OF_ONE_SAMPLE[kind](Profile.total(list(chosen.values())), taxonomy, settings.by)
        if len(samples) > 1:
            own = f"each one's own is {_beside(path)}" if _is_file(path) else f"put {_SAMPLE} in the name for one each"
            notes.append(f"--{kind} {path} adds up all {len(samples)} samples; {own}")
    for path, content in contents.items():  # Only now, so that one report's failure leaves none behind.
        with write_whole(path) as file:
            file.write(content)
    for note in notes:
        click.echo(note, err=True)


def _plan(settings: ReportSettings, samples: Collection[str]) -> list[tuple[str, Path, list[str]]]:
    """Each file's kind, path and samples. Where a format holds one sample, every sample also gets a file of its own."""
    plan = []
    for kind in _OF_ONE_SAMPLE | _OF_ALL_SAMPLES:
        if (path := getattr(settings, kind)) is None:
            continue
        if _SAMPLE not in str(path):
            plan.append((kind, path, list(samples)))
            if kind in _OF_ONE_SAMPLE and len(samples) > 1 and _is_file(path):
                path = _beside(path)
        if _SAMPLE in str(path):
            plan += [(kind, Path(str(path).replace(_SAMPLE, sample)), [sample]) for sample in samples]
    return plan


def _beside(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.{_SAMPLE}")


def _is_file(path: Path) -> bool:
    return path != PIPE and not path.is_relative_to("/dev") and (path.is_file() or not path.exists())
