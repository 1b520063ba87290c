import os

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # without it, a dilated convolution has no gradient
