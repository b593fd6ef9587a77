from typing import TYPE_CHECKING

import click

from adjbai.core.errors import InputError

if TYPE_CHECKING:
    from adjbai.storage.snapshots.snapshot import Snapshot


@click.command()
@click.argument("store")
@click.option(
    "--fall-back", is_flag=True, help="If the store is damaged, go back to its last whole snapshot."
)
def command(store: str, fall_back: bool) -> None:
    """Check every chunk of a store against its digest. Without --fall-back it changes nothing."""
    from adjbai.storage.access.location import Location
    from adjbai.storage.snapshots import verify
    from adjbai.storage.snapshots.root import DamagedStoreError
    from adjbai.storage.snapshots.snapshot import read_snapshot

    location = Location(store)
    try:
        snapshot = read_snapshot(location)
    except DamagedStoreError as damage:
        click.echo("\n".join(damage.faults))
        whole = verify.last_whole_snapshot(location)
        if whole is None:
            raise InputError(
                f"the store {location} is damaged, and it has no whole snapshot to fall back on. Nothing was "
                "changed. Restore it from a backup."
            ) from damage
        if not fall_back:
            raise InputError(
                f"the store {location} is damaged. With --fall-back it goes back to {_described(whole)}."
            ) from damage
        click.echo(f"Fell back on {_described(verify.fall_back(location))}. The next run goes on from there.")
        return
    if snapshot.root.format == 1:
        click.echo(
            f"{location} can be read, and its counts of trials agree. It has format 1, which has no digests, "
            "so other damage would not show. The next run adds them."
        )
    else:
        click.echo(f"{location} is whole: {_described(snapshot)}.")


def _described(snapshot: "Snapshot") -> str:
    from adjbai.storage.schema import RESULTS

    trials = snapshot[RESULTS]["trials"]
    return f"snapshot {snapshot.root.number:,}, with {int(trials.sum()):,} trials in {trials.size:,} cells"
