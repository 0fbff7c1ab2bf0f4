"""A small convolutional network in Keras: split, train, watch the curves, and test once.

python examples/keras_network.py [mnist.npz]
"""

import os

os.environ.setdefault("KERAS_BACKEND", "torch")

import keras
from digits import load
from keras import layers

import offdiag as od

images, labels, test_images, test_labels = load()
train, validation, _ = od.split(labels, validation=0.1, test=0)
validation_data = images[validation], labels[validation]

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input(images.shape[1:]),
        layers.Rescaling(1 / 255),
        layers.Reshape((*images.shape[1:], 1)),
        layers.Conv2D(16, 3, strides=2, padding="same", activation="relu"),
        layers.Conv2D(32, 3, strides=2, padding="same", activation="relu"),
        layers.Flatten(),
        layers.Dropout(0.2),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy", metrics=["accuracy"])

history = od.History()
model.fit(
    images[train],
    labels[train],
    batch_size=128,
    epochs=8 if len(train) > 10_000 else 25,
    validation_data=validation_data,
    callbacks=[od.keras_callback(history, validation_data)],
    verbose=2,
)

history.test = od.evaluate(test_labels, probabilities=model.predict(test_images, verbose=0))
history.show()
history.test.show()
print("Wrote", history.save("keras_network.html", images=test_images))
