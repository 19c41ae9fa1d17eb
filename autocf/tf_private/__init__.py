"""Every use of TensorFlow's private API, each with a test."""
