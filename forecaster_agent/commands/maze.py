"""Check a maze file and draw it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the maze, as text")
    parser.add_argument(
        "--out", type=Path, help="where to save the picture (default: FILE.png in this folder)"
    )
    parser.add_argument(
        "--size", type=int, default=720, help="the picture's longer side in pixels (default: 720)"
    )
    parser.add_argument(
        "--random",
        type=int,
        nargs=2,
        metavar=("ROWS", "COLUMNS"),
        help="first write a random maze of this many cells to FILE, which must not exist",
    )
    parser.add_argument("--seed", type=int, default=0, help="for --random (default: 0)")


def run(args: Namespace) -> None:
    from PIL import Image

    from forecaster_envs import checks, load_layout, random_maze
    from forecaster_envs.ant_maze import AntMazeEnv
    from forecaster_envs.camera import MAX_PIXELS

    out = args.out or Path(f"{args.file.name}.png")
    checks.whole_number("--size", args.size, high=MAX_PIXELS)
    if out.resolve() == args.file.resolve():
        raise ValueError(f"--out would overwrite the maze {args.file}")
    if Image.registered_extensions().get(out.suffix.lower()) not in Image.SAVE:
        raise ValueError(f"--out must name a picture, such as maze.png, got {out}")
    if args.random:
        rows, columns = args.random
        text = random_maze(rows, columns, args.seed)
        with args.file.open("x", encoding="utf-8") as file:
            file.write(text)

    layout = load_layout(args.file)
    rows, columns = layout.shape
    height, width = (max(1, args.size * side // max(rows, columns)) for side in (rows, columns))
    env = AntMazeEnv(layout, obs_type="state")
    _, info = env.reset(seed=0)
    out.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(env.render_view("overhead", width, height)).save(out)
    print(layout)
    print(
        f"A valid maze of {rows} x {columns} cells, {info['distance_to_goal']:.1f} m from P to G."
    )
    print(f"Drawn in {out}")
