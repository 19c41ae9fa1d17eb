"""Where staged values would reach code that is not converted: libraries, Keras and the caller."""
