"""
Denoising and inpainting
========================

Clean a noisy photograph and mend a damaged one, with no other pictures to learn from. The photographs, by
NASA and by Stefan van der Walt, come with scikit-image.
"""

# %%
# Remove noise
# ------------
# A few atoms can describe a patch of a photograph, but not its noise. :func:`fewatoms.denoise` measures the
# noise, learns atoms from the noisy picture itself, and keeps what they describe. Then it refines each patch
# with the patches that look like it. Higher PSNR is better, and 3 dB halve the squared error.

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import fewatoms as fa


def show(truth, pictures):
    _, axes = plt.subplots(1, len(pictures) + 1, figsize=(11, 3.1), layout="constrained")
    for ax, (title, picture) in zip(axes, [*pictures.items(), ("the original", truth)], strict=True):
        if picture is not truth:
            title += f", {peak_signal_noise_ratio(truth, picture, data_range=1):.1f} dB"
        ax.imshow(picture.clip(0, 1))
        ax.set(title=title, xticks=[], yticks=[])


rng = np.random.default_rng(0)
photo = data.astronaut()[20:260, 110:350] / 255
noisy = photo + rng.normal(0, 0.12, photo.shape)

denoised, sigma = fa.denoise(noisy, return_sigma=True)
print(f"measured noise: {sigma:.3f}")
show(photo, {"noisy": noisy, "codes alone": fa.denoise(noisy, refine=False), "denoised": denoised})

# %%
# Fill in what is missing
# -----------------------
# :func:`fewatoms.inpaint` takes a mask that is True where a pixel is *known*. Here a cat is written on and
# scratched, and then loses three of every four pixels.

cat = data.chelsea()[50:290, 120:360] / 255
canvas = Image.new("1", (240, 240), 1)
pen = ImageDraw.Draw(canvas)
pen.text((8, 4), "Few atoms\nmake a picture\nwhole again", fill=0, font_size=32, spacing=22)
pen.line([(0, 170), (90, 225), (240, 180)], fill=0, width=6)

for known in np.array(canvas), rng.random((240, 240)) < 0.25:
    damaged = cat * known[..., None]
    show(cat, {"damaged": damaged, "inpainted": fa.inpaint(damaged, known)})

# %%
# Signals and volumes
# -------------------
# The same calls take one axis, or three. NaN marks what is missing: ``denoise`` passes over it, and
# ``inpaint`` fills it. Denoise first, since ``inpaint`` trusts what is known.

time = np.arange(3000)
pulse = np.exp(6 * (np.cos(time / 13) - 1)) + 0.3 * np.sin(time / 6.5)
recorded = pulse + rng.normal(0, 0.15, len(time))
recorded[1200:1330] = np.nan

restored = fa.inpaint(fa.denoise(recorded))

_, ax = plt.subplots(figsize=(11, 2.6), layout="constrained")
ax.plot(recorded, ".", color="0.6", markersize=3, label="recorded")
ax.plot(restored, label="restored")
ax.set(xlim=(950, 1550), xlabel="sample")
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()
