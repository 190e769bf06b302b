"""
Mapping a table
===============

Lay the rows of a table out on a grid, so that similar rows lie side by side and groups show. The table has 13
chemical measurements of 178 Italian wines. It is Forina and others', and comes with scikit-learn.
"""

# %%
# Fit the map
# -----------
# The columns have unlike units, so they are standardized first. The map never sees the three grape varieties.

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.preprocessing import StandardScaler

import fewatoms as fa

wine = load_wine()
scaler = StandardScaler().fit(wine.data)
X = scaler.transform(wine.data)
som = fa.WinnerTakeAllMap((8, 10), metric="euclidean", random_state=0).fit(X)

# %%
# Find the groups
# ---------------
# Each square is a *cell*, which stands for the wines nearest to it. On the left, dark cells are far from
# their neighbours, so they mark borders. The letters show the commonest variety in each cell. On the right is
# the number of wines in each.

varieties = ["ABC"[number] for number in wine.target]
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
fa.plot.u_matrix(som, X, varieties, ax=left)
fa.plot.hits(som, X, ax=right)

# %%
# See what sets them apart
# ------------------------
# A cell is a row of the same 13 columns. In the table's own units, one column at a time, the cells show what
# is typical of each region.

cells = scaler.inverse_transform(som.components_).reshape(8, 10, -1)
figure, axes = plt.subplots(
    2, 3, figsize=(10, 4.8), layout="constrained", subplot_kw={"xticks": [], "yticks": []}
)
columns = ["alcohol", "proline", "flavanoids", "color_intensity", "hue", "malic_acid"]
for ax, name in zip(axes.flat, columns, strict=True):
    figure.colorbar(ax.imshow(cells[..., wine.feature_names.index(name)]))
    ax.set_title(name.replace("_", " "))
plt.show()

# %%
# Place a wine
# ------------
# ``predict`` gives a cell's number, counted row by row. A wine that is far from even its own cell is unusual.

row, column = divmod(som.predict(X[:1])[0], 10)
print(f"the first wine lies in row {row}, column {column}")
_, distances = som.best_cells(X, 1)
print(
    f"the most unusual is wine {distances.argmax()}, at {distances.max():.1f} against {distances.mean():.1f}"
)
