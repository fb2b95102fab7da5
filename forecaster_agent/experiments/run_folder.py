"""What a run is, and where its folder keeps each thing. Reading one needs no PyTorch."""

import contextlib
import csv
import dataclasses
import io
import json
from collections.abc import Iterator
from pathlib import Path
from types import GenericAlias
from typing import Any, get_origin, get_type_hints

import filelock

from forecaster_agent.files import check_header, read_text, reading, write_text

FORMAT = 1
AGENTS = ("forecaster", "director")
CUSTOM_MAZE = "EgoAntMaze-v0"
CHECKPOINT_SECONDS = 60
FREE_SETTINGS = ("threads",)
"""They change a run's speed and never its result."""
STEP, SECONDS = "time/total_timesteps", "time/time_elapsed"
RETURN, SUCCESS = "rollout/ep_rew_mean", "rollout/success_rate"

_MAX_JSON_BYTES, _MAX_LOG_BYTES = 2**24, 2**28

Row = dict[str, float]


@dataclasses.dataclass(frozen=True)
class RunSpec:
    """What the user asked for."""

    env: str
    agent: str
    seed: int
    steps: int
    policy: str = "pixels"
    preset: str = "fast"
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    layout: str | None = None
    """The text of the user's own maze."""
    transfer_from: str | None = None
    parts: list[str] = dataclasses.field(default_factory=list)
    log_interval: int = 100

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(RunSpec).items():  # A spec may come from a file.
            plain: Any = get_origin(kind) if isinstance(kind, GenericAlias) else kind
            if not isinstance(value := getattr(self, name), plain):
                raise ValueError(f"{name} cannot be {value!r}.")
        if self.agent not in AGENTS:
            raise ValueError(f"There is no agent {self.agent!r}. Choose from: {', '.join(AGENTS)}.")
        env_options(self.env, self.layout)


def env_options(env: str, layout: str | None) -> dict[str, Any]:
    """The keyword arguments for `gym.make`."""
    if layout is not None and env != CUSTOM_MAZE:
        raise ValueError(f"Your own maze needs the id {CUSTOM_MAZE}, not {env}.")
    return {} if layout is None else {"layout": layout}


@dataclasses.dataclass(frozen=True)
class RunRecord:
    """The content of `run.json`."""

    spec: RunSpec
    config: dict[str, Any]
    """Every setting, as the preset and the user's own resolved."""
    transfers: list[dict[str, Any]]
    versions: list[dict[str, str]]
    """Software and hardware: one entry, and one more for each change on resuming."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "run.json"
        self.log = path / "progress.csv"
        self.evaluation = path / "evaluation.json"
        self.maze = path / "maze.txt"
        self.agent = path / "agent.zip"
        self.checkpoint = path / "checkpoint"
        self.tensorboard = path / "tensorboard"
        self._lock = path / ".lock"

    def check_unused(self) -> None:
        """Refuse to start a run where it would overwrite something."""
        ours = (self.log, self.evaluation, self.maze, self.agent, self.checkpoint, self.tensorboard)
        if taken := [path.name for path in ours if path.exists()]:
            raise ValueError(f"{self.path} is no run but holds {taken[0]}: choose another folder.")

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock however the process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self._lock).acquire(timeout=0.5)  # Outlasts an `in_use`.
        except filelock.Timeout:
            raise ValueError(f"Another process is training in {self.path}.") from None
        with held:
            yield

    def in_use(self) -> bool:
        if not self._lock.exists():
            return False
        try:
            with filelock.FileLock(self._lock, blocking=False):
                return False
        except filelock.Timeout:
            return True

    def read_record(self) -> RunRecord:
        with reading(self.record, "a run"):
            content = _read_json(self.record, "run")
            spec, config = RunSpec(**content["spec"]), dict(content["config"])
            return RunRecord(spec, config, list(content["transfers"]), list(content["versions"]))

    def write_record(self, record: RunRecord) -> None:
        _write_json(self.record, "run", dataclasses.asdict(record))

    def read_log(self) -> list[Row]:
        """The rows of `progress.csv`, without their empty cells."""
        if not self.log.exists():
            return []
        with reading(self.log, "a log"):
            lines = csv.reader(io.StringIO(read_text(self.log, _MAX_LOG_BYTES), newline=None))
            filled = (cells for cells in lines if "".join(cells).strip())
            names = [name.strip().lower() for name in next(filled, [])]
            if not {STEP, SECONDS} <= set(names):
                raise ValueError(f"it needs the comma-separated columns {STEP} and {SECONDS}")
            rows: list[Row] = []
            for cells in filled:
                if len(cells) != len(names):
                    raise ValueError(f"line {lines.line_num} does not have {len(names)} cells")
                row = {name: float(x) for name, x in zip(names, cells, strict=True) if x.strip()}
                if not (row[STEP] > (rows[-1][STEP] if rows else 0) and row[SECONDS] >= 0):
                    raise ValueError(f"line {lines.line_num} is out of order")
                rows.append(row)
            return rows

    def logged_steps(self) -> int:
        rows = self.read_log()
        return int(rows[-1][STEP]) if rows else 0

    def read_evaluation(self, steps: int) -> dict[str, list[float]] | None:
        """`returns`, `successes` and `upside_down`, if the agent was evaluated at `steps`."""
        if not self.evaluation.exists():
            return None
        with reading(self.evaluation, "an evaluation"):
            content = _read_json(self.evaluation, "evaluation")
            content.setdefault("upside_down", [])  # Format 1 may leave it out.
            keys = ("returns", "successes", "upside_down")
            episodes = {key: list(map(float, content[key])) for key in keys}
            return episodes if content["steps"] == steps else None

    def write_evaluation(self, content: dict[str, Any]) -> None:
        _write_json(self.evaluation, "evaluation", content)


def _read_json(path: Path, kind: str) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(read_text(path, _MAX_JSON_BYTES))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is empty, cut short or no JSON ({error})") from error
    check_header(content, kind, FORMAT)
    return content


def _write_json(path: Path, kind: str, content: dict[str, Any]) -> None:
    header = {"kind": f"forecaster-{kind}", "format": FORMAT}
    write_text(path, json.dumps(header | content, indent=1) + "\n")
