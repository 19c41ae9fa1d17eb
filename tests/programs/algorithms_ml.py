"""Machine-learning algorithms as a researcher first writes them: for eager mode."""

from dataclasses import dataclass

import keras
import tensorflow as tf
from tests.programs.cases import case, f32, i32, randn


def dense(seed, n_in, n_out, activation=None, scale=1.0):
    layer = keras.layers.Dense(n_out, activation=activation)
    layer.build((None, n_in))
    layer.set_weights([scale * randn(seed, n_in, n_out), 0.1 * randn(seed + 1, n_out)])
    return layer


VOCAB, WIDTH, EOS = 7, 8, 0
EMBEDDING = tf.constant(randn(1, VOCAB, WIDTH))
POSITION = tf.constant(randn(2, 32, WIDTH))
W_QUERY, W_KEY, W_VALUE = (tf.constant(0.4 * randn(seed, WIDTH, WIDTH)) for seed in (3, 4, 5))
W_OUT = tf.constant(randn(9, WIDTH, VOCAB))


class KVCache:
    def __init__(self):
        self.keys = None
        self.values = None

    def __len__(self):
        return 0 if self.keys is None else len(self.keys)

    def update(self, key, value):
        if self.keys is None:
            self.keys, self.values = key, value
        else:
            self.keys = tf.concat([self.keys, key], axis=0)
            self.values = tf.concat([self.values, value], axis=0)
        return self.keys, self.values


def decoder_step(token, cache):
    x = (EMBEDDING[token] + POSITION[len(cache)])[None]
    keys, values = cache.update(x @ W_KEY, x @ W_VALUE)
    attention = tf.nn.softmax(x @ W_QUERY @ tf.transpose(keys) / WIDTH**0.5)
    return ((x + attention @ values) @ W_OUT)[0]


@case((i32([3, 1]), i32(12)), (i32([5]), i32(3)), (i32([2, 6, 4, 1]), i32(12)), (i32([6]), i32(12)))
def greedy_decode(prompt, max_new_tokens):
    """Greedy decoding until EOS, with a key/value cache that grows by one row a step."""
    cache = KVCache()
    for token in prompt:
        logits = decoder_step(token, cache)
    generated = []
    while len(generated) < max_new_tokens:
        token = tf.argmax(logits, output_type=tf.int32)
        if token == EOS:
            break
        generated.append(token)
        logits = decoder_step(token, cache)
    return generated, len(cache)


BIGRAM = tf.constant(1.5 * randn(7, VOCAB, VOCAB))
BEAM_WIDTH = 3


@dataclass
class Hypothesis:
    tokens: tf.Tensor
    score: tf.Tensor


@case((i32(1), i32(8)), (i32(4), i32(8)), (i32(5), i32(1)), (i32(6), i32(3)))
def beam_search(start, max_length):
    """Beam search that keeps the best finished hypothesis and stops once no beam can beat it."""
    beams = tf.reshape(start, [1, 1])
    scores = tf.zeros([1])
    best = None
    for step in range(max_length):
        log_probs = scores[:, None] + tf.nn.log_softmax(tf.gather(BIGRAM, beams[:, -1]))
        scores, flat = tf.math.top_k(tf.reshape(log_probs, [-1]), BEAM_WIDTH)
        parents, tokens = flat // VOCAB, flat % VOCAB
        beams = tf.concat([tf.gather(beams, parents), tokens[:, None]], axis=1)
        for beam, score in zip(beams, scores):
            if beam[-1] == EOS and (best is None or score > best.score):
                best = Hypothesis(beam, score)
        alive = tokens != EOS
        beams, scores = beams[alive], scores[alive]
        if len(scores) == 0 or (best is not None and best.score > scores[0]):
            break
    if best is None:
        best = Hypothesis(beams[0], scores[0])
    return best.tokens, best.score, step + 1


GRU = keras.layers.GRUCell(4)
GRU.build((None, 3))
GRU.set_weights([0.5 * randn(10 + i, *w.shape) for i, w in enumerate(GRU.weights)])
READOUT = dense(14, 4, 1)


def with_padding(sequence, *rows):
    sequence[list(rows)] = 0
    return sequence


@case(
    (randn(20, 5, 3), randn(21, 5)),
    (with_padding(randn(22, 7, 3), 2, 5, 6), randn(23, 7)),
    (randn(24, 1, 3), randn(25, 1)),
)
def dynamic_rnn_gradient(inputs, targets):
    """A GRU over a padded sequence of any length: its outputs, loss and gradients."""
    weights = GRU.trainable_variables + READOUT.trainable_variables
    with tf.GradientTape() as tape:
        state = [tf.zeros([1, 4])]
        outputs = []
        loss = 0
        for t, x in enumerate(inputs):
            if tf.reduce_all(x == 0):
                continue
            hidden, state = GRU(x[None], state)
            prediction = READOUT(hidden)[0, 0]
            outputs.append(prediction)
            loss += (prediction - targets[t]) ** 2
        outputs = tf.stack(outputs)
        loss = loss / len(outputs) + 0.01 * tf.reduce_sum(outputs**2)
    gradients = tape.gradient(loss, weights)
    return {"outputs": outputs, "loss": loss, "gradients": gradients}


BLOCKS = [dense(30, 4, 8, "tanh"), dense(32, 8, 6, "tanh"), dense(34, 6, 5, "tanh")]
HEADS = [dense(40, 8, 3, scale=0.3), dense(42, 6, 3, scale=0.8), dense(44, 5, 3, scale=2.0)]


def entropy(probs):
    return -tf.reduce_sum(probs * tf.math.log(probs + 1e-9))


@case((randn(50, 1, 4), f32(1.2)), (randn(51, 1, 4), f32(0.7)), (randn(52, 1, 4), f32(0.0)), xla=True)
def early_exit_network(x, max_entropy):
    """Leave at the first confident head; when none is confident, average them all."""
    votes = []
    flops = 0
    for depth, (block, head) in enumerate(zip(BLOCKS, HEADS), start=1):
        flops += 2 * x.shape[-1] * block.units
        x = block(x)
        probs = tf.nn.softmax(head(x))[0]
        if entropy(probs) < max_entropy:
            return {"probs": probs, "depth": depth, "flops": flops, "confident": True}
        votes.append(probs)
    return {"probs": sum(votes) / len(votes), "depth": depth, "flops": flops, "confident": False}


ROUTER = dense(60, 4, 3)
EXPERTS = [dense(62, 4, 4, "relu"), dense(64, 4, 4, "tanh"), dense(66, 4, 4, "gelu")]


@case((randn(70, 5, 4), i32(10)), (randn(71, 5, 4), i32(2)), (randn(72, 5, 4), i32(0)), xla=True)
def mixture_of_experts(tokens, capacity):
    """Top-2 routing into a list of experts, dropping what exceeds an expert's capacity."""
    load = [0] * len(EXPERTS)
    dropped = 0
    outputs = []
    for token in tokens:
        gates, chosen = tf.math.top_k(tf.nn.softmax(ROUTER(token[None]))[0], k=2)
        mixed = token
        for gate, index in zip(gates, chosen):
            if load[index] >= capacity:
                dropped += 1
                continue
            load[index] += 1
            mixed += gate * EXPERTS[index](token[None])[0]
        outputs.append(mixed)
    return tf.stack(outputs), load, dropped


class Corridor:
    """A point mass that must reach the far end without falling off the near one."""

    def __init__(self, start):
        self.position = start
        self.velocity = 0.0
        self.steps = 0

    def observe(self):
        return tf.stack([self.position, self.velocity])

    def step(self, action):
        self.velocity = 0.9 * self.velocity + (0.1 if action == 1 else -0.1)
        self.position += self.velocity
        self.steps += 1
        if self.position > 1:
            return self.observe(), 10.0, True
        if self.position < -1:
            return self.observe(), -10.0, True
        return self.observe(), -0.1, self.steps >= 15


@case(
    (f32(0.2), f32([[-1, 1], [-1, 1]])),
    (f32(-0.6), f32([[-1, 1], [-1, 1]])),
    (f32(0.33), f32([[1, -1], [2, -2]])),
)
def rollout_returns(start, policy):
    """One episode in a stateful environment, then its discounted returns, last to first."""
    env = Corridor(start)
    observation, done = env.observe(), False
    actions, rewards = [], []
    while not done:
        action = tf.argmax(observation[None] @ policy, axis=-1)[0]
        observation, reward, done = env.step(action)
        actions.append(action)
        rewards.append(reward)
    returns = []
    running = 0
    for reward in reversed(rewards):
        running = reward + 0.95 * running
        returns.insert(0, running)
    return tf.stack(actions), tf.convert_to_tensor(returns), env.steps


REGRESSOR = dense(80, 3, 1)
OPTIMIZER = keras.optimizers.SGD(learning_rate=0.1, momentum=0.5)
OPTIMIZER.build(REGRESSOR.trainable_variables)


class EarlyStopping:
    def __init__(self, patience, min_delta):
        self.patience, self.min_delta = patience, min_delta
        self.best = float("inf")
        self.wait = 0

    def should_stop(self, loss):
        if loss < self.best - self.min_delta:
            self.best, self.wait = loss, 0
            return False
        self.wait += 1
        return self.wait >= self.patience


def regression_data(seed, rows):
    x = randn(seed, rows, 3)
    return x, f32(x @ randn(seed + 1, 3, 1) + 0.1 * randn(seed + 2, rows, 1))


@case(
    (*regression_data(81, 18), i32(30)),
    (*regression_data(84, 12), i32(2)),
    (*regression_data(87, 23), i32(30)),
    rtol=1e-3,
)
def fit_with_early_stopping(x, y, epochs):
    """Epochs over tf.data with an optimizer, gradient clipping, early stopping and a history."""
    train = tf.data.Dataset.from_tensor_slices((x[4:], y[4:])).batch(4)
    stopper = EarlyStopping(patience=2, min_delta=0.01)
    history = {"loss": [], "val_loss": []}
    clipped = 0
    for epoch in range(epochs):
        total = batches = 0
        for features, labels in train:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((REGRESSOR(features) - labels) ** 2)
            grads = tape.gradient(loss, REGRESSOR.trainable_variables)
            norm = tf.linalg.global_norm(grads)
            if norm > 2.0:
                grads = [g * (2.0 / norm) for g in grads]
                clipped += 1
            OPTIMIZER.apply_gradients(zip(grads, REGRESSOR.trainable_variables))
            total += loss
            batches += 1
        history["loss"].append(total / batches)
        history["val_loss"].append(tf.reduce_mean((REGRESSOR(x[:4]) - y[:4]) ** 2))
        if stopper.should_stop(history["val_loss"][-1]):
            break
    return epoch + 1, clipped, stopper.best, history
