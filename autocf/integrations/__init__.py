"""What autocf knows of Keras, `tf.distribute` and `tf.data`."""
