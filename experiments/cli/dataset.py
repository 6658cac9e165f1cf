"""`cornered dataset`."""

from typing import Annotated

from typer import Argument, Option

from cornered.experiments.cli import running


def dataset(
    run: Annotated[str, Argument(metavar="RUN", help="A tournament's folder, or its shards'.")],
    out: Annotated[str, Option(metavar="FOLDER", help="A new or empty folder for the shards.")],
    test: Annotated[
        float, Option(metavar="SHARE", help="Hold out this share of the games, by deal.")
    ] = 0,
    symmetries: Annotated[
        bool, Option("--symmetries", help="Write each example in every symmetry of the board.")
    ] = False,
    seed: Annotated[int, Option(help="Fixes which deals are held out.")] = 1,
    progress: running.ShowProgress = True,
) -> None:
    """Turn a tournament's games into training examples."""
    options = dict(locals())
    from cornered.engine.util.printing import counted
    from cornered.experiments import write_dataset

    with running.resumable(None):
        found = write_dataset(**options)
    for name in ("train", "test") if test else ("train",):
        sizes = found[name] | {"shards": len(found[name]["shards"])}
        parts = (counted(sizes[f"{word}s"], word) for word in ("game", "example", "shard"))
        print(f"{name}: {', '.join(parts)}")
    print(f"Examples with a search's policy: {found['searched_examples']:,}")
    if not found["searched_examples"]:
        print("For those, play searching agents with cornered tournament --record-search.")
    if found["repeated_games"]:
        print(f"Warning: {counted(found['repeated_games'], 'repeated game')}, which were kept")
    if found["forfeited_games"]:
        print(
            f"Warning: {counted(found['forfeited_games'], 'forfeited game')}, which were left out"
        )
    print(f"Saved in {out}")
