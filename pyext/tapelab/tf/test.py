"""tf.test: whether there is a GPU. There is none."""

from tapelab.tf._namespaces import fallback as _fallback


def gpu_device_name() -> str:
    return ""


def is_built_with_cuda() -> bool:
    return False


def is_gpu_available(cuda_only: bool = False) -> bool:
    return False


__all__ = ["gpu_device_name", "is_built_with_cuda", "is_gpu_available"]

__dir__ = __all__.copy
__getattr__ = _fallback(__name__)
