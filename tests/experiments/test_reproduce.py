"""The scripts behind docs/results.md."""

import dataclasses
import importlib
import sys
from pathlib import Path

import pytest

from forecaster_agent.experiments.run_folder import RunFolder

from . import tiny

ROOT = Path(__file__).parents[2]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


def test_the_pages_tables_are_those_of_the_logs(script):
    figures = script("figures")
    page = figures.PAGE.read_text(encoding="utf-8")
    assert "<!-- seeds" in page
    assert figures.filled(page) == page


def test_every_kept_log_is_of_a_planned_run(script):
    reproduce = script("reproduce")
    stages = reproduce.stages(Path("runs/reproduce"))
    planned = {f"{stage}/{name}": spec for stage, runs in stages.items() for name, spec in runs}
    records = list(reproduce.LOGS.rglob("run.json"))
    assert records
    for record in records:
        kept = RunFolder(record.parent).read_record().spec
        wanted = planned[record.parent.relative_to(reproduce.LOGS).as_posix()]
        assert dataclasses.replace(kept, settings=kept.settings | {"threads": 1}) == wanted


def test_each_stage_keeps_its_own_logs_of_a_continued_run(script, tmp_path, monkeypatch):
    reproduce = script("reproduce")
    stages = {f"{n}": [("a", dataclasses.replace(tiny.CART_POLE, steps=n))] for n in (60, 100)}
    monkeypatch.setattr(reproduce, "stages", lambda _: stages)
    monkeypatch.setattr(sys, "argv", ["", "--out", f"{tmp_path}/runs", "--logs", f"{tmp_path}"])
    for _ in range(2):
        reproduce.main()
        for steps in (60, 100):
            assert len(RunFolder(tmp_path / f"{steps}/a").read_evaluation(steps)["returns"]) == 32
