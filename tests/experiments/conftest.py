import shutil

import pytest

from . import tiny


@pytest.fixture
def old_run(tmp_path):
    """A copy of the finished CartPole run of format 1."""
    return shutil.copytree(tiny.FIXTURES / "run", tmp_path / "run")


@pytest.fixture(scope="session")
def left_alone(tmp_path_factory):
    """The outcome of a run that nothing interrupts."""
    outcomes = {}

    def outcome(spec):
        if repr(spec) not in outcomes:
            path = tmp_path_factory.mktemp("left_alone")
            tiny.train(spec, path)
            outcomes[repr(spec)] = tiny.outcome(path)
        return outcomes[repr(spec)]

    return outcome
