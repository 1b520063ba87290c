"""Saving a notebook every five seconds. JupyterLab's own two minutes lose a student's edits."""

import json
import os
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_config_path

_CONFIG = Path(__file__).with_name("lab_config")
_OVERRIDES = "labconfig/default_setting_overrides"


def setting_overrides() -> Any:
    return json.loads((_CONFIG / f"{_OVERRIDES}.json").read_bytes())


def server_environment() -> dict[str, str]:
    """It changes only the default, so a choice in the Settings Editor holds. No file is written."""
    if _has_a_default_already():
        return dict(os.environ)
    paths = filter(None, [os.environ.get("JUPYTER_CONFIG_PATH"), str(_CONFIG)])
    return {**os.environ, "JUPYTER_CONFIG_PATH": os.pathsep.join(paths)}


def _has_a_default_already() -> bool:
    """Ours would outrank one that the user or an administrator has set."""
    from jupyterlab.commands import get_app_dir  # slow to import

    places = [(folder, _OVERRIDES) for folder in jupyter_config_path()]
    return any(
        os.access(file, os.R_OK) and b"autosaveInterval" in file.read_bytes()
        for folder, name in [*places, (get_app_dir(), "settings/overrides")]
        for pattern in (f"{name}.json*", f"{name}.d/*.json*")
        for file in Path(folder).glob(pattern)
    )
