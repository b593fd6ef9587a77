"""Natural rules beside their exact errors. The later gallery was written after annealing was fixed.

``python -m benchmarks.gallery --gallery later --case drift`` runs a subset.
"""

import time
from collections.abc import Iterator, Sequence

import click

from benchmarks import Timing
from benchmarks.__main__ import print_table
from tests.oracles import gallery, later_gallery

GALLERIES = {
    "first": gallery.IN_PHASES + gallery.IN_STEPS,
    "later": later_gallery.IN_PHASES + later_gallery.IN_STEPS,
}
MAX_TRIALS = 6144


def measure(title: str, cases: Sequence[gallery.Case]) -> Iterator[Timing]:
    """A row for each case and one of totals, with processor times that include compiling."""
    on_target = covered = silent_misses = 0
    total_seconds = 0.0
    for case in cases:
        exact = case.exact()
        start = time.process_time()
        found = case.measure(max_trials=MAX_TRIALS)
        seconds = time.process_time() - start
        miss = abs(found.log_error - exact)
        is_on_target = miss <= max(0.3, 0.015 * abs(exact))
        on_target += is_on_target
        covered += found.log_error_low <= exact <= found.log_error_high
        silent_misses += not is_on_target and miss > 1 and not found.note
        total_seconds += seconds
        remark = (
            f"{'on target' if is_on_target else 'MISSED'}: ln P is {exact:.2f}, and {found.method} finds "
            f"{found.log_error:.2f} ({found.log_error_low:.2f} to {found.log_error_high:.2f}). {found.note}"
        )
        yield Timing(f"{title}: {case.name}", seconds, remark=remark.strip())
    remark = (
        f"{on_target} within max(0.3, 1.5%) of ln P; {covered} intervals hold it; "
        f"{silent_misses} others miss by more than 1 without a note"
    )
    yield Timing(f"{title}: all {len(cases)} rules", total_seconds, remark=remark)


def run(titles: Sequence[str] = tuple(GALLERIES), words: Sequence[str] = ("",)) -> Iterator[Timing]:
    for title in titles:
        if cases := [case for case in GALLERIES[title] if any(word in case.name for word in words)]:
            yield from measure(title, cases)


@click.command()
@click.option(
    "--gallery", "titles", multiple=True, type=click.Choice(list(GALLERIES)), default=list(GALLERIES)
)
@click.option("--case", "words", multiple=True, default=[""], help="Run the cases whose names contain this.")
def main(titles: tuple[str, ...], words: tuple[str, ...]) -> None:
    print_table("gallery", run(titles, words))


if __name__ == "__main__":
    main()
