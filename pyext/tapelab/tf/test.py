"""tf.test: whether there is a GPU. There is none."""

from tapelab.tf._namespaces import module_hooks as _module_hooks


def gpu_device_name() -> str:
    return ""


def is_built_with_cuda() -> bool:
    return False


def is_gpu_available(cuda_only: bool = False) -> bool:
    return False


__all__ = ["gpu_device_name", "is_built_with_cuda", "is_gpu_available"]

__dir__, __getattr__ = _module_hooks(__name__)
