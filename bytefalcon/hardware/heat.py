"""Whether a GPU is running too hot."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

HOT_CELSIUS = 90


def hot_gpu(root: Path = Path("/")) -> str | None:
    """A warning, or None if every card is cool enough or will not say."""
    hottest = max([*_amd(root), *_nvidia()], default=0)
    return f"A GPU is at {hottest} °C; check its fans and airflow." if hottest >= HOT_CELSIUS else None


def _amd(root: Path) -> list[int]:
    """The edge sensor, in thousandths of a degree. Torch's own readings need a package that is rarely there."""
    degrees = []
    for sensor in root.glob("sys/class/drm/card*/device/hwmon/hwmon*/temp1_input"):
        with suppress(OSError, ValueError):
            degrees.append(int(sensor.read_text()) // 1000)
    return degrees


def _nvidia() -> list[int]:
    if tool := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            query = [tool, "--query-gpu=temperature.gpu", "--format=csv,noheader,nounits"]
            answer = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
            return [int(word) for word in answer.split() if word.isdigit()]
    return []
