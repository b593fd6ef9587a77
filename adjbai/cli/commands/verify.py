from typing import TYPE_CHECKING

import click

from adjbai.core.errors import InputError

if TYPE_CHECKING:
    from adjbai.storage.access.location import Location
    from adjbai.storage.snapshots.snapshot import Snapshot


@click.command()
@click.argument("store")
@click.option(
    "--fall-back",
    is_flag=True,
    help="If the store is damaged, go back to its last whole snapshot, and restore its metadata.",
)
def command(store: str, fall_back: bool) -> None:
    """Check every chunk and metadata file of a store. Without --fall-back it changes nothing."""
    from adjbai.storage.access.location import Location
    from adjbai.storage.snapshots.root import DamagedStoreError
    from adjbai.storage.snapshots.snapshot import read_snapshot

    location = Location(store)
    try:
        snapshot = read_snapshot(location)
    except DamagedStoreError as damage:
        click.echo("\n".join(damage.faults))
        _offer_earlier_snapshot(location, fall_back)
        return
    _check_metadata(snapshot, fall_back)
    if snapshot.root.format == 1:
        click.echo(
            f"{location} can be read, and its counts of trials agree. It has format 1, which has no digests, "
            "so other damage would not show. The next run adds them."
        )
    else:
        click.echo(f"{location} is whole: {_described(snapshot)}.")


def _offer_earlier_snapshot(location: "Location", fall_back: bool) -> None:
    from adjbai.storage.snapshots import verify

    whole = verify.last_whole_snapshot(location)
    if whole is None:
        raise InputError(
            f"the store {location} is damaged, and it has no whole snapshot to fall back on. Nothing was "
            "changed. Restore it from a backup."
        )
    if not fall_back:
        raise InputError(
            f"the store {location} is damaged. With --fall-back it goes back to {_described(whole)}."
        )
    click.echo(f"Fell back on {_described(verify.fall_back(location))}. The next run goes on from there.")


def _check_metadata(snapshot: "Snapshot", restore: bool) -> None:
    from adjbai.storage.snapshots import metadata, verify

    location = snapshot.location
    if not (faults := metadata.metadata_faults(location)):
        return
    click.echo("\n".join(faults))
    if snapshot.root.format == 1:
        raise InputError(
            f"the store {location} is damaged. It has format 1, which has no digests to tell whether these "
            "files or the root are right. Nothing was changed. Restore it from a backup."
        )
    if not restore:
        raise InputError(
            f"the store {location} is damaged, but only in its metadata. With --fall-back these files are "
            "written anew, and no result is lost."
        )
    verify.fall_back(location)
    click.echo("Wrote these files anew.")


def _described(snapshot: "Snapshot") -> str:
    from adjbai.storage.schema import RESULTS

    trials = snapshot[RESULTS]["trials"]
    return f"snapshot {snapshot.root.number:,}, with {int(trials.sum()):,} trials in {trials.size:,} cells"
