import csv
import dataclasses

import numpy as np
import pytest

from forecaster_agent.cli import main
from forecaster_agent.experiments import curves, tables
from forecaster_agent.experiments.results import load_methods
from forecaster_agent.experiments.run_folder import (
    RETURN,
    SECONDS,
    STEP,
    SUCCESS,
    RunFolder,
    RunRecord,
    RunSpec,
)


@pytest.fixture
def add_run(tmp_path):
    """Writes compact logs: a return every 100 steps and `pace` seconds, of 400 steps in all."""

    def add(name, returns, seed=0, pace=60, defaults=None, **changes):
        spec = dataclasses.replace(RunSpec("Maze-v0", "forecaster", seed, 400), **changes)
        folder = RunFolder(tmp_path / "runs" / name)
        config = {"search": True, "units": 8, "threads": 2} | (defaults or {}) | spec.settings
        folder.write_record(RunRecord(spec, config, [], []))
        rows = [f"{100 * n},{pace * n},{x},{int(x > 0)}" for n, x in enumerate(returns, 1)]
        folder.log.write_text("\n".join([f"{STEP},{SECONDS},{RETURN},{SUCCESS}", *rows]))
        return folder

    return add


def test_plot_writes_every_format_from_compact_logs(add_run, tmp_path):
    for seed in range(4):
        folder = add_run(f"a{seed}", [0, 5, 20, 30 + seed], seed)
        folder.write_evaluation({"steps": 400, "returns": [40, 60], "successes": [True, False]})
        add_run(f"b{seed}", [0, 0, 0, 10 * (seed == 0)], seed, agent="director")
    add_run("cut", [0, 9000], 9)
    command = ["plot", str(tmp_path / "runs"), "--out", str(tmp_path), "--threshold", "10"]
    assert main([*command, "--mark", "Maze-v0", "1e3", "20", "$published^"]) == 0
    for axis in ("steps", "time"):
        assert (tmp_path / f"curves_{axis}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / f"curves_{axis}.pdf").read_bytes().startswith(b"%PDF")
    forecaster, director = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    expected = {"seeds": "4", "incomplete": "1", "return": "31.5", "evaluation_return": "50"}
    expected |= {"steps_to_first_success": "200", "steps_to_threshold": "300"}
    assert expected.items() <= forecaster.items()
    assert 30 < float(forecaster["return_low"]) < 31.5 < float(forecaster["return_high"]) < 33
    assert (director["success"], director["evaluation_return"]) == ("0.25", "")
    markdown = (tmp_path / "results.md").read_text()
    shown = ("not reached (1 of 4)", "A higher (p = 0.029)", "A sooner", "cut: 200 of 400 steps")
    assert [text for text in shown if text not in markdown] == []


@pytest.mark.parametrize(
    ("first", "second"), [([7, 8, 9], [1, 2, 3]), ([2, 4, 6, 8, 10], [1, 3, 5, 7, 9]), ([9], [1])]
)
def test_few_or_overlapping_seeds_are_inconclusive(add_run, tmp_path, first, second):
    for seed, (a, b) in enumerate(zip(first, second, strict=True)):
        add_run(f"a{seed}", [a] * 4, seed)
        add_run(f"b{seed}", [b] * 4, seed, agent="director")
    assert tables.verdict(*load_methods([tmp_path]), "return", 0).startswith("inconclusive")


def test_methods_are_compared_at_equal_steps(add_run, tmp_path):
    for seed in range(4):
        add_run(f"a{seed}", [1, 1, 1, 9], seed)
        add_run(f"b{seed}", [2, 2], seed, agent="director", steps=200)
    assert tables.verdict(*load_methods([tmp_path]), "return", 0).startswith("B higher")


def test_a_mean_covers_only_what_every_seed_logged(add_run, tmp_path):
    add_run("slow", [0, 10, 20, 30], 0, pace=120)
    add_run("quick", [0, 10, 20, 30], 1, pace=60)
    add_run("cut", [500], 2)
    figure = curves.draw_curves(load_methods([tmp_path]), [], "time")
    *seeds, mean = figure.axes[0].lines
    assert [line.get_linestyle() for line in seeds] == [":", "-", "-"]
    assert np.array(mean.get_data())[:, [0, -1]].tolist() == [[2, 4], [5, 20]]
    assert "not in the mean: cut" in figure.legends[0].get_title().get_text()


def test_labels_name_what_differs(add_run, tmp_path):
    shared = {"units": 16}
    add_run("a", [1], settings=shared | {"threads": 1})
    add_run("a2", [1], seed=1, settings=shared, defaults={"added_later": 3})
    add_run("b", [1], settings=shared | {"search": False})
    add_run("c", [1], settings=shared, transfer_from="s", parts=["manager", "worker"])
    assert {method.label: len(method.runs) for method in load_methods([tmp_path])} == {
        "Forecaster": 2,
        "Forecaster, search=false": 1,
        "Forecaster, transfer=manager+worker": 1,
    }


def test_runs_under_other_defaults_or_in_other_mazes_are_kept_apart(add_run, tmp_path):
    add_run("old", [1], 0)
    add_run("new", [1], 1, defaults={"units": 9})
    add_run("maze", [1], env="EgoAntMaze-v0", layout="one")
    add_run("other maze", [1], env="EgoAntMaze-v0", layout="two")
    methods = load_methods([tmp_path])
    assert len({method.task for method in methods}) == 3
    assert [m.label for m in methods[2:]] == ["Forecaster, units=8", "Forecaster, units=9"]


def test_transfers_are_grouped_by_their_source(add_run, tmp_path):
    for name, seed in [("s", 0), ("s", 1), ("m", 0)]:
        add_run(f"{name}{seed}", [1], seed, transfer_from=f"{name}/seed{seed}", parts=["worker"])
    found = {method.label: len(method.runs) for method in load_methods([tmp_path])}
    assert found == {"Forecaster, source=m/seed#": 1, "Forecaster, source=s/seed#": 2}


def test_a_run_counts_once(add_run, tmp_path):
    folder = add_run("a", [1])
    assert len(load_methods([tmp_path, folder.path])[0].runs) == 1
    add_run("copy", [1])
    with pytest.raises(ValueError, match="not independent"):
        load_methods([tmp_path])


def test_names_stay_text(add_run, tmp_path):
    add_run("a", [1] * 4, env="=SUM(1)|<b>")
    markdown = tables.write_tables(load_methods([tmp_path]), 1, tmp_path)
    assert r"=SUM(1)\|\<b\>" in markdown
    assert (tmp_path / "results.csv").read_text().splitlines()[1].startswith("'=SUM")
