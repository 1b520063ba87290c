"""tf.keras.layers: functions with weights."""

from tapelab.tf._namespaces import module_hooks as _module_hooks
from tapelab.tf.keras._core.functional import Input
from tapelab.tf.keras._core.layer import Layer
from tapelab.tf.keras._layers.activations import Activation, LeakyReLU, ReLU, Softmax
from tapelab.tf.keras._layers.attention import MultiHeadAttention
from tapelab.tf.keras._layers.basic import Dense, Embedding, InputLayer, Lambda, Masking, Rescaling
from tapelab.tf.keras._layers.cells import GRUCell, LSTMCell, SimpleRNNCell, StackedRNNCells
from tapelab.tf.keras._layers.convolution import Conv1D, Conv2D, Conv2DTranspose
from tapelab.tf.keras._layers.dropout import Dropout
from tapelab.tf.keras._layers.merging import Add, Average, Concatenate, Multiply, add, concatenate
from tapelab.tf.keras._layers.normalization import (
    BatchNormalization,
    LayerNormalization,
    Normalization,
)
from tapelab.tf.keras._layers.pooling import (
    AveragePooling1D,
    AveragePooling2D,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    MaxPooling1D,
    MaxPooling2D,
)
from tapelab.tf.keras._layers.recurrent import (
    GRU,
    LSTM,
    RNN,
    Bidirectional,
    SimpleRNN,
    TimeDistributed,
)
from tapelab.tf.keras._layers.shaping import (
    Cropping2D,
    Flatten,
    Permute,
    RepeatVector,
    Reshape,
    UpSampling2D,
    ZeroPadding2D,
)

MaxPool1D = MaxPooling1D
MaxPool2D = MaxPooling2D
AvgPool1D = AveragePooling1D
AvgPool2D = AveragePooling2D
GlobalMaxPool1D = GlobalMaxPooling1D
GlobalMaxPool2D = GlobalMaxPooling2D
GlobalAvgPool1D = GlobalAveragePooling1D
GlobalAvgPool2D = GlobalAveragePooling2D

__all__ = [
    "GRU", "LSTM", "RNN", "Activation", "Add", "Average", "AveragePooling1D", "AveragePooling2D",
    "AvgPool1D", "AvgPool2D", "BatchNormalization", "Bidirectional", "Concatenate", "Conv1D",
    "Conv2D", "Conv2DTranspose", "Cropping2D", "Dense", "Dropout", "Embedding", "Flatten",
    "GRUCell", "GlobalAveragePooling1D", "GlobalAveragePooling2D", "GlobalAvgPool1D",
    "GlobalAvgPool2D", "GlobalMaxPool1D", "GlobalMaxPool2D", "GlobalMaxPooling1D",
    "GlobalMaxPooling2D", "Input", "InputLayer", "LSTMCell", "Lambda", "Layer",
    "LayerNormalization", "LeakyReLU", "Masking", "MaxPool1D", "MaxPool2D", "MaxPooling1D",
    "MaxPooling2D", "MultiHeadAttention", "Multiply", "Normalization", "Permute", "ReLU",
    "RepeatVector", "Rescaling", "Reshape", "SimpleRNN", "SimpleRNNCell", "Softmax",
    "StackedRNNCells", "TimeDistributed", "UpSampling2D", "ZeroPadding2D", "add", "concatenate",
]  # fmt: skip

__dir__, __getattr__ = _module_hooks(__name__)
