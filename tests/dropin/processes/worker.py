"""Trains with early stopping, alone in eager or as one of the workers that TF_CONFIG names, and prints the weights."""

import json
import os

import tensorflow as tf

import autocf

IS_WORKER = "TF_CONFIG" in os.environ
strategy = tf.distribute.MultiWorkerMirroredStrategy() if IS_WORKER else tf.distribute.get_strategy()

x = tf.random.stateless_normal([32, 2], (1, 2), 0, 2)
data = tf.data.Dataset.from_tensor_slices((x, x[:, 0] - 2 * x[:, 1])).batch(8)
data = strategy.experimental_distribute_dataset(data)
with strategy.scope():
    weights = tf.Variable([0.0, 0.0], aggregation=tf.VariableAggregation.SUM)


def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.zeros([])
        for error in tf.linalg.matvec(x, weights) - y:
            loss += error**2 / 16 if abs(error) < 1 else (abs(error) - 0.5) / 8
    weights.assign_sub(0.2 * tape.gradient(loss, weights))
    return loss


def train(epochs):
    steps = 0
    for _ in range(epochs):
        for batch in data:
            steps += 1
            if strategy.reduce("SUM", strategy.run(step, batch), None) < 0.01:
                return steps
    return -1


steps = (autocf.function(train) if IS_WORKER else train)(tf.constant(50))
print(json.dumps([int(steps), weights.numpy().tolist()]))
