"""The `tapelab` server saves every five seconds, unless someone has chosen otherwise."""

import json

import pytest
from jupyterlab_server.settings_utils import _get_overrides

from tapelab.course._autosave import server_environment
from tapelab.course._files import write_new

PLUGIN = "@jupyterlab/docmanager-extension:plugin"


@pytest.mark.parametrize(
    ("file", "setting", "seconds"),
    [
        ("app/settings/overrides.json", "confirmClosingDocument", 5),
        ("app/settings/overrides.json", "autosaveInterval", 60),
        ("app/settings/overrides.d/school.json", "autosaveInterval", 60),
        ("config/labconfig/default_setting_overrides.json", "autosaveInterval", 60),
    ],
)
def test_the_default_interval(folder, monkeypatch, file, setting, seconds):
    monkeypatch.setenv("JUPYTERLAB_DIR", str(folder / "app"))
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(folder / "config"))
    write_new({folder / file: json.dumps({PLUGIN: {setting: 60}}).encode()})
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", server_environment().get("JUPYTER_CONFIG_PATH", ""))
    overrides, _ = _get_overrides(str(folder / "app/settings"))
    assert overrides[PLUGIN] == {setting: 60, "autosaveInterval": seconds}
