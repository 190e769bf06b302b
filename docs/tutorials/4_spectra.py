"""
Unmixing spectra
================

Which lamps light a scene? Its spectrum is a sum of theirs, so a sparse code on a library of lamps names them.
The lamps' spectra are from NIST's CQS spreadsheet (Ohno and Davis), and come with the package colour-science.
The mixtures are made here, with noise, so that the answer is known.
"""

# %%
# The library is the dictionary
# -----------------------------
# Nothing needs to be learned when the ingredients are known. Each spectrum is scaled to a total power of 1,
# so that a coefficient is the power of that lamp.

import colour
import matplotlib.pyplot as plt
import numpy as np

import fewatoms as fa

names = ["Incandescent", "Cool White FL", "Daylight FL", "Triphosphor FL", "Mercury", "Metal Halide"]
names += ["HPS", "LPS", "Phosphor LED YAG", "Luxeon WW 2880"]
wavelengths = np.arange(380, 781, 5)
D = np.array([colour.SDS_LIGHT_SOURCES[name][wavelengths] for name in names])
D /= D.sum(axis=1, keepdims=True)

_, ax = plt.subplots(figsize=(7, 5), layout="constrained")
fa.plot.curves(D, wavelengths, labels=names, ax=ax).set_xlabel("wavelength (nm)")

# %%
# A walk past three lamps
# -----------------------
# We measure a spectrum every half metre, and pass a sodium street lamp (HPS), a shop's fluorescent tubes and
# an LED.

metres = np.arange(0, 60, 0.5)
truth = np.zeros((len(metres), len(D)))
for name, place in {"HPS": 14, "Cool White FL": 30, "Phosphor LED YAG": 44}.items():
    truth[:, names.index(name)] = np.exp(-(((metres - place) / 11) ** 2))
noise = 0.002
X = truth @ D + np.random.default_rng(0).normal(0, noise, (len(metres), len(wavelengths)))

# %%
# Ask for the fewest lamps that explain it
# ----------------------------------------
# Some lamps look alike, so least squares turns noise into lamps that are not there, some with negative power.
# Two facts cure that: power is positive, and few lamps shine at once. ``max_squared_error`` stops adding
# lamps once what is left could be noise, with a margin because the noise itself varies.

limit = 1.25 * len(wavelengths) * noise**2
estimates = {
    "least squares": X @ np.linalg.pinv(D),
    "nonnegative least squares": fa.nnls(X, D).toarray(),
    "sparse and nonnegative": fa.omp(
        X, D, max_squared_error=limit, positive=True, select="residual"
    ).toarray(),
}

figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained", sharey=True)
for ax, (method, powers) in zip(axes, estimates.items(), strict=True):
    lines = ax.plot(metres, powers, linewidth=1.2)
    ax.plot(metres, truth[:, truth.any(axis=0)], "k:", linewidth=1)
    wrong = abs(powers[truth == 0]).sum() / abs(powers).sum()
    ax.set(title=f"{method}\nabsent lamps get {wrong:.0%}", xlabel="metres")
axes[0].set_ylabel("power (dotted: the truth)")
figure.legend(lines, names, loc="outside right center", frameon=False)
plt.show()

# %%
# For shares that add up to one, as of the materials in a satellite's pixel, use
# ``fa.nnls(X, D, sum_to_one=True)``. To learn unknown ingredients, do as in :doc:`3_stains`.
