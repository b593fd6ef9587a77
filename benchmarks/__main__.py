"""``python -m benchmarks [TOPIC ...]`` prints a Markdown table per topic."""

import importlib
import pkgutil
from collections.abc import Iterable

import click
from threadpoolctl import threadpool_limits

import benchmarks

TOPICS = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]:
        if seconds >= size:
            return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def print_table(topic: str, rows: Iterable[benchmarks.Timing]) -> None:
    print(f"\n### {topic}\n\n| Case | adjbai | Baseline | Ratio | Remark |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for row in rows:
            baseline = ratio = ""
            if row.baseline_seconds is not None:
                baseline = f"{duration(row.baseline_seconds)} ({row.baseline})"
                ratio = f"{float(f'{row.baseline_seconds / row.seconds:.3g}'):,g}×"
            print(
                f"| {row.case} | {duration(row.seconds)} | {baseline} | {ratio} | {row.remark} |", flush=True
            )


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS))
def main(topics: tuple[str, ...]) -> None:
    for topic in topics or TOPICS:
        print_table(topic, importlib.import_module(f"benchmarks.{topic}").run())


if __name__ == "__main__":
    main()
