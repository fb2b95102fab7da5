"""Visual Pin Pad (Hafner et al., 2022) as a Gymnasium `Env` and `VectorEnv`."""

from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode

from forecaster_envs import checks
from forecaster_envs.pin_pad_task import PinPadTask
from forecaster_envs.registration import PIN_PAD_STEPS
from forecaster_envs.single_env import TaskEnv
from forecaster_envs.vector_env import TaskVectorEnv

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 15}


class PinPadEnv(TaskEnv, EzPickle):
    """A square walks over a grid and must step on its `pads` (3 to 6) in the right order.

    Action: Discrete(5): stay, down, up, right, left.
    Observation: `image` (64, 64, 3) uint8, which also shows the latest pads visited.
    Reward: 10 for the sequence; ten steps later the player starts again somewhere else.
    Info: `completions`, the sequences in this episode, and `is_success`, whether there was one.
    """

    metadata = _METADATA
    image_cells = 16  # Images scaled down to this side lose nothing.

    def __init__(self, pads: int, render_mode: str | None = None) -> None:
        TaskEnv.__init__(self, PinPadTask(1, pads), render_mode)
        EzPickle.__init__(self, pads, render_mode)


class PinPadVectorEnv(TaskVectorEnv):
    """`num_envs` of `PinPadEnv` in one batch.

    `num_threads` is accepted so that one call serves every id. A step is too short to share.
    """

    metadata = _METADATA
    image_cells = 16  # Images scaled down to this side lose nothing.

    def __init__(
        self,
        num_envs: int,
        pads: int,
        num_threads: int | None = None,
        max_episode_steps: int | None = PIN_PAD_STEPS,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        task = PinPadTask(checks.whole_number("num_envs", num_envs), pads)
        super().__init__(task, max_episode_steps, autoreset_mode, render_mode)
