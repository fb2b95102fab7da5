"""The ant's pose and `proprio`, computed from `qpos` and `qvel`.

After a step MuJoCo's own positions lag by a substep, and refreshing them repeats its collision
detection. Walking down the ant's 13 bodies here costs a small fraction of that.
"""

import mujoco
import numpy as np

from forecaster_envs.jit import inline, jit
from forecaster_envs.scene import GOAL_RADIUS

# dm_control's observables and their sizes, in the order of `proprio`.
PROPRIO_SIZES = {
    "joints_pos": 8,
    "joints_vel": 8,
    "body_height": 1,
    "world_zaxis": 3,
    "sensors_velocimeter": 3,
    "sensors_gyro": 3,
    "sensors_accelerometer": 3,
    "sensors_touch": 9,
    "end_effectors_pos": 12,
    "appendages_pos": 12,
    "bodies_pos": 39,
    "bodies_quats": 52,
}
NUM_PROPRIO = sum(PROPRIO_SIZES.values())
(_JOINTS, _SPEEDS, _HEIGHT, _ZAXIS, _VELOCITY, _GYRO, _ACCELERATION, _TOUCH, _FEET, _APPENDAGES,
 _POSITIONS, _QUATS) = np.cumsum([0, *PROPRIO_SIZES.values()])[:-1].tolist()  # fmt: skip

NUM_BODIES = 13  # the torso, then three for each leg; each has one geom
_TOUCH_THRESHOLD = 1e-3
_REACH = 1.8  # metres: no part of the ant is further from its root frame

# A record array, because Numba takes one array far faster than a tuple of many.
_BODY = np.dtype(
    [
        ("parent", np.int64),
        ("joint", np.int64),  # index into qpos, or -1 for a welded body
        ("axis", np.float64, 3),
        ("position", np.float64, 3),
        ("quat", np.float64, 4),
        ("tip", np.float64, 3),  # the geom is a capsule from the body's origin to here
        ("radius", np.float64),
    ]
)

Vector = tuple[float, float, float] | np.ndarray
Quaternion = tuple[float, float, float, float] | np.ndarray


def read_skeleton(model: mujoco.MjModel) -> np.ndarray:
    """The ant's bodies as [NUM_BODIES] records, parents first."""
    torso = model.body("torso").id
    skeleton = np.zeros(NUM_BODIES, _BODY)
    for index, record in enumerate(skeleton):
        body = model.body(torso + index)
        geom, joint = model.geom(body.geomadr[0]), body.jntadr[0]
        record["parent"] = body.parentid[0] - torso
        record["joint"] = model.jnt_qposadr[joint] if joint >= 0 else -1
        record["axis"] = model.jnt_axis[joint]
        record["position"], record["quat"] = body.pos, body.quat
        record["tip"], record["radius"] = 2 * geom.pos, geom.size[0]
    return skeleton


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def add(a: Vector, b: Vector, scale: float = 1.0) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def rotate(quat: Quaternion, vector: Vector) -> Vector:
    axis = quat[1], quat[2], quat[3]
    return add(vector, cross(axis, add(cross(axis, vector), vector, quat[0])), 2.0)


@inline
def _multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    u, v = (a[1], a[2], a[3]), (b[1], b[2], b[3])
    x, y, z = add(add(cross(u, v), v, a[0]), u, b[0])
    return a[0] * b[0] - dot(u, v), x, y, z


@inline
def root_quat(qpos: np.ndarray) -> Quaternion:
    return qpos[3], qpos[4], qpos[5], qpos[6]


@inline
def torso_position(skeleton: np.ndarray, qpos: np.ndarray) -> Vector:
    return add(qpos, rotate(root_quat(qpos), skeleton[0]["position"]))


@jit
def _pose_bodies(skeleton: np.ndarray, qpos: np.ndarray, poses: np.ndarray) -> None:
    """Fill `poses` [NUM_BODIES, 7] with positions and quaternions in the torso's frame."""
    poses[0] = 0.0
    poses[0, 3] = 1.0
    for index in range(1, NUM_BODIES):
        body = skeleton[index]
        parent = poses[body["parent"]]
        position = add(parent, rotate(root_quat(parent), body["position"]))
        quat = _multiply(root_quat(parent), body["quat"])
        if body["joint"] >= 0:
            half = qpos[body["joint"]] / 2
            x, y, z = add((0.0, 0.0, 0.0), body["axis"], np.sin(half))
            quat = _multiply(quat, (np.cos(half), x, y, z))
        for k in range(3):
            poses[index, k] = position[k]
        for k in range(4):
            poses[index, 3 + k] = quat[k]


@jit
def ant_capsules(skeleton: np.ndarray, qpos: np.ndarray) -> np.ndarray:
    """The ant's geoms in the world: [NUM_BODIES, 7] of one end, the other end and the radius."""
    capsules = np.empty((NUM_BODIES, 7))
    _pose_bodies(skeleton, qpos, capsules)
    torso, quat = torso_position(skeleton, qpos), root_quat(qpos)
    for index in range(NUM_BODIES):
        row = capsules[index]
        base = add(torso, rotate(quat, row))
        tip = add(base, rotate(quat, rotate(root_quat(row), skeleton[index]["tip"])))
        for k in range(3):
            row[k], row[3 + k] = base[k], tip[k]
        row[6] = skeleton[index]["radius"]
    return capsules


@jit
def _touches_goal(skeleton: np.ndarray, qpos: np.ndarray, goal: np.ndarray) -> bool:
    offset = add(goal, qpos, -1.0)
    if dot(offset, offset) > (GOAL_RADIUS + _REACH) ** 2:
        return False
    for capsule in ant_capsules(skeleton, qpos):
        along, offset = add(capsule[3:], capsule, -1.0), add(goal, capsule, -1.0)
        share = min(max(dot(offset, along) / max(dot(along, along), 1e-12), 0.0), 1.0)
        gap = add(offset, along, -share)
        if dot(gap, gap) <= (GOAL_RADIUS + capsule[6]) ** 2:
            return True
    return False


@jit
def sense(
    skeleton: np.ndarray,
    goal: np.ndarray,  # [3]
    rows: np.ndarray,  # [n] the environments to update
    substeps: np.ndarray,  # [n, substeps, 15] the qpos that they passed through, up to now
    qvel: np.ndarray,  # [N, 14]
    forces: np.ndarray,  # [N, 12] the model's sensors
    reached: np.ndarray,  # [N] bool, updated
    proprio: np.ndarray,  # [N, NUM_PROPRIO], written
) -> None:
    """Note which ants touched the goal, and describe each one's new state."""
    poses = np.empty((NUM_BODIES, 7))
    for index, row in enumerate(rows):
        for qpos in substeps[index]:
            reached[row] = reached[row] or _touches_goal(skeleton, qpos, goal)

        qpos, velocity, out = substeps[index, -1], qvel[row], proprio[row]
        to_torso = qpos[3], -qpos[4], -qpos[5], -qpos[6]
        spin = velocity[3], velocity[4], velocity[5]  # a free joint's is in the body's frame
        linear = add(rotate(to_torso, velocity), cross(spin, skeleton[0]["position"]))
        up = rotate(to_torso, (0.0, 0.0, 1.0))
        _pose_bodies(skeleton, qpos, poses)

        out[_HEIGHT] = torso_position(skeleton, qpos)[2]
        for k in range(8):
            out[_JOINTS + k], out[_SPEEDS + k] = qpos[7 + k], velocity[6 + k]
        for k in range(9):
            out[_TOUCH + k] = forces[row, 3 + k] > _TOUCH_THRESHOLD
        for k in range(3):
            out[_ZAXIS + k], out[_VELOCITY + k], out[_GYRO + k] = up[k], linear[k], spin[k]
            out[_ACCELERATION + k] = forces[row, k]
            for leg in range(4):
                out[_FEET + 3 * leg + k] = out[_APPENDAGES + 3 * leg + k] = poses[3 * leg + 3, k]
        for body in range(NUM_BODIES):
            for k in range(3):
                out[_POSITIONS + 3 * body + k] = poses[body, k]
            for k in range(4):
                out[_QUATS + 4 * body + k] = poses[body, 3 + k]
