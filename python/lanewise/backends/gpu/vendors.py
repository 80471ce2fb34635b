"""What each family of GPUs prefers. Only NVIDIA's row is measured; `tune=True` measures yours."""

import re
from typing import NamedTuple


class Vendor(NamedTuple):
    pattern: str  # Searched for in "<kind> <vendor> <name>". A kind may also be "cuda" or "gles".
    group: int  # Items in a work group.
    items_per_unit: int  # That one compute unit keeps in flight.
    needs_flush: bool = True  # To start on what has been queued.
    # A group sees what others stored before an atomic operation, which OpenCL 1.2 does not promise.
    # A long reduction then needs only one launch.
    has_device_fence: bool = False
    # How many times larger a group may be, to hold a long line in its registers. NVIDIA's driver
    # says 256 of every kernel, but builds each for the group that it requires.
    growth: int = 1
    # GLSL promises none of these: fma rounds once, packing halves rounds to the nearest, and NaN
    # is neither less nor greater.
    follows_ieee: bool = False
    # The places in an array where groups work at once, in GLSL. On an H200, a copy that touches
    # over 512 MiB runs at half speed from one place, and at nearly full speed from a thousand.
    streams: int = 1
    units: int = 8  # Assumed where the driver does not tell, as OpenGL ES does not.


# The first match holds.
VENDORS = (
    # Each item of a group is a turn of a loop, and each group a task for one thread.
    Vendor("^cpu ", group=64, items_per_unit=256),
    # Mali's local memory is ordinary memory, so large groups gain nothing. Midgard has fewer
    # registers to share out.
    Vendor("Mali-T", group=32, items_per_unit=256),
    Vendor("Mali|Immortalis", group=64, items_per_unit=768),
    # Adreno has few, wide compute units. Before the 600 series they hold small groups only.
    Vendor(r"Adreno\D*[345]\d\d", group=64, items_per_unit=1024, units=2),
    Vendor("Adreno|QUALCOMM", group=256, items_per_unit=2048, units=2),
    # NVIDIA's own driver, where a flush would add an eighth to the time of a launch.
    Vendor(
        "^cuda ", group=256, items_per_unit=2048, needs_flush=False, has_device_fence=True, growth=4
    ),
    Vendor(
        "^gles NVIDIA", 256, 2048, has_device_fence=True, growth=4, follows_ieee=True, streams=32
    ),
    Vendor("NVIDIA", group=256, items_per_unit=2048),
    # Four wavefronts of 64, which is the most that AMD's drivers allow by default.
    Vendor("Advanced Micro Devices|AMD", group=256, items_per_unit=2048, units=32),
    # Intel counts each execution unit, of 7 or 8 threads that are 16 lanes wide.
    Vendor("Intel", group=128, items_per_unit=128, units=96),
    Vendor("", group=64, items_per_unit=1024),
)


def find_vendor(kind: str, vendor: str, name: str) -> Vendor:
    return next(each for each in VENDORS if re.search(each.pattern, f"{kind} {vendor} {name}"))
