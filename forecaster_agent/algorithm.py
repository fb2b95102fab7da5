"""Forecaster and Director as Stable-Baselines3 algorithms."""

import dataclasses
import math
import numbers
import secrets
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from forecaster_agent import presets, reporting
from forecaster_agent.agent_file import File, SavedAgent, SizeGuard, read_agent, write_agent
from forecaster_agent.config import Config, suggestion
from forecaster_agent.environments import AnyEnv, as_vec_env, traits
from forecaster_agent.files import reading
from forecaster_agent.hardware import best_precision, choose_device, seeded, torch_threads
from forecaster_agent.hierarchy.agent import Agent
from forecaster_agent.hierarchy.policy import Policy, PolicyState, Thought
from forecaster_agent.nn.noise import MODE, Noise
from forecaster_agent.pretrained import pretrained_file
from forecaster_agent.spaces import ActionWriter, ObservationReader, Shapes
from forecaster_agent.training.trainer import Trainer
from forecaster_agent.transfer import Transfer, transfer

POLICIES = ("pixels", "state")


class Forecaster(BaseAlgorithm):
    """A manager that picks goals by tree search, over a worker that reaches them.

    Args:
        policy: "pixels" reads images and vectors, "state" vectors alone.
        env: an id, a Gymnasium Env or VectorEnv, or an SB3 VecEnv.
        preset: "fast", which is fitted to the environment, or "paper".
        seed: fixes the whole run. Without one, a seed is drawn and kept in `seed`.
        device: "auto", "cpu" or a CUDA device.
        verbose: 0 is silent, 1 prints progress, 2 prints every metric.
        tensorboard_log: a folder for TensorBoard's files.
        stats_window_size: episodes over which the logged means are taken.
        **settings: any field of `Config`.
    """

    fixed_settings: ClassVar[dict[str, Any]] = {}
    """What makes this class the algorithm it is named after."""

    def __init__(
        self,
        policy: str = "pixels",
        env: AnyEnv = "EgoAntMaze-M-v0",
        preset: str = "fast",
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 1,
        tensorboard_log: str | None = None,
        stats_window_size: int = 16,
        **settings: Any,
    ) -> None:
        if policy not in POLICIES:
            raise ValueError(f"There is no policy {policy!r}.{suggestion(policy, POLICIES)}")
        settings = self._with_fixed(settings)
        vec_env = as_vec_env(env, presets.environment_count(preset, settings))
        both = (vec_env.observation_space, vec_env.action_space)
        config = presets.choose_config(preset, settings, traits(vec_env, policy == "pixels"))
        self._build(policy, preset, config, both, seed, device, verbose, tensorboard_log)
        self._stats_window_size = stats_window_size
        self.set_env(vec_env)
        if verbose:
            print(reporting.describe_choices(self))

    @classmethod
    def _with_fixed(cls, settings: dict[str, Any]) -> dict[str, Any]:
        for name, value in cls.fixed_settings.items():
            if settings.get(name, value) != value:
                raise ValueError(f"{cls.__name__} has {name}={value!r}: use Forecaster.")
        return settings | cls.fixed_settings

    def _build(
        self,
        policy: str,
        preset: str,
        config: Config,
        both_spaces: tuple[spaces.Space[Any], spaces.Space[Any]],
        seed: int | None,
        device: torch.device | str,
        verbose: int,
        tensorboard_log: str | None,
    ) -> None:
        """All that `__init__` and `load` share."""
        if seed is not None and not (isinstance(seed, numbers.Integral) and 0 <= int(seed) < 2**32):
            raise ValueError(f"seed must be a whole number from 0 to 2**32 - 1, not {seed!r}.")
        super().__init__(
            BasePolicy, None, config.model_rate, tensorboard_log=tensorboard_log,
            device=choose_device(device), stats_window_size=16,
        )  # fmt: skip
        self.verbose = verbose
        self.seed: int = secrets.randbelow(2**31) if seed is None else int(seed)
        self.policy_name, self.preset, self.config = policy, preset, config
        self.observation_space, self.action_space = both_spaces
        self.n_envs = config.num_envs
        self.transfers: list[dict[str, Any]] = []
        """The source and parts of each `transfer_from`."""
        self.trainer: Trainer | None = None
        """Replay and running episodes. Made when first needed, and not part of a saved agent."""
        self._setup_model()

    def _setup_model(self) -> None:
        reader = ObservationReader(self.observation_space, self.policy_name == "pixels")
        self.writer = ActionWriter(self.action_space)
        shapes = Shapes(reader.channels, reader.sensors, self.writer.size, self.writer.discrete)
        config = self.config
        if config.precision == "auto":
            config = dataclasses.replace(config, precision=best_precision(self.device))
        with seeded(self.seed, self.device):
            self.agent = Agent(config, shapes)
        self.policy = self.agent  # type: ignore[assignment]
        self.actor = Policy(self.agent, reader, self.device)
        self._predict_noise = Noise(self.seed, self.device)

    def set_env(self, env: AnyEnv, force_reset: bool = True) -> None:
        """Train in `env` from now on. Replay is kept unless the number of copies changes."""
        vec_env = as_vec_env(env, self.config.num_envs)
        self.check_spaces(vec_env)
        if self.trainer and vec_env.num_envs == self.n_envs:
            self.trainer.collector.attach(vec_env)
        else:
            self.trainer, force_reset = None, True
        if force_reset:
            self._last_obs = None
            # Spread out, because a VecEnv gives its copies consecutive seeds.
            entropy = np.random.SeedSequence([self.seed, self.num_timesteps])
            vec_env.seed(int(entropy.generate_state(1)[0] >> 1))
        self.env, self.n_envs = vec_env, vec_env.num_envs
        self._vec_normalize_env = unwrap_vec_normalize(vec_env)

    def check_spaces(self, env: Any) -> None:
        """Refuse an Env or VecEnv in which this agent cannot see or act."""
        self.actor.reader.check(env.observation_space)
        if env.action_space != self.action_space:
            raise ValueError(f"The agent acts in {self.action_space}, not {env.action_space}.")

    def prepare_trainer(self) -> Trainer:
        if self.env is None:
            raise ValueError("This agent has no environment: pass env= to load, or call set_env.")
        if self.trainer is None:
            self.trainer = Trainer(
                self.actor, self.writer, self.env, self.seed + self.num_timesteps
            )
        return self.trainer

    def learn(
        self,
        total_timesteps: float,
        callback: MaybeCallback = None,
        log_interval: int | None = 100,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for that many environment steps, logging every `log_interval` updates."""
        if not (isinstance(total_timesteps, numbers.Real) and 0 <= total_timesteps < math.inf):
            raise ValueError(
                f"total_timesteps must be a number from 0 up, not {total_timesteps!r}."
            )
        trainer = self.prepare_trainer()
        restart = reset_num_timesteps or self._last_obs is None
        name = tb_log_name or type(self).__name__
        if not self._custom_logger:
            if hasattr(self, "_logger"):
                self._logger.close()  # TensorBoard's writer holds a thread.
            self._logger = reporting.make_logger(self, name, reset_num_timesteps)
        custom, self._custom_logger = self._custom_logger, True
        total_timesteps, callback = self._setup_learn(
            math.ceil(total_timesteps), callback, reset_num_timesteps, name, progress_bar
        )
        self._custom_logger = custom
        if restart:
            trainer.collector.restart(self._last_obs)
        log_steps = (log_interval or 0) * self.config.update_every
        callback.on_training_start(locals(), globals())
        callback.on_rollout_start()
        with torch_threads(1), trainer:
            while self.num_timesteps < total_timesteps:
                self._last_obs = None  # If this step fails, the next `learn` resets.
                transition = trainer.step()
                self._last_obs = transition.new_obs
                self.num_timesteps += self.n_envs
                self._n_updates = trainer.updates
                if transition.dones.any():
                    reporting.note_episodes(self, transition.infos, transition.dones)
                if log_steps and self.num_timesteps % log_steps < self.n_envs:
                    self.dump_logs()
                callback.update_locals(transition._asdict())
                if not callback.on_step():
                    break
        callback.on_rollout_end()
        callback.on_training_end()
        return self

    def dump_logs(self) -> None:
        reporting.record_progress(self)
        self.logger.dump(self.num_timesteps)

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, PolicyState]:
        """The action for one step. Call it at every step, with the state it last returned.

        `episode_start` marks the rows whose episode has just begun.
        """
        return self.think(observation, state, episode_start, deterministic)[:2]

    def think(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, PolicyState, Thought]:
        """`predict`, and the plan too on the steps that search for a new goal."""
        self._settle()
        batch, was_batched = self.actor.reader.batched(observation)
        count = self.actor.reader.count(batch)
        if state is None:
            memory = self.actor.initial(count)
        else:
            memory = PolicyState(*(np.array(part) for part in state))
        first = np.zeros(count, bool) if episode_start is None else np.ravel(episode_start) != 0
        if not len(memory.steps) == len(first) == count:
            raise ValueError(
                f"There are {count} observations, but state has {len(memory.steps)} rows and "
                f"episode_start {len(first)}."
            )
        with torch_threads(1):
            noise = MODE if deterministic else self._predict_noise
            thought = self.actor.step(memory, batch, first, noise)
        action = self.writer(memory.action)
        return (action if was_batched else action[0]), memory, thought

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed `predict`'s draws and the next reset. Global generators are left alone."""
        if seed is not None:
            self._predict_noise = Noise(seed, self.device)
            if self.env is not None:
                self.env.seed(seed)

    def save(self, path: File, exclude: None = None, include: None = None) -> None:  # type: ignore[override]
        """Write the settings, spaces and weights to `path`, with `.zip` added if missing."""
        if exclude or include:
            raise ValueError("A saved agent is always whole: leave out exclude and include.")
        header = {
            "algorithm": type(self).__name__,
            "policy": self.policy_name,
            "preset": self.preset,
            "config": dataclasses.asdict(self.config),
            "seed": self.seed,
            "num_timesteps": self.num_timesteps,
            "transfers": self.transfers,
        }
        weights = self.get_parameters()["policy"]
        write_agent(path, SavedAgent(header, self.observation_space, self.action_space, weights))

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: File,
        env: AnyEnv | None = None,
        device: torch.device | str = "auto",
        verbose: int = 1,
        tensorboard_log: str | None = None,
        **settings: Any,
    ) -> Forecaster:
        """Open a saved agent or a run folder. `settings` may change all but the networks' sizes."""
        header, *both, weights = read_agent(path)
        device, settings = choose_device(device), dict(settings)
        seed = settings.pop("seed", None)
        Config.check(settings)
        if cls is Forecaster and header.get("algorithm") == Director.__name__:
            cls = Director
        model = cls.__new__(cls)
        with reading(path, "an agent"), SizeGuard(weights):
            config = Config.from_settings(cls._with_fixed(header["config"] | settings))
            model._build(
                header["policy"], header["preset"], config, (both[0], both[1]),  # type: ignore[arg-type]
                header["seed"] if seed is None else seed, device, verbose, tensorboard_log,
            )  # fmt: skip
            model.agent.load_weights(weights)
            model.num_timesteps = int(header["num_timesteps"])
            model.transfers = list(header["transfers"])
        if env is not None:
            model.set_env(env)
        return model

    @staticmethod
    def pretrained(env_id: str, **options: Any) -> Forecaster:
        """The trained agent that comes with the package. `options` are those of `load`."""
        return Forecaster.load(pretrained_file(env_id), **options)

    def get_parameters(self) -> dict[str, dict[str, torch.Tensor]]:
        self._settle()
        return {"policy": {name: value.clone() for name, value in self.agent.weights().items()}}

    def set_parameters(  # type: ignore[override]
        self,
        load_path_or_dict: File | Mapping[str, Mapping[str, torch.Tensor]],
        exact_match: bool = True,
        device: torch.device | str = "auto",
    ) -> None:
        """Take weights from `get_parameters` or from a saved agent."""
        source = load_path_or_dict
        weights = source["policy"] if isinstance(source, Mapping) else read_agent(source).weights
        self._settle()
        self.agent.load_weights(weights, partial=not exact_match)
        if self.trainer:
            self.trainer.agent.load_weights(weights, partial=not exact_match)
            self.trainer.freeze()

    def transfer_from(
        self, path: File, parts: Iterable[str] = ("worker", "manager", "abstract_model")
    ) -> Transfer:
        """Copy `parts` of a saved agent, with what they depend on. Returns what was copied."""
        weights, report = transfer(self.agent, path, parts)
        self.set_parameters({"policy": weights}, exact_match=False)
        self.transfers.append(dataclasses.asdict(report))
        if self.verbose:
            print(report)
        return report

    def _settle(self) -> None:
        """Wait for the update that may be running beside a callback."""
        if self.trainer:
            self.trainer.settle()


class Director(Forecaster):
    """Hafner et al. (2022): the published goals and exploration reward, and no planning."""

    fixed_settings: ClassVar[dict[str, Any]] = {
        "goal_space": "latent",
        "exploration": "autoencoder",
        "manager_state": "world",
        "abstract_model": False,
        "search": False,
    }
