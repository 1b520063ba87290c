"""Capture and replay for real TensorFlow. It is imported only after the user imports that.

eager/ hears ops and tapes through hooks. functions/ turns a tf.function into an eager program
for it to hear. replay/ runs TensorFlow's own kernels and rules on a recording.
"""
