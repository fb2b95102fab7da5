"""One seed is one episode, wherever it runs."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest

IDS = ["EgoAntMaze-M-v0", "PinPad-3-v0"]
START_METHODS = multiprocessing.get_all_start_methods()


def last_row_of(env, steps=25):
    """What the last row sees under seed 100 and fixed actions, over two episodes."""
    env.reset(seed=100 - (env.num_envs - 1))
    env.single_action_space.seed(0)
    actions = [env.single_action_space.sample() for _ in range(steps)]
    seen = [env.step(np.array([action] * env.num_envs))[0] for action in actions]
    env.close()
    return [{key: batch[-1] for key, batch in observation.items()} for observation in seen]


def make(env_id, num_envs=1, **options):
    return gym.make_vec(f"forecaster_envs:{env_id}", num_envs, max_episode_steps=15, **options)


@pytest.mark.parametrize(("num_envs", "num_threads"), [(5, 1), (5, 3), (33, 2)])
@pytest.mark.parametrize("env_id", IDS)
def test_batch_size_and_threads_do_not_matter(env_id, num_envs, num_threads, same):
    batched = make(env_id, num_envs, num_threads=num_threads)
    assert same(last_row_of(batched), last_row_of(make(env_id)))


@pytest.mark.parametrize("context", START_METHODS)
@pytest.mark.parametrize("env_id", IDS)
def test_the_process_does_not_matter(env_id, context, same):
    expected = last_row_of(make(env_id))
    remote = make(env_id, vectorization_mode="async", vector_kwargs={"context": context})
    assert same(last_row_of(remote), expected)


@pytest.mark.skipif("fork" not in START_METHODS, reason="needs fork")
def test_a_threaded_env_carries_on_in_a_forked_child(play, same):
    env = make("EgoAntMaze-M-v0", 32, num_threads=2)
    env.reset(seed=0)
    play(env, 3)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(play(env, 3)), daemon=True)
    child.start()
    assert receiver.poll(60)
    assert same(receiver.recv(), play(env, 3))
    child.join()


def test_live_envs_do_not_disturb_each_other(play, same):
    def run(env_id):
        env = gym.make(env_id)
        env.reset(seed=0)
        return play(env, 100)

    ids = [*IDS, "EgoAntMaze-M-v0", "EgoAntMaze-XL-v0"]
    alone = [run(env_id) for env_id in ids]
    with ThreadPoolExecutor(len(ids)) as pool:
        assert same(list(pool.map(run, ids)), alone)


@pytest.mark.parametrize("env_id", IDS)
def test_a_pickled_env_is_the_same_task(env_id, same):
    env = gym.make(env_id).unwrapped
    assert same(pickle.loads(pickle.dumps(env)).reset(seed=0), env.reset(seed=0))
