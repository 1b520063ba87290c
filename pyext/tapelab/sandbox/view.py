"""The few files that a command may see, if it is not to see them all."""

import json
import os
import site
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

# Not the whole of /usr, since container images keep their own work in /usr/src.
_SYSTEM = (
    "/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec",
    "/usr/local/lib", "/usr/share/zoneinfo", "/usr/share/matplotlib", "/etc/alternatives",
    "/etc/ld.so.cache", "/etc/localtime", "/etc/matplotlibrc", "/sys/devices/system/cpu",
    "/nix/store", "/System/Library", "/private/var/db/dyld", "/private/var/select",
    "/opt/homebrew/Cellar", "/opt/homebrew/opt", "/usr/local/Cellar", "/usr/local/opt",
)  # fmt: skip
# Not the whole of an environment either, since `python -m venv .` makes one of a working folder.
_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64", "pyvenv.cfg", "Python", "Resources")


@dataclass(frozen=True)
class View:
    """Of two paths that lie inside each other, the inner one decides."""

    readable: Sequence[Path]
    hidden: Sequence[Path] = ()

    def rules(self) -> list[tuple[Path, bool]]:
        """Paths and whether each can be read, outermost first, under every name that it has."""
        rules = {name: True for path in self.readable if path.exists() for name in _names(path)}
        for top in list(rules):
            for secret in (path.resolve() for path in self.hidden if path.exists()):
                if secret.is_relative_to(top.resolve()):
                    rules[top / secret.relative_to(top.resolve())] = False
        needed: dict[Path, bool] = {}
        for path in sorted(rules):
            around = next((needed[parent] for parent in path.parents if parent in needed), False)
            if rules[path] != around:
                needed[path] = rules[path]
        return list(needed.items())


def _names(path: Path) -> set[Path]:
    return {Path(os.path.abspath(path)), path.resolve()}


@dataclass(frozen=True)
class Installation:
    """This Python and its installed packages, without what is merely on its import path."""

    files: Sequence[Path]
    import_path: Sequence[Path]  # what Python does not find by itself

    @classmethod
    def here(cls) -> "Installation":
        prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
        python = [Path(prefix, name) for prefix in prefixes for name in _OF_AN_ENVIRONMENT]
        packages = [Path(__file__).parent.parent, *_editable_packages()]
        files = [*map(Path, _SYSTEM), *python, *_links_to_python(), *site_folders(), *packages]
        folders = dict.fromkeys([*(package.parent for package in packages), *site_folders()])
        return cls(files, [x for x in folders if str(x) not in site.getsitepackages()])


def site_folders() -> list[Path]:
    known = {*site.getsitepackages(), site.getusersitepackages()}
    names = ("site-packages", "dist-packages")
    return [Path(x) for x in sys.path if x in known or os.path.basename(x) in names]


def _links_to_python() -> Iterator[Path]:
    path = Path(sys.executable)
    while path.is_symlink():
        yield path
        path = Path(os.path.normpath(path.parent / path.readlink()))
    yield path


def _editable_packages() -> Iterator[Path]:
    """Only the packages, and not the folders of the projects that they belong to."""
    for record in (x for folder in site_folders() for x in folder.glob("*/direct_url.json")):
        if json.loads(record.read_bytes()).get("dir_info", {}).get("editable"):
            installed = metadata.Distribution.at(record.parent)
            names = installed.read_text("top_level.txt") or installed.name.replace("-", "_")
            for spec in filter(None, map(util.find_spec, filter(str.isidentifier, names.split()))):
                places = spec.submodule_search_locations or filter(None, [spec.origin])
                yield from map(Path, places)
