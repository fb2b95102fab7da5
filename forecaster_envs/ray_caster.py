"""Draws axis-aligned rectangles and capsules under a sky, lit as MuJoCo's headlight lights them.

The picture is cut into tiles of 8 x 8 pixels. Each shape is tested only on the tiles that its
bounding box covers, in a loop of fixed length without branches, which compiles to SIMD code.
A pixel's ray is `forward + u * right + v * up`, so the distance along a ray is the depth.
"""

from typing import NamedTuple

import numpy as np

from forecaster_envs.jit import inline, jit
from forecaster_envs.scene import Scenery

F = np.float32  # every constant is wrapped, or Numba would widen the loop to float64
Triple = tuple[F, F, F]
Box = tuple[F, F, F, F]  # least u, greatest u, least v, greatest v; the picture spans -1 to 1

# Where a pixel's rays pass through it: its centre, or OpenGL's pattern for 4x multisampling.
ONE_SAMPLE = np.array([[0.5, 0.5]], F)
FOUR_SAMPLES = np.array([[3, 7], [7, 5], [1, 3], [5, 1]], F) / 8

_SIDE = 8
_TILE = _SIDE * _SIDE
_VEIL = F(0.3)  # opacity of a face seen from behind
_AMBIENT, _DIFFUSE = F(0.3), F(0.6)
_ZENITH = (F(0.4), F(0.6), F(0.8))
_EMPTY_BOX = (F(2), F(-2), F(2), F(-2))
_CAPSULE_PIECES = 4  # a leg beside the lens is bounded far better in pieces than as a whole


class _Canvas(NamedTuple):
    """A picture being drawn, with one ray a pixel."""

    height: int
    width: int
    across: int  # tiles in a row
    eye: Triple
    clip: F  # nothing at a smaller depth is drawn
    lens: np.ndarray  # [3, 3] for `_project`; its last row is the forward direction
    corners: np.ndarray  # [tiles, 3] the ray through each tile's top left corner
    offsets: np.ndarray  # [3, _TILE] from there to each pixel's ray
    nearness: np.ndarray  # [tiles, _TILE] 1 / depth of what each ray has hit
    colours: np.ndarray  # [tiles, _TILE] packed


def _fit_sky() -> tuple[F, ...]:
    """MuJoCo's gradient from nadir (0) to zenith (1), less 0.5, in odd powers of a ray's z."""
    z = np.linspace(0, 1, 200)
    elevation = np.arcsin(z) / (np.pi / 2)
    gradient = elevation / np.sqrt(2 * (1 + elevation**2))
    return tuple(np.linalg.lstsq(z[:, None] ** np.array([1, 3, 5, 7]), gradient)[0].astype(F))


_SKY = _fit_sky()


@inline
def _triple(array: np.ndarray) -> Triple:
    return F(array[0]), F(array[1]), F(array[2])


@inline
def _dot(a: Triple, b: Triple) -> F:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _shift(a: Triple, b: Triple, scale: F) -> Triple:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@inline
def _clamp(value: F, low: F, high: F) -> F:
    value = value if value > low else low
    return value if value < high else high


@inline
def _root(value: F) -> F:
    return np.sqrt(value if value > F(0) else F(0))


@inline
def _pack(colour: Triple, light: F) -> np.int32:
    """Ten bits a channel, so that four samples add up in one integer."""
    scale = F(255) * light
    red = np.int32(colour[0] * scale + F(0.5))
    green = np.int32(colour[1] * scale + F(0.5))
    blue = np.int32(colour[2] * scale + F(0.5))
    return np.int32(red | green << 10 | blue << 20)


@inline
def _headlight(facing: F) -> F:
    return _AMBIENT + _DIFFUSE * _clamp(facing, F(0), F(1))


@inline
def _project(lens: np.ndarray, point: Triple) -> Triple:
    """A point relative to the eye, as (u * depth, v * depth, depth)."""
    return (
        _dot(_triple(lens[0]), point),
        _dot(_triple(lens[1]), point),
        _dot(_triple(lens[2]), point),
    )


@inline
def _grow(box: Box, u: F, v: F) -> Box:
    return min(box[0], u), max(box[1], u), min(box[2], v), max(box[3], v)


@inline
def _face_box(canvas: _Canvas, low: Triple, high: Triple, upright: bool) -> Box:
    lens, clip = canvas.lens, canvas.clip
    second = (high[0], high[1], low[2]) if upright else (high[0], low[1], low[2])
    fourth = (low[0], low[1], high[2]) if upright else (low[0], high[1], low[2])
    box, last = _EMPTY_BOX, _project(lens, fourth)
    for corner in (low, second, high, fourth):
        point = _project(lens, corner)
        if point[2] > clip:
            box = _grow(box, point[0] / point[2], point[1] / point[2])
        if (point[2] > clip) != (last[2] > clip):
            share = (clip - last[2]) / (point[2] - last[2])
            cut = _shift(last, _shift(point, last, F(-1)), share)
            box = _grow(box, cut[0] / clip, cut[1] / clip)
        last = point
    return box


@inline
def _capsule_box(canvas: _Canvas, base: Triple, along: Triple, radius: F) -> Box:
    box, lens, clip = _EMPTY_BOX, canvas.lens, canvas.clip
    step = _project(lens, _shift((F(0), F(0), F(0)), along, F(0.5 / _CAPSULE_PIECES)))
    reach_u = radius * _root(_dot(_triple(lens[0]), _triple(lens[0]))) + abs(step[0])
    reach_v = radius * _root(_dot(_triple(lens[1]), _triple(lens[1]))) + abs(step[1])
    reach_depth = radius + abs(step[2])
    for piece in range(_CAPSULE_PIECES):
        u, v, depth = _shift(_project(lens, base), step, F(2 * piece + 1))
        far = depth + reach_depth
        if far > max(clip, abs(u) - reach_u, abs(v) - reach_v):
            for z in (max(depth - reach_depth, clip), far):
                box = _grow(box, (u - reach_u) / z, (v - reach_v) / z)
                box = _grow(box, (u + reach_u) / z, (v + reach_v) / z)
    return box


@inline
def _tiles(low: F, high: F, pixels: int) -> range:
    """The tiles along one side of the picture that the span from `low` to `high` touches."""
    if low >= 1 or high <= -1:
        return range(0)
    first = int((max(low, F(-1)) + 1) * pixels / 2)
    last = min(int((min(high, F(1)) + 1) * pixels / 2), pixels - 1)
    return range(first // _SIDE, last // _SIDE + 1)


@inline
def _component(canvas: _Canvas, tile: int, k: int, axis: int) -> F:
    return canvas.corners[tile, axis] + canvas.offsets[axis, k]


@inline
def _ray(canvas: _Canvas, tile: int, k: int) -> Triple:
    return (
        _component(canvas, tile, k, 0),
        _component(canvas, tile, k, 1),
        _component(canvas, tile, k, 2),
    )


@inline
def _paint(canvas: _Canvas, tile: int, k: int, hit: np.bool_, near: F, colour: np.int32) -> None:
    old_near, old_colour = canvas.nearness[tile, k], canvas.colours[tile, k]
    hit &= near > old_near
    canvas.nearness[tile, k] = near if hit else old_near
    canvas.colours[tile, k] = colour if hit else old_colour


@inline
def _enter(ray: Triple, centre: Triple, radius: F) -> tuple[F, np.bool_]:
    """The depth at which a ray enters a sphere, or else passes closest; and whether it enters."""
    inverse = F(1) / (_dot(ray, ray) + F(1e-12))
    closest = _dot(ray, centre) * inverse
    miss = _shift(centre, ray, -closest)
    inside = radius * radius - _dot(miss, miss)
    return closest - _root(inside * inverse), inside > F(0)


@inline
def _draw_sky(canvas: _Canvas) -> None:
    for tile in range(len(canvas.corners)):
        for k in range(_TILE):
            ray = _ray(canvas, tile, k)
            z = ray[2] / np.sqrt(_dot(ray, ray))
            zz = z * z
            light = F(0.5) + z * (_SKY[0] + zz * (_SKY[1] + zz * (_SKY[2] + zz * _SKY[3])))
            canvas.colours[tile, k] = _pack(_ZENITH, light)
            canvas.nearness[tile, k] = F(0)


@inline
def _blend(below: np.int32, above: np.int32) -> np.int32:
    mixed = np.int32(0)
    for shift in (0, 10, 20):
        old, new = F(below >> shift & 255), F(above >> shift & 255)
        mixed |= np.int32(old + _VEIL * (new - old) + F(0.5)) << shift
    return np.int32(mixed)


@inline
def _draw_face(canvas: _Canvas, faces: np.ndarray, index: int, from_behind: bool) -> None:
    """Draw the face if the eye is on that side of it: solid from the front, else as a veil."""
    normal = _triple(faces[index, 2])
    low = _shift(_triple(faces[index, 0]), canvas.eye, F(-1))
    plane = _dot(low, normal)
    if (plane <= 0) if from_behind else (plane >= 0):
        return
    high = _shift(_triple(faces[index, 1]), canvas.eye, F(-1))
    box = _face_box(canvas, low, high, normal[2] == 0)
    colour = _pack(_triple(faces[index, 3]), _headlight(-_dot(normal, _triple(canvas.lens[2]))))
    # The face lies across axis `a` and spans `b` and `c`. It is grown by a hair, so that
    # rounding leaves no crack between neighbours.
    a = 0 if normal[0] else 1 if normal[1] else 2
    b, c = (a + 1) % 3, (a + 2) % 3
    slope, hair, nearest = normal[a] / plane, F(1e-4), F(1) / canvas.clip
    b_low, b_high, c_low, c_high = low[b] - hair, high[b] + hair, low[c] - hair, high[c] + hair
    for row in _tiles(box[2], box[3], canvas.height):
        for column in _tiles(box[0], box[1], canvas.width):
            tile = row * canvas.across + column
            for k in range(_TILE):
                near = _component(canvas, tile, k, a) * slope
                ray_b, ray_c = _component(canvas, tile, k, b), _component(canvas, tile, k, c)
                hit = (ray_b >= b_low * near) & (ray_b <= b_high * near) & (near < nearest)
                hit &= (ray_c >= c_low * near) & (ray_c <= c_high * near)
                if not from_behind:
                    _paint(canvas, tile, k, hit, near, colour)
                elif hit and near * (F(1) + hair) > canvas.nearness[tile, k]:
                    canvas.colours[tile, k] = _blend(canvas.colours[tile, k], colour)


@jit
def _draw_veils(canvas: _Canvas, faces: np.ndarray) -> None:
    """The faces seen from behind. MuJoCo blends each twice: near to far, then far to near."""
    distance = np.zeros(len(faces), F)
    for index in range(len(faces)):
        low, high = _triple(faces[index, 0]), _triple(faces[index, 1])
        centre = _shift(_shift(canvas.eye, low, F(-0.5)), high, F(-0.5))
        distance[index] = _dot(centre, centre)
    order = np.argsort(distance)
    for turn in range(2 * len(order)):
        _draw_face(canvas, faces, order[min(turn, 2 * len(order) - 1 - turn)], True)


@inline
def _touches(boxes: np.ndarray, point: Triple, reach: F) -> bool:
    for index in range(len(boxes)):
        inside = True
        for axis in range(3):
            inside &= boxes[index, 0, axis] - reach < point[axis] < boxes[index, 1, axis] + reach
        if inside:
            return True
    return False


@inline
def _draw_capsules(canvas: _Canvas, capsules: np.ndarray, paints: np.ndarray) -> None:
    forward = _triple(canvas.lens[2])
    for index in range(len(capsules)):
        base = _shift(_triple(capsules[index]), canvas.eye, F(-1))
        along = _shift(_triple(capsules[index, 3:]), _triple(capsules[index]), F(-1))
        radius, length = F(capsules[index, 6]), _root(_dot(along, along))
        box = _capsule_box(canvas, base, along, radius)
        spine = _shift((F(0), F(0), F(0)), along, F(1) / max(length, F(1e-9)))
        base_along = _dot(base, spine)
        base_across = _shift(base, spine, -base_along)
        even, odd = _triple(paints[index, 0]), _triple(paints[index, 1])
        for row in _tiles(box[2], box[3], canvas.height):
            for column in _tiles(box[0], box[1], canvas.width):
                tile = row * canvas.across + column
                for k in range(_TILE):
                    # A capsule is a sweep of spheres. Where the ray enters the endless cylinder
                    # picks the one sphere that it can meet first.
                    ray = _ray(canvas, tile, k)
                    ray_along = _dot(ray, spine)
                    depth, _ = _enter(_shift(ray, spine, -ray_along), base_across, radius)
                    travel = _clamp(depth * ray_along - base_along, F(0), length)
                    centre = _shift(base, spine, travel)
                    depth, hit = _enter(ray, centre, radius)
                    inward = _shift(centre, ray, -depth)
                    is_odd = (inward[0] > 0) ^ (inward[1] > 0) ^ (inward[2] > 0)
                    light = _headlight(_dot(inward, forward) * (F(1) / radius))
                    colour = _pack(odd if is_odd else even, light)
                    _paint(canvas, tile, k, hit & (depth > canvas.clip), F(1) / depth, colour)


@jit
def _resolve(totals: np.ndarray, samples: int, image: np.ndarray) -> None:
    """Average the samples, and put the tiles' pixels into rows."""
    height, width = image.shape[:2]
    across = -(-width // _SIDE)
    shift = 2 if samples == 4 else 0
    half = (samples // 2) * (1 | 1 << 10 | 1 << 20)
    line = np.empty(across * _SIDE, np.int32)
    for y in range(height):
        first_tile, first_pixel = np.uint64(y // _SIDE * across), np.uint64(y % _SIDE * _SIDE)
        for column in range(across):
            for k in range(_SIDE):
                total = totals[first_tile + np.uint64(column), first_pixel + np.uint64(k)]
                line[column * _SIDE + k] = (total + half) >> shift
        for x in range(width):
            packed = line[x]
            image[y, x, 0], image[y, x, 1], image[y, x, 2] = packed, packed >> 10, packed >> 20


@jit
def draw(
    camera: np.ndarray,  # [4, 3] the eye; right and up to the picture's edges; unit forward
    scenery: Scenery,
    capsules: np.ndarray,  # [capsules, 7] one end, the other end, radius
    paints: np.ndarray,  # [capsules, 2, 3] two colours each, which alternate by octant
    samples: np.ndarray,  # ONE_SAMPLE or FOUR_SAMPLES
    image: np.ndarray,  # [height, width, 3] uint8, written
) -> None:
    """Draw the scene into `image`."""
    height, width = image.shape[:2]
    across = -(-width // _SIDE)
    tiles = across * -(-height // _SIDE)
    right, up, forward = _triple(camera[1]), _triple(camera[2]), _triple(camera[3])
    du, dv = F(2 / width), F(2 / height)

    lens, corners, offsets = np.empty((3, 3), F), np.empty((tiles, 3), F), np.empty((3, _TILE), F)
    for axis in range(3):
        lens[0, axis] = right[axis] / _dot(right, right)
        lens[1, axis] = -up[axis] / _dot(up, up)  # v grows downwards, as rows do
        lens[2, axis] = forward[axis]
    for tile in range(tiles):
        u, v = F(tile % across * _SIDE) * du - F(1), F(tile // across * _SIDE) * dv - F(1)
        for axis in range(3):
            corners[tile, axis] = forward[axis] + u * right[axis] - v * up[axis]
    nearness, colours = np.empty((tiles, _TILE), F), np.empty((tiles, _TILE), np.int32)
    eye, clip = _triple(camera[0]), F(scenery.clip)
    canvas = _Canvas(height, width, across, eye, clip, lens, corners, offsets, nearness, colours)
    reach = clip * _root(F(1) + _dot(right, right) + _dot(up, up))
    sees_inside = _touches(scenery.boxes, eye, reach)
    faces = scenery.all_faces if sees_inside else scenery.outer_faces

    totals = np.zeros((tiles, _TILE), np.int32)
    for sample in samples:
        for axis in range(3):
            for k in range(_TILE):
                u, v = (F(k % _SIDE) + sample[0]) * du, (F(k // _SIDE) + sample[1]) * dv
                offsets[axis, k] = u * right[axis] - v * up[axis]
        _draw_sky(canvas)
        for index in range(len(faces)):
            _draw_face(canvas, faces, index, False)
        _draw_capsules(canvas, capsules, paints)
        if sees_inside:
            _draw_veils(canvas, faces)
        for tile in range(tiles):
            for k in range(_TILE):
                totals[tile, k] += colours[tile, k]
    _resolve(totals, len(samples), image)
