"""A run's CSV and TensorBoard logs, which go back to a checkpoint's step when it resumes."""

import csv
import io
import time
from typing import Any

from stable_baselines3.common.logger import KVWriter, TensorBoardOutputFormat

from forecaster_agent.experiments.run_folder import SECONDS, STEP, Row, RunFolder
from forecaster_agent.files import write_text


class RunLog(KVWriter):
    """Continues from `steps`, which took `seconds`. Later rows are dropped: they will recur."""

    def __init__(self, folder: RunFolder, steps: int, seconds: float) -> None:
        self._path = folder.log
        self._started = time.monotonic() - seconds
        self.rows = [row for row in folder.read_log() if row[STEP] <= steps]
        self._start_table()
        # An event file cannot be cut, so it is written anew from the rows.
        for events in folder.tensorboard.glob("events.out.tfevents.*"):
            events.unlink()
        self._board = TensorBoardOutputFormat(str(folder.tensorboard))
        for row in self.rows:
            self._show(row)
        write_text(self._path, self._text.getvalue())

    @property
    def seconds(self) -> float:
        """Of training, over all the processes that led to this step."""
        return time.monotonic() - self._started

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        row = {name: float(f"{value:.6g}") for name, value in key_values.items()}
        row |= {STEP: step, SECONDS: round(self.seconds, 3)}
        self.rows.append(row)
        if row.keys() <= set(self._table.fieldnames):
            self._table.writerow(_cells(row))
        else:
            self._start_table()
        write_text(self._path, self._text.getvalue())
        self._show(row)

    def close(self) -> None:
        self._board.close()

    def _start_table(self) -> None:
        others = sorted({name for row in self.rows for name in row} - {STEP, SECONDS})
        self._text = io.StringIO()
        self._table = csv.DictWriter(self._text, [STEP, SECONDS, *others], lineterminator="\n")
        self._table.writeheader()
        self._table.writerows(map(_cells, self.rows))

    def _show(self, row: Row) -> None:
        scalars = {name: value for name, value in row.items() if name != STEP}
        self._board.write(scalars, dict.fromkeys(scalars, ()), int(row[STEP]))


def _cells(row: Row) -> dict[str, str]:
    return {name: f"{value:.15g}" for name, value in row.items()}
