"""Every setting of the agent. The defaults are preset `fast` with latent goals."""

import dataclasses
import difflib
import math
import numbers
import typing
from collections.abc import Mapping
from typing import Annotated, Any, Literal

Count = Annotated[int, "a whole number from 1 up", lambda x: x >= 1]
Whole = Annotated[int, "a whole number from 0 up", lambda x: x >= 0]
Positive = Annotated[float, "a number above 0", lambda x: x > 0]
Weight = Annotated[float, "a number from 0 up", lambda x: x >= 0]
Share = Annotated[float, "a number from 0 to 1", lambda x: 0 <= x <= 1]
Fraction = Annotated[float, "a number above 0 and below 1", lambda x: 0 < x < 1]


@dataclasses.dataclass(frozen=True)
class Config:
    """A step is one step of one environment; an agent step is `action_repeat` of them."""

    # Collecting
    num_envs: Annotated[int, "a whole number from 1 to 4096", lambda x: 1 <= x <= 4096] = 16
    """Environments made from an id. An environment object is used as it is."""
    action_repeat: Count = 1
    """Steps for which each action is held."""
    image_size: Count = 32
    """Side of the square to which images are scaled."""
    colour_levels: Annotated[int, "a whole number from 0 to 16", lambda x: 0 <= x <= 16] = 0
    """Levels per channel of the colour histograms that are read beside the pixels; 0 for none."""
    random_steps: Whole = 2_000
    """Steps of random actions before learning starts."""
    replay_size: Count = 300_000
    """Agent steps kept for replay."""
    update_every: Count = 64
    """Steps per update."""
    practice_updates: Whole = 0
    """The worker's first updates are practice: it gets random goals, fewer and fewer of them."""
    practice_rounds: Count = 1
    """During practice, the world model and the worker learn this many times in each update."""
    averaged_updates: Count = 1
    """`predict` and `save` use a running average of the weights over about this many updates."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """What the networks compute in. `auto` is bfloat16 where the hardware has it."""
    threads: Count = 2
    """With 2 or more, collecting and learning run side by side. It never changes the result."""

    # Networks
    units: Count = 192
    """Width of the MLPs."""
    layers: Annotated[int, "a whole number from 1 to 100", lambda x: 1 <= x <= 100] = 2
    """Hidden layers of the MLPs."""
    activation: Literal["silu", "elu"] = "silu"
    """Activation after each hidden layer."""
    cnn_depth: Whole = 0
    """Channels of the first convolution. With 0, images go through MLPs."""
    weight_decay: Weight = 0.0
    """AdamW's weight decay."""

    # World model
    deter: Count = 192
    """Size of the recurrent state."""
    stoch: Count = 32
    """Latent variables per step."""
    classes: Whole = 0
    """Classes of each latent variable. With 0 they are Gaussian."""
    batch_size: Count = 40
    """Sequences per update."""
    batch_length: Count = 10
    """Agent steps per sequence."""
    model_rate: Positive = 2e-3
    """Learning rate of the models and the goal autoencoder."""
    image_weight: Weight = 300.0
    """Weight of the mean squared error of standardised images."""
    vector_weight: Weight = 30.0
    """Weight of the mean squared error of standardised vectors."""
    feature_weight: Weight = 10.0
    """Weight of the mean squared error of the goal space's features, if it asks for them."""
    place_weight: Weight = 10.0
    """With `manager_state="abstract"`: weight of the mean squared error of place features."""
    reward_weight: Weight = 5.0
    """Weight of the reward's and the termination's log-likelihood."""
    kl_weight: Weight = 0.6
    """Weight of the divergence between posterior and prior."""
    kl_target: Positive | None = None
    """If set, `kl_weight` adapts, up to 1, towards this many nats."""
    kl_balance: Share = 0.8
    """Share of that divergence's gradient that moves the prior."""
    free_nats: Weight = 1.0
    """Divergence that costs nothing."""

    # Goals
    goal_space: str = "latent"
    """`latent`, `motion`, or a name added to `GOAL_SPACES`."""
    goal_duration: Count = 8
    """Agent steps between two decisions of the manager (K)."""
    goal_codes: Count = 4
    """Categorical variables in a goal's code."""
    goal_classes: Count = 8
    """Classes of each of them."""
    goal_information: Share = 0.6
    """Share of the code's capacity that the goal autoencoder is steered to use."""
    exploration: str = "autoencoder"
    """The manager's exploration reward: `autoencoder`, `place`, `none`, or one of your own."""

    # Both policies
    imagined_starts: Count = 128
    """Replayed states from which each update imagines."""
    horizon: Count = 16
    """Agent steps imagined from each."""
    return_mix: Share = 0.95
    """The lambda of the lambda-returns."""
    critic_rate: Positive = 1e-3
    """Learning rate of the critics."""
    target_every: Count = 1
    """Updates between copies of a critic to its target. With 1 there is no separate target."""

    # Worker
    worker_state: Literal["world", "sensors"] = "world"
    """`world`: it reads the world model's state and learns in imagination. `sensors`: it reads
    the sensors and learns from replay, and there is no world model beside the abstract one."""
    worker_rate: Positive = 6e-4
    """Learning rate."""
    worker_discount: Fraction = 0.97
    """Discount per agent step."""
    worker_task_weight: Weight = 2.0
    """Weight of the task's reward beside the goal's, which has weight 1."""
    worker_entropy: Weight = 0.01
    """Weight of the entropy bonus."""
    worker_entropy_target: Fraction | None = None
    """If set, that weight adapts towards this share of the entropy's range."""
    min_std: Fraction = 0.2
    """Smallest spread of continuous actions, which range from -1 to 1."""
    random_goals: Share = 0.25
    """Share of imagined trajectories in which the worker follows random goals."""

    # Manager
    manager_state: Literal["world", "abstract"] = "world"
    """The model whose state the manager reads and in which it learns."""
    manager_rate: Positive = 1e-3
    """Learning rate."""
    manager_discount: Fraction = 0.92
    """Discount per goal."""
    manager_entropy_target: Fraction = 0.5
    """Share of its range towards which the entropy is steered."""
    exploration_weight: Weight = 0.1
    """Weight of the exploration reward beside the task's, which has weight 1."""
    normalize_returns: bool = True
    """Divide each kind of return by its running spread before weighting it."""

    # Abstract model and search
    abstract_model: bool = True
    """Learn a model that forecasts one goal ahead."""
    abstract_batch_size: Count = 24
    """With `manager_state="abstract"`: sequences of decisions per update."""
    abstract_batch_length: Count = 12
    """With `manager_state="abstract"`: decisions per sequence."""
    abstract_horizon: Count = 3
    """With `manager_state="abstract"`: decisions imagined to train the manager."""
    compared_goals: Annotated[int, "a whole number from 1 to 256", lambda x: 1 <= x <= 256] = 8
    """With `manager_state="abstract"`: branches of the search, one goal deep, that teaches the
    manager. With 1 it learns from its imagined returns instead."""
    reward_feedback: bool = False
    """With `manager_state="abstract"`: the model is given each reward to forecast the next."""
    search: bool = True
    """Pick each goal by tree search, instead of taking the manager's first draw."""
    search_branches: Count = 4
    """Goals drawn at each node (X)."""
    search_depth: Count = 2
    """Goals along each path (m)."""
    search_beam: Whole = 0
    """Paths that each first goal keeps after each level of the search. With 0 it keeps all."""
    revisit_cost: Weight = 0.0
    """With `manager_state="abstract"` and place features: a leaf loses this share of the present
    value, times the root of the episode's visits to its place."""
    search_value: bool = True
    """Add the manager's critic at the leaves. Without it, paths are scored by rewards alone."""

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            object.__setattr__(self, name, _checked(name, getattr(self, name), kind))
        for broken, message in self._conflicts():
            if broken:
                raise ValueError(message)

    def _conflicts(self) -> list[tuple[bool, str]]:
        flat = self.manager_state == "world"
        return [
            (
                not self.abstract_model and (self.search or not flat),
                'abstract_model=False needs search=False and manager_state="world".',
            ),
            (
                flat and self.worker_state == "sensors",
                'manager_state="world" needs worker_state="world".',
            ),
            (
                flat and self.horizon % self.goal_duration != 0,
                f"horizon ({self.horizon}) must be a multiple of goal_duration "
                f"({self.goal_duration}).",
            ),
            (
                flat and self.batch_length <= self.goal_duration,
                f"batch_length ({self.batch_length}) must be above goal_duration "
                f"({self.goal_duration}).",
            ),
            (
                self.cnn_depth > 0 and self.image_size % 16 != 0,
                f"With cnn_depth, image_size ({self.image_size}) must be a multiple of 16.",
            ),
            (self.cnn_depth > 0 and self.colour_levels > 0, "cnn_depth needs colour_levels=0."),
            (
                self.search_depth > 16 or self._leaves() > MAX_LEAVES,
                f"The search tree may be 16 deep and have {MAX_LEAVES} leaves: lower "
                "search_branches or search_depth.",
            ),
            (
                self.random_goals == 1 and flat,
                "random_goals=1 leaves the manager nothing to learn.",
            ),
        ]

    def _leaves(self) -> int:
        kept: int = self.search_branches ** max(self.search_depth - 2, 0)
        fan_out: int = self.search_branches ** min(self.search_depth, 2)
        return fan_out * min(kept, self.search_beam or kept)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Config:
        return cls(**cls.check(settings))

    @staticmethod
    def check(settings: Mapping[str, Any]) -> dict[str, Any]:
        """Refuse unknown names and impossible values, each on its own."""
        for name in settings:
            if name not in _KINDS:
                raise ValueError(f"There is no setting {name!r}.{suggestion(name, _KINDS)}")
        return {name: _checked(name, value, _KINDS[name]) for name, value in settings.items()}


MAX_LEAVES = 65_536
_KINDS = typing.get_type_hints(Config, include_extras=True)


def suggestion(name: object, known: typing.Iterable[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else f" Choose from: {', '.join(known)}."


def _checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as the plain Python type that `kind` describes."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        return None if value is None else _checked(name, value, parts[0])
    if origin is Annotated:
        plain, wanted, holds = parts
        number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if number and math.isfinite(value) and (plain is float or value % 1 == 0) and holds(value):
            return plain(value)
    elif origin is Literal:
        wanted = " or ".join(map(repr, parts))
        if value in parts:
            return value
    else:
        wanted = "True or False" if kind is bool else "a name"
        if isinstance(value, kind):
            return value
    raise ValueError(f"{name} must be {wanted}, not {value!r}.")
