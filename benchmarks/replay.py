"""Speed and memory with ten million steps in replay. Takes half a minute and 5 GiB."""

import psutil
from common import learning_rate, pretend_to_collect, report, warmed_up

from forecaster_agent.experiments.footprint import project, size_text

FEW, MANY = 100_000, 10_000_000


def main() -> None:
    small = warmed_up()
    pretend_to_collect(small, FEW - small.num_timesteps)
    learning_rate(small)  # Libraries and an update's batch are not part of the projection.
    before = psutil.Process().memory_info().rss
    large = warmed_up(replay_size=MANY // small.config.action_repeat)
    pretend_to_collect(large, MANY - large.num_timesteps)
    turns = [(learning_rate(small), learning_rate(large)) for _ in range(4)]
    few, many = map(max, zip(*turns, strict=True))
    used, projected = psutil.Process().memory_info().rss - before, project(large, MANY).memory
    print(f"{few:,.0f} steps a second with {FEW:,} stored, {many:,.0f} with {MANY:,}")
    print(f"{size_text(used)} used, {size_text(projected)} projected")
    report("speed with 10M steps stored, times that with 100k", many / few, at_least=0.9)
    report("memory, times the projection", used / projected, at_most=1)


if __name__ == "__main__":
    main()
