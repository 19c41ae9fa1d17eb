"""Every use of TensorFlow's private API, each with a test. A newer TensorFlow is first checked for what is used."""

import tensorflow as tf

from autocf.tf_private.versions import require_supported

require_supported(tf.__version__)

CompositeTensor = tf.__internal__.CompositeTensor
GraphFunction = tf.__internal__.function.Function
flatten_up_to = tf.__internal__.nest.flatten_up_to
