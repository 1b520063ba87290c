"""Tensors: dtypes, text, shapes, indexing and the border with numpy."""

import numpy as np


def python_values_pick_32_bit_dtypes(tf):
    return [tf.constant(v) for v in (1.5, 7, True, [1, 2.5], [], 2**40)]


def numpy_dtypes_are_kept(tf):
    return [tf.constant(v) for v in (np.array([0.1]), np.arange(2), np.float64(0.3))]


def constant_takes_dtype_and_shape(tf):
    return tf.constant(2, tf.float64, shape=[2, 2]), tf.constant([1, 2, 3, 4], shape=(2, 2))


def dtype_objects(tf):
    d = tf.constant(1.0).dtype
    return d == tf.float32, d == tf.float64, d.name, repr(d), str(d), d.is_floating


def python_and_numpy_operands_adopt_the_tensor_dtype(tf):
    x = tf.constant([1.0, 2.0])
    return x * 3, x + np.array([0.5, 0.25]), tf.constant(1.0, tf.float64) * 0.1


def refuses_float32_plus_float64(tf):
    tf.constant(1.0) + tf.constant(1.0, tf.float64)


def refuses_float_tensor_times_int_tensor(tf):
    tf.constant(1.5) * tf.constant(2)


def refuses_int_tensor_times_python_float(tf):
    tf.constant([1, 2]) * 0.5


def refuses_ragged_lists(tf):
    tf.constant([[1.0], [2.0, 3.0]])


def refuses_shapes_that_do_not_broadcast(tf):
    tf.ones([2]) + tf.ones([3])


def refuses_matmul_of_vectors(tf):
    tf.ones([3]) @ tf.ones([3])


def refuses_sqrt_of_integers(tf):
    tf.sqrt(tf.constant([4, 9]))


def integer_arithmetic(tf):
    n = tf.constant([7, -7, 2])
    return n / 2, n // 2, n % 3, n**2, tf.reduce_sum(n), tf.reduce_mean(n)


def cast_truncates_towards_zero(tf):
    x = tf.constant([-1.7, 0.0, 2.9])
    return [tf.cast(x, d) for d in (tf.int32, tf.int64, tf.bool, tf.float64)]


def str_text(tf):
    return [str(tf.constant(v)) for v in (2.5, [1, 20], [[1.0, 2.0], [3.0, 4.5]], True)]


def repr_text(tf):
    return [repr(tf.constant(v)) for v in (2.5, [1, 20], [[1.0, 2.0], [3.0, 4.5]])]


def format_text(tf):
    return (
        f"{tf.constant(1.23456):.2f}",
        f"{tf.constant(2.5)}",
        f"{tf.constant([1, 2])}",
    )


def shape_object(tf):
    s = tf.zeros([2, 5]).shape
    return [
        str(s),
        repr(s),
        s.as_list(),
        s.rank,
        len(s),
        s[-1],
        s == (2, 5),
        s == [2, 5],
        s[1:].as_list(),
        s.num_elements(),
        isinstance(s, tf.TensorShape),
        str(s[:1]),
    ]


def shape_size_and_rank_are_int32_tensors(tf):
    x = tf.ones((3, 4))
    return (
        tf.shape(x),
        tf.size(x),
        tf.rank(x),
        x.ndim,
        len(x),
        tf.zeros(x.shape + [1]).ndim,  # noqa: RUF005 (it is a TensorShape)
    )


def indexing(tf):
    x = tf.reshape(tf.range(12), [3, 4])
    return (
        x[1],
        x[-1, 2],
        x[::2, ::-1],
        x[..., 0],
        x[0, tf.newaxis],
        x[tf.constant(2)],
        x[x > 8],
    )


def refuses_index_out_of_range(tf):
    tf.ones([2])[2]


def refuses_index_by_list_of_positions(tf):
    tf.ones([4])[np.array([0, 2])]


def refuses_item_assignment(tf):
    tf.ones([2])[0] = 5.0


def iteration_yields_rows(tf):
    return list(tf.constant([[1.0, 2.0], [3.0, 4.0]]))


def refuses_iterating_a_scalar(tf):
    list(tf.constant(1.0))


def conversion_to_python_and_numpy(tf):
    x = tf.constant(2.5)
    return (
        float(x),
        int(x),
        bool(x > 3),
        type(x.numpy()).__name__,
        np.asarray(x),
        np.square(x),
    )


def refuses_truth_value_of_a_vector(tf):
    bool(tf.constant([1.0, 2.0]))


def numpy_on_the_left_gives_a_tensor(tf):
    x, a = tf.constant([[1.0, 2.0]]), np.array([[3.0], [4.0]])
    results = [a * x, a @ x, a - x, a / x, np.float64(2) * x]
    return results, [isinstance(r, tf.Tensor) for r in results]


def tensors_do_not_alias_numpy_arrays(tf):
    source = np.array([1.0, 2.0], np.float32)
    x = tf.constant(source)
    source[0] = 50.0
    x.numpy()[1] = 60.0
    return x


def augmented_assignment_rebinds(tf):
    first = second = tf.constant([1.0, 2.0])
    second += 1.0
    return first, second


def comparisons_are_elementwise(tf):
    x = tf.constant([1.0, 2.0, 3.0])
    return [
        x == 2.0,
        x != 2.0,
        (x >= 2) & (x < 3),
        ~(x > 1) | (x > 2),
        tf.equal(x, 1.0),
        tf.logical_and(tf.greater(x, 1.0), tf.less(x, 3.0)),
        tf.reduce_all(x > 0),
        tf.math.is_nan(x),
    ]


def refuses_hashing(tf):
    hash(tf.constant(1.0))


def constructors(tf):
    return [
        tf.zeros(2, dtype=tf.float32),
        tf.ones([1, 2], tf.int32),
        tf.fill([2], 1.5),
        tf.eye(2),
        tf.zeros_like([1, 2]),
        tf.ones_like([0.5]),
        tf.range(3),
        tf.range(0.0, 1.0, 0.25),
        tf.linspace(-1.0, 1.0, 5),
        tf.linspace(0, 1, 3),
        tf.one_hot([2, 0], 3),
        tf.meshgrid([1, 2], [3, 4, 5]),
    ]


def random_shapes_and_dtypes(tf):
    tf.random.set_seed(3)
    draws = [
        tf.random.normal((2, 3)),
        tf.random.normal([4], 1.0, 2.0, tf.float64),
        tf.random.uniform([]),
        tf.random.uniform([2], 0, 5, tf.int32),
    ]
    return [(d.shape.as_list(), d.dtype.name) for d in draws]


def namespace_odds_and_ends(tf):
    with tf.device("CPU:0"):
        x = tf.convert_to_tensor([1, 2], dtype=tf.float32)
    try:
        tf.reshape(x, [3])
    except tf.errors.InvalidArgumentError:
        return (
            x,
            tf.is_tensor(x),
            tf.is_tensor([1]),
            tf.executing_eagerly(),
            isinstance(tf.__version__, str),
        )


def nest_visits_dicts_in_key_order(tf):
    tree = {"z": 1, "a": (2, [3])}
    return tf.nest.flatten(tree), tf.nest.map_structure(lambda n: n * 2, tree)
