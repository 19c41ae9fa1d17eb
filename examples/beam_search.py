"""A beam-search decoder that completes words, exported as a SavedModel that needs only TensorFlow.

    python examples/beam_search.py [FOLDER]

The model counts triples of letters in the names of Python's built-ins and keywords.
"""

import argparse
import builtins
import keyword
import tempfile

import numpy as np
import tensorflow as tf

import autocf

LETTERS = ".abcdefghijklmnopqrstuvwxyz"
END = LETTERS.index(".")


def trigram_table(words):
    """The logarithm of each letter's chance, after each pair of letters."""
    counts = np.full([len(LETTERS)] * 3, 0.001, "float32")
    for word in words:
        ids = encode(word) + [END]
        np.add.at(counts, (ids[:-2], ids[1:-1], ids[2:]), 1)
    return np.log(counts / counts.sum(-1, keepdims=True))


def encode(prefix):
    return [END, END, *map(LETTERS.index, prefix)]


class Decoder(tf.Module):
    def __init__(self, table, width=4):
        self.table, self.width = tf.Variable(table, trainable=False), width

    @autocf.function(input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)])
    def complete(self, prefix, most_letters):
        """The likeliest ending, and its score."""
        if most_letters < 1:
            raise ValueError("most_letters must be at least 1")
        beams, scores = prefix[None], tf.zeros([1])
        best, best_score = prefix, -np.inf
        for _ in range(most_letters):
            candidates = scores[:, None] + tf.gather_nd(self.table, beams[:, -2:])
            for beam, score in zip(beams, candidates[:, END], strict=True):
                if score > best_score:
                    best, best_score = beam, score
            scores, places = tf.math.top_k(tf.reshape(candidates[:, 1:], [-1]), self.width)
            if scores[0] < best_score:
                break  # A longer word can only score less.
            origins, letters = places // (len(LETTERS) - 1), places % (len(LETTERS) - 1) + 1
            beams = tf.concat([tf.gather(beams, origins), letters[:, None]], 1)
        return best[2:], best_score


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="where to keep the SavedModel")
    options = parser.parse_args(arguments)

    words = [name for name in (*dir(builtins), *keyword.kwlist) if name.isalpha() and name.islower()]
    decoder = Decoder(trigram_table(words))
    with tempfile.TemporaryDirectory() as temporary:
        tf.saved_model.save(decoder, options.folder or temporary)
        loaded = tf.saved_model.load(options.folder or temporary)
    for prefix in ("wh", "la", "yi", "gl"):
        ids, score = loaded.complete(encode(prefix), 12)
        print(f"{prefix} -> {''.join(LETTERS[each] for each in ids)} ({score:.2f})")
    return decoder, loaded


if __name__ == "__main__":
    main()
