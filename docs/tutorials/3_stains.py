"""
Separating stains
=================

A tissue section holds two dyes, which overlap. Find the colour of each, and how much of it lies in each
pixel. The section shows colonic glands, with DAB (brown) marking a protein and hematoxylin (blue) the
nuclei. It is from the Center for Microscopy and Molecular Imaging, and comes with scikit-image.
"""

# %%
# Make the mixture a sum
# ----------------------
# Dyes multiply the light that passes, so their logarithms, the *optical densities*, add up. Each pixel is
# then a signal of three values: so much of one dye plus so much of the other.

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import fewatoms as fa

image = data.immunohistochemistry()
pixels = image.reshape(-1, 3).clip(1)
white = np.percentile(pixels, 95, axis=0)  # The light through bare glass.
density = np.log(white / pixels).clip(0)
tissue = density[density.sum(axis=1) > 0.5]

# %%
# Learn two atoms
# ---------------
# Neither a dye's density nor its amount can be negative, so both the atoms and the codes are kept positive.
# The lasso's penalty, ``alpha``, prefers pixels that hold just one dye. That pulls the atoms towards the
# purest colours in the image. Keep it small: a larger one draws them towards the commonest colours.

coder = fa.LassoCoder(alpha=0.01, positive=True)
learner = fa.DictionaryLearner(2, coder, positive_atoms=True, random_state=0).fit(tissue)
dyes = learner.components_[np.argsort(learner.components_[:, 2])]  # The blue dye absorbs the least blue.
print("density of red, green and blue light:", dyes.round(2), sep="\n")

# %%
# Measure the dyes
# ----------------
# The penalty would shrink the amounts, so measure them without it, by nonnegative least squares. Each dye's
# share of the density, turned back into light, shows the section as if it had only that dye.

amounts = fa.nnls(density, dyes).toarray()

_, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
axes[0].imshow(image)
axes[0].set_title("the section")
for ax, amount, dye, name in zip(axes[1:], amounts.T, dyes, ["hematoxylin", "DAB"], strict=True):
    ax.imshow(np.exp(-np.outer(amount, dye)).reshape(image.shape))
    ax.set_title(name)
plt.show()
