"""
A dictionary on embeddings, with PyTorch
========================================

What has a neural network learned? Single neurons seldom mean one thing, but the atoms of a dictionary on its
activations often do. The network here reads Alpaydin and Kaynak's digits, which come with scikit-learn.
"""

# %%
# A network to look into
# ----------------------
# Any trained model would do. This one squeezes each digit into an *embedding* of 12 numbers.

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy, normalize

import fewatoms as fa

digits = load_digits()
images, labels = torch.tensor(digits.data / 16, dtype=torch.float32), torch.tensor(digits.target)
train, test = slice(0, None, 2), slice(1, None, 2)

torch.manual_seed(0)
body, head = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 12)), nn.Linear(12, 10)
optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=0.01, weight_decay=1e-4)
for _ in range(200):
    optimizer.zero_grad()
    cross_entropy(head(body(images[train])), labels[train]).backward()
    optimizer.step()
embeddings = body(images).detach()
alpha = 0.2 * embeddings.norm(dim=1).mean().item()  # The lasso's penalty is in the units of the data.
head.requires_grad_(False)

# %%
# Atoms against neurons
# ---------------------
# The learner takes the tensor as it is, and never sees a label. Each row below shows every tenth of the
# hundred digits that excite one neuron, or one atom, most. The titles give the share of such a hundred that
# are the same digit.

coder = fa.LassoCoder(alpha, positive=True)
learner = fa.DictionaryLearner(16, coder, random_state=0).fit(embeddings[train])
D = torch.tensor(learner.components_)
codes = fa.torch.lasso(embeddings, D, alpha, positive=True)

_, axes = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
for ax, (name, activations) in zip(axes, {"neurons": embeddings, "atoms": codes}.items(), strict=True):
    top = activations.T.topk(100).indices
    purity = (labels[top] == labels[top].mode().values[:, None]).float().mean()
    fa.plot.atoms(images[top[:10, ::10].flatten()], n_columns=10, ax=ax)
    ax.set_title(f"{name}: {purity:.0%} pure")

# %%
# Train the dictionary through the coder
# --------------------------------------
# Those atoms were learned to rebuild the embeddings. To keep what the rest of the network *needs*, put the
# coder into the model and descend any loss: ``fa.torch`` gives the exact gradient. Prefer the lasso here,
# whose codes change smoothly with the atoms, while OMP's jump.

D = nn.Parameter(D)
optimizer = torch.optim.Adam([D], lr=0.01)
losses = []
for _ in range(60):
    atoms = normalize(D)
    scores = head(fa.torch.lasso(embeddings, atoms, alpha, positive=True) @ atoms)
    target = head(embeddings).log_softmax(dim=1)
    divergence = (target.exp() * (target - scores.log_softmax(dim=1))).sum(dim=1)
    losses.append([divergence[train].mean().item(), divergence[test].mean().item()])
    optimizer.zero_grad()
    divergence[train].mean().backward()
    optimizer.step()

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.plot(losses, label=["training digits", "held-out digits"])
ax.set(xlabel="step", ylabel="KL divergence", title="how far the codes move the network's answers", ylim=0)
ax.legend()
plt.show()
