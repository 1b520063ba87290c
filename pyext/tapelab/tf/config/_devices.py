"""The one device that the numpy engine has."""

from typing import Any, NamedTuple


class PhysicalDevice(NamedTuple):
    name: str
    device_type: str


class LogicalDevice(NamedTuple):
    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    return [PhysicalDevice("/physical_device:CPU:0", "CPU")] * (device_type in (None, "CPU"))


def list_logical_devices(device_type: str | None = None) -> list[LogicalDevice]:
    return [LogicalDevice("/device:CPU:0", "CPU")] * (device_type in (None, "CPU"))


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """There is no GPU to hide."""


def set_memory_growth(device: Any, enable: bool) -> None:
    raise ValueError("Memory growth is a setting of GPUs, and the numpy engine has none.")


def enable_op_determinism() -> None:
    """Every op already gives the same result each time."""
