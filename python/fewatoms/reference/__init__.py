"""The algorithms in plain NumPy: the tests' oracle and the benchmarks' baseline.

Each module reads like its paper's equations, imports NumPy alone, and trusts its input.
"""

from .bidirectional import BidirectionalNetwork as BidirectionalNetwork
from .coding import lasso as lasso
from .coding import lasso_path as lasso_path
from .coding import nnls as nnls
from .coding import omp as omp
from .contrastive import ContrastiveLayer as ContrastiveLayer
from .convolutions import deep_convolutions as deep_convolutions
from .convolutions import deep_train_convolutions as deep_train_convolutions
from .deep import deep_features as deep_features
from .deep import deep_head as deep_head
from .deep import deep_layers as deep_layers
from .deep import deep_pretrain as deep_pretrain
from .deep_tuning import deep_gradient as deep_gradient
from .deep_tuning import deep_putback as deep_putback
from .dictionary_learning import ksvd_dictionary as ksvd_dictionary
from .dictionary_learning import online_dictionary as online_dictionary
from .local import LocalLayer as LocalLayer
from .map import SelfOrganizingMap as SelfOrganizingMap
from .restoration import denoise as denoise
from .restoration import inpaint as inpaint
from .whitening import whitening as whitening
