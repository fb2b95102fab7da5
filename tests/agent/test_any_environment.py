from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecTransposeImage

from forecaster_agent import Director, Forecaster
from forecaster_agent.config import Config
from forecaster_agent.spaces import ActionWriter, ObservationReader

from .toys import VECTOR, Noise, tiny


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


OBSERVATIONS = {
    "matrix": spaces.Box(-np.inf, np.inf, (2, 3), np.float64),
    "scalar": spaces.Box(0, 1, ()),
    "discrete": spaces.Discrete(5, start=-2),
    "channels last": image(21, 30, 3),
    "channels first": image(3, 84, 84),
    "grey": image(9, 9),
    "one channel": image(2, 2, 1),
    "float image": spaces.Box(0, 1, (8, 8, 3)),
    "dict": spaces.Dict(a=image(8, 8, 3), b=image(1, 6, 6), c=VECTOR, d=spaces.Discrete(3)),
}
ACTIONS = {
    "discrete": spaces.Discrete(3, start=1),
    "lopsided": spaces.Box(np.float32([[2, -9]]), np.float32([[3, 0.1]])),
}
ENVS = {
    **{name: lambda space=space: Noise(space) for name, space in OBSERVATIONS.items()},
    **{f"{name} action": lambda a=a: Noise(VECTOR, a) for name, a in ACTIONS.items()},
    "one step": lambda: Noise(length=1),
    "id": lambda: "Pendulum-v1",
    "SB3": lambda: make_vec_env("CartPole-v1", 3),
    "async": lambda: gym.make_vec("CartPole-v1", 2, "async"),
}


@pytest.mark.parametrize("name", ENVS)
def test_trains_saves_and_acts(name, tmp_path):
    model = tiny(ENVS[name]()).learn(100)
    assert model.agent.worker.updates > 0
    model.save(tmp_path / "agent")
    loaded = Forecaster.load(tmp_path / "agent", device="cpu")
    observation = model.observation_space.sample()
    action = loaded.predict(observation, deterministic=True)[0]
    assert model.action_space.contains(action)
    assert np.array_equal(action, model.predict(observation, deterministic=True)[0])
    model.env.close()


@pytest.mark.skipif(not find_spec("shimmy"), reason="needs the twin extra")
def test_dm_control_by_id():
    model = tiny("dm_control/cartpole-swingup-v0", "state").learn(400)
    assert model.config.action_repeat == 4
    assert model.agent.worker.updates > 0


def test_images_are_pooled_alike_in_either_order():
    pixels = np.zeros((1, 4, 4, 3), np.uint8)
    pixels[0, 0, 2] = (40, 80, 120)
    wanted = [[0, 10, 0, 0, 0, 20, 0, 0, 0, 30, 0, 0]]
    for shape in [(4, 4, 3), (3, 4, 4)]:
        reader = ObservationReader(image(*shape), use_images=True)
        for given in (pixels, pixels.transpose(0, 3, 1, 2)):
            flat = reader.image(reader.batched(given)[0], np.arange(1), Config(image_size=2))
            assert flat.tolist() == wanted


def test_an_agent_moves_between_transposed_and_plain_environments():
    def make():
        return Noise(image(8, 8, 3))

    model = tiny(VecTransposeImage(make_vec_env(make, 2))).learn(60)
    assert model.predict(make().reset()[0])[0].shape == (3,)
    model.set_env(make_vec_env(make, 2))
    assert model.learn(60).agent.worker.updates > 3


def test_actions_span_their_bounds():
    written = ActionWriter(ACTIONS["lopsided"])(np.float32([[-1, 1], [0, -1]]))
    np.testing.assert_allclose(written, [[[2, 0.1]], [[2.5, -9]]])


@pytest.mark.parametrize(
    ("env_id", "repeat", "size", "goals"),
    [
        ("EgoAntMaze-S-v0", 4, 8, "motion"),
        ("CartPole-v1", 1, 32, "latent"),
        ("Pendulum-v1", 1, 32, "latent"),
        ("PinPad-3-v0", 1, 16, "latent"),
    ],
)
def test_defaults_suit_the_environment_and_are_printed(env_id, repeat, size, goals, capsys):
    config = Forecaster("pixels", gym.make(env_id)).config
    assert (config.action_repeat, config.image_size, config.goal_space) == (repeat, size, goals)
    printed = capsys.readouterr().out
    assert f"action repeat {repeat}" in printed
    assert f"{goals} goals" in printed


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Noise(spaces.Tuple([VECTOR])), {}, "FlattenObservation"),
        (Noise(spaces.Dict(a=spaces.Dict(b=VECTOR))), {}, "'a' is a Dict"),
        (Noise(VECTOR, spaces.MultiBinary(2)), {}, "Discrete or a bounded Box"),
        (Noise(VECTOR, spaces.Box(-np.inf, 1, (1,))), {}, "finite bounds"),
        (Noise(image(8, 8, 3)), {"policy": "state"}, 'use the policy "pixels"'),
        (Noise(), {"policy": "pixel"}, "Did you mean 'pixels'"),
        (Noise(), {"preset": "Paper"}, "Did you mean 'paper'"),
        (Noise(), {"serach": False}, "Did you mean 'search'"),
        (Noise(), {"search": "no"}, "search must be True or False"),
        (Noise(), {"horizon": 2.5}, "horizon must be a whole number"),
        (Noise(), {"horizon": 5}, "multiple of goal_duration"),
        (Noise(), {"goal_space": "motion"}, 'use goal_space="latent"'),
        (Noise(), {"search_branches": 99, "search_depth": 9}, "lower search_branches"),
        (Noise(), {"device": "gpu"}, "device must be"),
        (Noise(), {"seed": -1}, "seed must be"),
        (Noise(), {"kind": Director, "search": True}, "use Forecaster"),
    ],
)
def test_refused_at_construction(env, settings, message):
    with pytest.raises(ValueError, match=message):
        tiny(env, **settings)


def test_a_nan_names_its_key_and_step():
    env = Noise(spaces.Dict(good=VECTOR, bad=VECTOR))
    spoiled = gym.wrappers.TransformObservation(
        env, lambda seen: seen | {"bad": seen["bad"] * (np.nan if env.time == 5 else 1)}, None
    )
    with pytest.raises(ValueError, match=r"'bad' holds a NaN or an infinity at step 5\."):
        tiny(spoiled).learn(50)
    with pytest.raises(ValueError, match=r"reward is a NaN or an infinity at step 1\."):
        tiny(gym.wrappers.TransformReward(Noise(), lambda _: np.inf)).learn(50)


class Painted(gym.Env):
    """Draws the number of steps taken, and counts its drawings."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode, dt, drawn = "rgb_array", 0.01, 0
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), float(action[0]), False, self.steps == 42, {}

    def render(self):
        self.drawn += 1
        return np.full((8, 8, 3), 5 * self.steps, np.uint8)


def test_frames_that_nobody_looks_at_are_not_rendered_and_nothing_else_changes():
    def train(wrap):
        env = wrap(gym.wrappers.AddRenderObservation(Painted()))
        model = Forecaster("pixels", env, seed=0, verbose=0, random_steps=100).learn(210)
        assert model.trainer.updates > 0
        return env.unwrapped.drawn, model.get_parameters()["policy"]

    (lazily, ours), (always, theirs) = train(lambda env: env), train(gym.Wrapper)
    assert always - lazily == 5 * (42 - 11)  # One step in four is drawn, and each episode's last.
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
