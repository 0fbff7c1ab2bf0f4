"""A small convolutional network in PyTorch: split, train, watch the curves, and test once.

python examples/pytorch_network.py [mnist.npz]
"""

import torch
from digits import load
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import offdiag as od


def batches(images, labels, shuffle=False):
    rows = TensorDataset(torch.tensor(images)[:, None] / 255, torch.tensor(labels).long())
    return DataLoader(rows, batch_size=128, shuffle=shuffle)


images, labels, test_images, test_labels = load()
train, validation, _ = od.split(labels, validation=0.1, test=0)
training_batches = batches(images[train], labels[train], shuffle=True)
validation_batches = batches(images[validation], labels[validation])

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 16, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(32 * (images.shape[1] // 4) ** 2, 10),
)
optimizer, criterion = torch.optim.Adam(model.parameters(), 0.005), nn.CrossEntropyLoss()

history = od.History()
for _ in range(8 if len(train) > 10_000 else 25):
    seen = od.Accumulator()
    for x, y in training_batches:
        logits = model(x)
        loss = criterion(logits, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seen.update(y, logits=logits, loss=loss)
    validated = od.evaluate_model(model, validation_batches, outputs="logits", loss=criterion)
    history.add(train=seen.evaluate(), validation=validated)

test_batches = batches(test_images, test_labels)
history.test = od.evaluate_model(model, test_batches, outputs="logits", keep="rows")
history.show()
history.test.show()
print("Wrote", history.save("pytorch_network.html", images=test_images))
