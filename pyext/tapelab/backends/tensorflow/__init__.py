"""Capture and replay for real TensorFlow. It is imported only after the user imports that.

eager/ observes ops and tapes through hooks. functions/ turns a tf.function into an eager program
for it to observe. replay/ runs TensorFlow's own kernels and rules on a recording.
"""
