"""Result messages for a small tree, written by hand."""

from cladecast.messages.models import Assignment, Taxon, Window
from cladecast.messages.reads import key_of
from cladecast.messages.refinement import Alert, Profile
from cladecast.stages.board.state import Board

START = 1_767_225_600_000
MINUTE = 60_000
TAXA = [
    Taxon(taxid=taxid, parent=parent, rank=rank, name=name)
    for taxid, parent, rank, name in [
        (1, 1, "no rank", "root"),
        (20, 1, "superkingdom", "Bacteria"),
        (40, 20, "family", "Toyaceae"),
        (50, 40, "genus", "Aus"),
        (51, 50, "species", "Aus primus"),
        (511, 51, "strain", "Aus primus K1"),
        (52, 50, "species", "Aus secundus"),
        (60, 40, "genus", "Bus"),
        (61, 60, "species", "Bus primus"),
    ]
]


def window(taxa, minute=0, sample="s1", run="r", part=0, **more):
    """The message and its key."""
    start, unassigned = START + minute * MINUTE, {"no-hits": taxa[0]} if 0 in taxa else {}
    counts = {"reads": sum(taxa.values()), "taxa": taxa, "ranks": {"any": sum(taxa.values())}, "unassigned": unassigned}
    whose = {"run": run, "sample": sample, "method": "lca", "index": "i"}
    return Window(**whose | counts | more, start=start, end=start + MINUTE), key_of(run, sample, start, part)


def profile(taxa, method="posterior", sample="s1", run="r", revision=1, **more):
    whose = {"run": run, "sample": sample, "method": method, "index": "i"}
    return Profile(**whose, revision=revision, reads=sum(taxa.values()), taxa=taxa, **more)


def alert(taxid, level, sample="s1", run="r", reads=10, **more):
    name = next((taxon.name for taxon in TAXA if taxon.taxid == taxid), "")
    return Alert(**{"name": name} | more, run=run, sample=sample, taxid=taxid, level=level, reads=reads, time=START)


def assignment(read, taxid, method="posterior", sample="s1", run="r"):
    whose = {"run": run, "sample": sample, "method": method, "index": "i"}
    return Assignment(**whose, read=read, taxid=taxid, rank="r", name="n", lca=1, hits=1, reason="", time=START)


def board_of(*messages, taxa=TAXA):
    board = Board()
    for message in (*taxa, *messages):
        board.add(*message) if isinstance(message, tuple) else board.add(message)
    return board
