"""TensorFlow's private API for finding the Python function behind a `tf.function`."""

from tensorflow.python.eager.polymorphic_function import tf_method_target

# What a `tf.function` binds a method to, in place of the instance.
MethodTarget = tf_method_target.TfMethodTarget
