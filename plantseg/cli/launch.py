"""`--device cuda:0,1`: one process for each GPU, set up as torchrun would set them up."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from plantseg.errors import UsageError
from plantseg.runtime.world import OUTLIVES_RANKS

GRACE_SECONDS = 30  # for the others to finish, once one has ended
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def listed_devices(device: str) -> list[str]:
    """`cuda:0,1` or `cuda:0,cuda:1` as separate names."""
    if not re.fullmatch(r"cuda:\d+(,(cuda:)?\d+)+", device):
        raise UsageError(f"cannot read --device {device}; list several as cuda:0,1")
    from plantseg.nn.device import find_device

    devices = [f"cuda:{index}" for index in dict.fromkeys(re.findall(r"\d+", device))]
    for name in devices:
        find_device(name)
    return devices


def launch(arguments: Sequence[str], devices: Sequence[str]) -> int:
    """Run the command once on each device, and return its exit code, which torchrun would lose."""
    with TemporaryDirectory() as folder:
        return _launch(arguments, devices, Path(folder, "outlives-ranks"))


def _on_device(arguments: Sequence[str], device: str) -> list[str]:
    """The command, with this device in place of its list of them."""
    command, *others = (
        word
        for before, word in pairwise(["", *arguments])
        if "--device" not in (before, word.partition("=")[0])
    )
    return [command, "--device", device, *others]


def _launch(arguments: Sequence[str], devices: Sequence[str], outlives_ranks: Path) -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        OUTLIVES_RANKS: str(outlives_ranks),
    }
    shared |= dict.fromkeys(["WORLD_SIZE", "LOCAL_WORLD_SIZE"], str(len(devices)))
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "plantseg", *_on_device(arguments, device)],
            env=os.environ
            | shared
            | {"RANK": str(rank), "LOCAL_RANK": device.partition(":")[2] or str(rank)},
            process_group=0,  # or Ctrl-C would reach it twice, and the second means "at once"
        )
        for rank, device in enumerate(devices)
    ]

    def forward(number: int, _: object) -> None:
        if number == signal.SIGINT and sys.platform == "win32":
            return  # the console has sent it to every rank, and Windows cannot send it on
        for process in ranks:
            process.send_signal(number if number == signal.SIGINT else signal.SIGTERM)

    previous = {number: signal.signal(number, forward) for number in STOP_SIGNALS}
    try:
        # A rank that fails leaves the others waiting for it, unless they have said otherwise.
        while ranks[0].poll() is None and (
            outlives_ranks.exists() or not any(process.poll() for process in ranks)
        ):
            time.sleep(0.2)
        for process in ranks:
            process.wait(GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        for process in ranks:
            process.kill()
        for number, handler in previous.items():
            signal.signal(number, handler)
    code = ranks[0].wait()
    return code if code >= 0 else 1
