"""Finds the patches of a photograph that look most like a chosen one.

The job runs twice, on lanewise and on NumPy, and the answers and times are compared.
"""

import argparse
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

import lanewise as lw

type Floats = NDArray[np.float32]
type Cell = tuple[int, int]

CELL = 8  # Pixels that are averaged into one, each way.
STEP = 2  # Pixels from one patch to the next.
GRID = 8  # Cells across a patch.
PATCH = CELL * GRID
PEAK = PATCH // STEP + 1  # A match is the best of the patches that overlap it by half.
LARGEST_SIDE = 800  # Larger photographs are scaled down, so that a patch holds something to see.
EPSILON = 1e-5
SAMPLE_COIN = (0.553, 0.64)  # The centre of a coin in the sample, as fractions of its size.


def cut_patches(cells: Floats) -> Floats:
    """A row for each patch, which holds its GRID x GRID cells."""
    apart = CELL // STEP
    span = (GRID - 1) * apart + 1
    windows = sliding_window_view(cells, (span, span), axis=(0, 1))[..., ::apart, ::apart]
    return windows.reshape(-1, 3 * GRID * GRID)


def with_lanewise(photo: Floats, query: Cell) -> tuple[Floats, Floats]:
    """The likeness of every patch to the query's, and the best likeness around each."""
    mean, var = lw.mean(photo, (0, 1)), lw.var(photo, (0, 1))
    standard = lw.batch_norm(photo, mean, var, epsilon=EPSILON, layout="HWC")
    cells = lw.avg_pool(standard, CELL, STEP, layout="HWC")
    scores = likeness(lw.l2_normalize(cut_patches(cells)), photo, query)
    return scores, lw.max_pool(scores, PEAK, 1, "same")


def with_numpy(photo: Floats, query: Cell) -> tuple[Floats, Floats]:
    # Float32 totals over an image drift in NumPy, so it adds in float64.
    mean, var = photo.mean((0, 1), np.float64), photo.var((0, 1), np.float64)
    cells: Floats = np.divide(
        photo - mean.astype(np.float32), np.sqrt(var + EPSILON), dtype=np.float32
    )
    for axis in 0, 1:
        windows = sliding_window_view(cells, CELL, axis)
        cells = windows[(slice(None),) * axis + (slice(None, None, STEP),)].mean(-1)
    patches = cut_patches(cells)
    norms = np.sqrt(np.maximum(np.einsum("ij,ij->i", patches, patches), 1e-12))
    scores = likeness(patches / norms[:, None], photo, query)
    best = np.pad(scores, PEAK // 2, constant_values=-np.inf)
    for axis in 0, 1:
        best = sliding_window_view(best, PEAK, axis).max(-1)
    return scores, best


def likeness(descriptors: Floats, photo: Floats, query: Cell) -> Floats:
    grid = descriptors.reshape((photo.shape[0] - PATCH) // STEP + 1, -1, descriptors.shape[1])
    scores: Floats = np.einsum("ijk,k->ij", grid, grid[query])
    return scores


def best_matches(scores: Floats, best_around: Floats, count: int) -> list[Cell]:
    peaks = np.argwhere(scores == best_around)
    order = np.argsort(-scores[tuple(peaks.T)], kind="stable")
    return [(int(row), int(column)) for row, column in peaks[order[:count]]]


def draw(image: Image.Image, query: Cell, matches: list[Cell], scores: Floats) -> Image.Image:
    picture = image.copy()
    pen = ImageDraw.Draw(picture)
    for row, column in [*matches, query]:
        colour = "yellow" if (row, column) == query else "lime"
        left, top = column * STEP, row * STEP
        pen.rectangle((left, top, left + PATCH - 1, top + PATCH - 1), outline=colour, width=2)
        pen.text((left + 4, top + 3), f"{scores[row, column]:.2f}", fill=colour)
    return picture


def load(path: Path | None) -> Image.Image:
    image = Image.open(path) if path else Image.fromarray(skimage.data.coins())
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to white.
        grey = np.asarray(image, np.float32)
        image = Image.fromarray((grey - grey.min()) * (255 / (np.ptp(grey) or 1)))
    image = image.convert("RGB")
    scale = max(LARGEST_SIDE / max(image.size), 2 * PATCH / min(image.size))
    return ImageOps.scale(image, scale) if scale < 1 else image


def timed(job: Any, *arguments: Any) -> float:
    return min(timeit.repeat(lambda: job(*arguments), number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="default: scikit-image's coins")
    parser.add_argument(
        "--at", nargs=2, type=float, metavar=("X", "Y"), help="the patch's centre, each from 0 to 1"
    )
    parser.add_argument("--matches", type=int, default=8, help="how many to mark (default: 8)")
    parser.add_argument("--output", type=Path, default=Path("matches.png"))
    arguments = parser.parse_args()
    try:
        image = load(arguments.image)
    except OSError as error:
        parser.error(str(error))
    if min(image.size) < PATCH:
        parser.error(f"the image must be at least {PATCH} pixels each way, and is {image.size}")
    x, y = arguments.at or ((0.5, 0.5) if arguments.image else SAMPLE_COIN)
    if not (0 <= x <= 1 and 0 <= y <= 1 and arguments.matches > 0):
        parser.error("--at takes two numbers from 0 to 1, and --matches a positive number")

    def corner(centre: float, side: int) -> int:
        return int(np.clip(centre * side - PATCH / 2, 0, side - PATCH)) // STEP

    query = corner(y, image.height), corner(x, image.width)
    photo = np.asarray(image, np.float32)
    ours, theirs = with_lanewise(photo, query), with_numpy(photo, query)
    matches, expected = (best_matches(*each, arguments.matches + 1) for each in (ours, theirs))
    try:
        draw(image, query, matches, ours[0]).save(arguments.output)
    except (OSError, ValueError) as error:
        parser.error(f"cannot save {arguments.output}: {error}")
    our_time, their_time = timed(with_lanewise, photo, query), timed(with_numpy, photo, query)

    print(f"Compared {ours[0].size:,} patches of a {image.width} x {image.height} photograph.")
    print(f"Scores differ from NumPy's by at most {abs(ours[0] - theirs[0]).max():.1e}.")
    print(
        f"{len(set(matches) & set(expected))} of the {len(matches)} best patches are NumPy's too."
    )
    print(f"lanewise ({lw.cpu_target()}): {our_time * 1e3:.1f} ms")
    print(f"NumPy: {their_time * 1e3:.1f} ms, {their_time / our_time:.1f} times as long")
    print(f"Saved {arguments.output}: the chosen patch in yellow, its matches in green.")


if __name__ == "__main__":
    main()
