import contextlib
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import get_args

import click
import numpy as np

from cladecast.cli.histogram import histogram_text
from cladecast.cli.options import option, settings_options
from cladecast.core.base.arrays import NO_NODE
from cladecast.core.profile import Profile
from cladecast.core.taxa.taxonomy import Taxonomy
from cladecast.demo.sample import SAMPLES, Demo
from cladecast.demo.through_kafka import profiles_through_kafka
from cladecast.kafka.settings import KafkaSettings
from cladecast.live.replay import Replay
from cladecast.live.session import run_live
from cladecast.live.settings import LiveSettings
from cladecast.settings import Method, MethodSettings
from cladecast.web.access import PageSettings

_PREFIX = "cladecast-demo"
_TOP_TAXA = 8
_say = partial(click.echo, err=True)


@click.command()
@option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="Keep the files and the index here.")
@option("--live", is_flag=True, help="Replay the sample into the live page.")
@option("--seconds", type=click.FloatRange(0, 86400), default=30, show_default=True, help="How long --live plays.")
@settings_options("page", PageSettings)
@settings_options("kafka", KafkaSettings)
def demo(output: Path | None, live: bool, seconds: float, page: PageSettings, kafka: KafkaSettings) -> None:
    """Run the whole job on two small simulated samples. It needs no broker.

    With --bootstrap the reads go through that broker, on topics that start with cladecast-demo.
    """
    with contextlib.nullcontext(output) if output else tempfile.TemporaryDirectory() as folder:
        _say("Indexing the bundled references. The first run after an install also compiles the kernels.")
        sample = Demo.lay_out(Path(folder))
        if live:
            settings = LiveSettings(window=1, watchlist=sample.folder / "watchlist.txt")
            source = Replay([*map(sample.hits, SAMPLES)], seconds)
            run_live(source, sample.index, sample.folder / "live", MethodSettings(), settings, page, _say)
        else:
            _print_results(sample, kafka)
    _say(f"\nThe files are in {output}" if output else "\nAdd -o FOLDER to keep the files, or --live to see the page.")


def _print_results(sample: Demo, kafka: KafkaSettings) -> None:
    if "bootstrap" in kafka.model_fields_set:
        if "prefix" not in kafka.model_fields_set:
            kafka = kafka.model_copy(update={"prefix": _PREFIX})
        _say(f"Feeding {kafka.topic('hits')} at {kafka.bootstrap}, and waiting for serve and refine.")
        profiles = profiles_through_kafka(sample, kafka)
    else:
        profiles = {name: {method: sample.assign(name, method) for method in get_args(Method)} for name in SAMPLES}
    for name in SAMPLES:
        click.echo(f"\n{_top_taxa(name, {'truth': sample.truth(name), **profiles[name]}, sample.index.taxonomy)}")
    click.echo(f"\nThe ranks of tango's answers for {SAMPLES[0]}, as q goes from a single hit (0) to the LCA (1):")
    click.echo(histogram_text(sample.histograms_by_q(SAMPLES[0])))


def _top_taxa(sample: str, profiles: Mapping[str, Profile], taxonomy: Taxonomy) -> str:
    """The reads that each method gives to the sample's commonest species."""
    truth = profiles["truth"]
    species = [taxonomy.ancestors_at("species", profile.nodes) for profile in profiles.values()]
    top = truth.nodes[np.argsort(-truth.reads, kind="stable")[:_TOP_TAXA]]
    rows = {taxonomy.name(node): [found == node for found in species] for node in top}
    rows["other species that are there"] = [np.isin(found, np.setdiff1d(truth.nodes, top)) for found in species]
    rows["species that are not there"] = [~np.isin(found, [*truth.nodes, NO_NODE]) for found in species]
    rows["left above species"] = [found == NO_NODE for found in species]
    lines = [click.style(f"{f'{sample}: reads':34}" + "".join(f"{method:>10}" for method in profiles), bold=True)]
    for label, chosen in rows.items():
        counts = (profile.reads[mine].sum() for profile, mine in zip(profiles.values(), chosen, strict=True))
        lines.append(f"{label:34}" + "".join(f"{count:>10,}" for count in counts))
    return "\n".join(lines)
